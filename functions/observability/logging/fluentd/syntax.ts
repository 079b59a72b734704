/** Something that a user wrote cannot be put into a configuration. The message never repeats a value. */
export class Problem extends Error {
  override name = "Problem";
}

/** A section of a Fluentd configuration. Parameters that are undefined are left out. */
export interface Directive {
  name: string;
  argument?: string;
  parameters?: Record<string, unknown>;
  sections?: Directive[];
}

const FIRST = ["@type", "@id"];
const BARE = /^[\w@/.:*$%+-][\w@/.:*$%+,={}-]*$/;
const ARGUMENT = /^[\w@*$.,[\]-]+( [\w@*$.,[\]-]+)*$/;
const ESCAPES: Record<string, string> = { "\n": "n", "\r": "r", "\t": "t", "\f": "f", "\b": "b" };

export function render(directives: Directive[], indent = ""): string {
  return directives
    .map(({ name, argument, parameters = {}, sections = [] }) => {
      if (argument && !ARGUMENT.test(argument))
        throw new Problem(`<${name}> takes only names, with commas between them`);
      const keys = [
        ...FIRST,
        ...Object.keys(parameters)
          .filter((key) => !FIRST.includes(key))
          .sort(),
      ];
      const lines = keys.flatMap((key) => {
        const value = parameters[key];
        if (value === undefined || value === null) return [];
        // Fluentd obeys this key even in quotes, and would fetch a file or a URL.
        if (key === "@include") throw new Problem("@include cannot be a key");
        return `${indent}  ${literal(key)} ${literal(value)}\n`;
      });
      const opening = argument ? `${name} ${argument}` : name;
      return `${indent}<${opening}>\n${lines.join("")}${render(sections, `${indent}  `)}${indent}</${name}>\n`;
    })
    .join("");
}

/** `#` would start a comment, or within quotes Ruby code. */
function literal(value: unknown): string {
  if (typeof value === "object") return JSON.stringify(value).replaceAll("#", "\\u0023");
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return BARE.test(text) ? text : `"${text.replace(/["\\#\n\r\t\f\b]/g, (found) => `\\${ESCAPES[found] ?? found}`)}"`;
}
