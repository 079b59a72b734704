import { Inexpressible } from "./open-api.ts";

const MOST_REPEATS = 1000;
// JavaScript's `\s` and `.` know more kinds of space and line end than RE2's. Each list ends with a range, so that a
// dash after it stays a dash.
const SPACE = String.raw`\x20\xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}\t-\r`;
const NOT_SPACE =
  String.raw`\x00-\x08\x0e-\x1f\x21-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
  String.raw`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`;
const NOT_LINE_END = String.raw`[^\n\r\x{2028}\x{2029}]`;
const ESCAPE = String.raw`\\(?:[pPu]\{[^}]*\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)`;
const IN_CLASS = new RegExp(String.raw`${ESCAPE}|\[`, "gsu");
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|<[^>]*>|[^:])|\{\d+(?:,\d*)?\}|\.`,
  "gsu",
);

/** The same regular expression in the API server's dialect, RE2. */
export function toRe2(pattern: RegExp): string {
  const { source, flags, unicode, dotAll } = pattern;
  function refuse(what: string, instead = "write it without, or check the value in a validator"): never {
    throw new Inexpressible(`the API server's patterns (RE2) cannot match ${what} as ${pattern} does; ${instead}`);
  }
  const [flag] = /[^dgsu]/.exec(flags) ?? [];
  if (flag) refuse(`the flag "${flag}"`, flag === "i" ? "spell out both cases, as in [a-zA-Z]" : undefined);

  function escaped(token: string, inClass: boolean): string {
    const [, letter = "", ...rest] = token;
    const argument = rest.join("").replace(/[{}]/g, "");
    if (letter === "s" || letter === "S") {
      const members = letter === "s" ? SPACE : NOT_SPACE;
      return inClass ? members : `[${members}]`;
    }
    if (letter === "b" && inClass) return String.raw`\x08`;
    if (letter === "u" && argument && (unicode || !token.includes("{"))) {
      if (/^d[89a-f]..$/i.test(argument)) refuse("half a character", String.raw`write \u{…}, with the flag "u"`);
      return String.raw`\x{${argument}}`;
    }
    const property = /^(?:([CLMNPSZ][a-z]?)|(?:Script|sc)=(\w+))$/.exec(argument);
    if (/p/i.test(letter) && unicode && property) return `\\${letter}{${property[1] ?? property[2]}}`;
    if (/[dDwWfnrtv]/.test(letter) || (/[bB]/.test(letter) && !inClass) || (letter === "x" && argument)) return token;
    if (/[\da-zA-Z]/.test(letter)) refuse(/[1-9k]/.test(letter) ? "a backreference" : token);
    return /[!-~]/.test(letter) ? token : letter;
  }

  if (!unicode && /[\u{10000}-\u{10ffff}]/u.test(source)) refuse("half a character", 'add the flag "u"');
  return source.replace(TOKEN, (token) => {
    if (token.startsWith("\\")) return escaped(token, false);
    if (token === "[^]" || (token === "." && dotAll)) return String.raw`[\s\S]`;
    if (token === "[]") return String.raw`[^\s\S]`;
    if (token === ".") return NOT_LINE_END;
    if (token.startsWith("[")) {
      return `[${token.slice(1).replace(IN_CLASS, (inner) => (inner === "[" ? "\\[" : escaped(inner, true)))}`;
    }
    if (token.startsWith("{")) {
      const isTooMany = token.match(/\d+/g)?.some((count) => Number(count) > MOST_REPEATS);
      return isTooMany ? refuse(`more than ${MOST_REPEATS} repeats`, "use .min() and .max() for the length") : token;
    }
    if (token.endsWith(">")) return "(?:";
    return refuse(/[=!]$/.test(token) ? "a lookahead or lookbehind" : "a group with flags");
  });
}
