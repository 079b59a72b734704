import { isMapping } from "watchbill";

/** The step that visits each item of a list. No field name can be spelt like it. */
const EACH = "[]";
/** This also bounds how deep `select` goes into an object. */
const LONGEST_PATH = 512;

export type Path = readonly string[];

/** A value that a path reaches, and the way there with its list positions: `volumes[2].secret`. */
export interface Selected {
  value: unknown;
  field: string;
}

/** Parses dotted field names, each followed by any number of `[]`. Throws a SyntaxError that says what is wrong. */
export function parsePath(text: string): Path {
  if (text.length > LONGEST_PATH) throw new SyntaxError(`a path may have at most ${LONGEST_PATH} characters`);
  return text.split(".").flatMap((part) => {
    const [, name, lists = ""] = /^([\w-]+)((?:\[\])*)$/.exec(part) ?? [];
    if (!name) {
      const found = part ? `"${part}"` : "an empty step";
      throw new SyntaxError(`expected a path such as "spec.items[].name", but "${text}" has ${found}`);
    }
    return [name, ...Array<string>(lists.length / EACH.length).fill(EACH)];
  });
}

/** Parses a path that leads to one value at most. */
export function parseField(text: string): Path {
  const path = parsePath(text);
  if (path.includes(EACH)) throw new SyntaxError(`expected one field, but "${text}" goes through a list`);
  return path;
}

/** All that a path reaches, in the order of the document. Absent, null and empty values are left out. */
export function select(root: unknown, path: Path): Selected[] {
  const found: Selected[] = [];
  const walk = (value: unknown, depth: number, field: string): void => {
    if (isEmpty(value)) return;
    const step = path[depth];
    if (step === undefined) found.push({ value, field });
    else if (step !== EACH) walk(childOf(value, step), depth + 1, field ? `${field}.${step}` : step);
    else if (Array.isArray(value)) value.forEach((item, position) => walk(item, depth + 1, `${field}[${position}]`));
  };
  walk(root, 0, "");
  return found;
}

/** The value of a path from `parseField`; undefined if it is absent, null or empty. */
export function valueAt(root: unknown, path: Path | undefined): unknown {
  const value = path?.reduce(childOf, root);
  return isEmpty(value) ? undefined : value;
}

function childOf(parent: unknown, name: string): unknown {
  return isMapping(parent) && Object.hasOwn(parent, name) ? parent[name] : undefined;
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}
