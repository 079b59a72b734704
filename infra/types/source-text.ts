// How a CRD's texts become TypeScript, in which they stay text.
import { canonical } from "../../shared/json.ts";
import { escaped, printable } from "../cli/terminal.ts";

/** JSON is a literal. Keys are sorted, so that a file and a cluster give the same. */
export function literal(value: unknown): string {
  return escaped(canonical(value));
}

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name);
}

export function pascalCase(text: string): string {
  return (text.match(/[A-Za-z0-9]+/g) ?? []).map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

/** The lines of a doc comment, or none. A tag without a text is left out. */
export function docComment(description = "", tags: Record<string, string | undefined> = {}): string[] {
  const lines = [
    ...(description.trim()
      ? description
          .trim()
          .split(/\r\n?|\n/)
          .map(inert)
      : []),
    ...Object.entries(tags).flatMap(([tag, text]) => (text === undefined ? [] : `@${tag} ${inert(text)}`.trimEnd())),
  ];
  if (lines.length <= 1) return lines.map((line) => `/** ${line} */`);
  return ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

/** It can neither end the comment nor give the compiler an order, as its directives and tags would. */
function inert(line: string): string {
  return printable(line)
    .replaceAll("*/", "*\\/")
    .replace(/(?<!\w)@/g, "\\@")
    .trimEnd();
}
