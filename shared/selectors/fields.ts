import { DeclarationError } from "../errors.ts";
import { quote } from "../untrusted.ts";

const LONGEST_SELECTOR = 16_384;

interface FieldTerm {
  path: string;
  negated: boolean;
  /** With its escapes still in. */
  value: string;
}

// The API server leaves these out of an object when they are false, yet selects on them as "false".
const FALSE_WHEN_ABSENT = new Set(["spec.unschedulable", "spec.hostNetwork"]);

/**
 * Turns `metadata.name=x,status.phase!=Running` into a test of an object. Any dotted path to text, a number or a
 * boolean will do, and an absent field is empty text. In a value, write `\,`, `\=` and `\\`.
 */
export function compileFieldSelector(selector: string): (object: object) => boolean {
  const tests = parseTerms(selector).map(({ path, negated, value }) => {
    const fields = path.split(".");
    const wanted = value.replace(/\\(.)/g, "$1");
    const absent = FALSE_WHEN_ABSENT.has(path) ? "false" : "";
    return (object: object) => ((textAt(object, fields) ?? absent) === wanted) !== negated;
  });
  return (object) => tests.every((test) => test(object));
}

/** The same text for field selectors that differ only in order and spelling. */
export function formatFieldSelector(selector: string): string {
  const terms = parseTerms(selector).map(({ path, negated, value }) => `${path}${negated ? "!=" : "="}${value}`);
  return [...new Set(terms)].sort().join(",");
}

function parseTerms(selector: string): FieldTerm[] {
  if (typeof selector !== "string") throw new DeclarationError("bad field selector: expected text such as a.b=c");
  if (selector.length > LONGEST_SELECTOR) {
    throw new DeclarationError(`bad field selector: it may have at most ${LONGEST_SELECTOR} characters`);
  }
  return (selector.trim().match(/(?:\\.?|[^\\,])+/gs) ?? []).map((term) => {
    const [, path, sign, value] = /^\s*([\w-]+(?:\.[\w-]+)*)\s*(==|!=|=)((?:\\[\\,=]|[^\\=])*)$/.exec(term) ?? [];
    if (path === undefined || value === undefined) {
      throw new DeclarationError(
        `bad field selector: cannot read the term ${quote(term)}; expected a.b=c or a.b!=c, ` +
          `with a backslash before any comma, equals sign or backslash in the value`,
      );
    }
    return { path, negated: sign === "!=", value: value.trim() };
  });
}

function textAt(object: object, fields: readonly string[]): string | undefined {
  let value: unknown = object;
  for (const field of fields) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, field)) return undefined;
    value = (value as Record<string, unknown>)[field];
  }
  if (value === undefined || value === null) return undefined;
  return typeof value === "string" ? value : JSON.stringify(value);
}
