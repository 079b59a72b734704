import { DeclarationError } from "../errors.ts";
import { quote } from "../untrusted.ts";
import type { LabelSelector } from "./labels.ts";
import { isLabelValue, isQualifiedName } from "./names.ts";

/** One term of a label selector. Equality is `In` with one value. Values are sorted and distinct. */
export interface Requirement {
  key: string;
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  values: readonly string[];
}

const COMPARISONS = { "=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt" } as const;
const EXISTENCE_TERM = /^(!\s*)?([^\s!=<>()]+)$/;
const COMPARISON_TERM = /^([^\s!=<>()]+)\s*(==|!=|=|>|<)\s*(\S*)$/;
const SET_TERM = /^([^\s!=<>()]+)\s+(in|notin)\s*\(([^()]*)\)$/;

/** Checks a selector of either form and gives its terms. Throws DeclarationError. */
export function requirementsOf(selector: LabelSelector): Requirement[] {
  if (typeof selector === "string") return selector.trim() === "" ? [] : splitTerms(selector).map(parseTerm);
  if (!isRecord(selector)) refuse("expected text or { matchLabels, matchExpressions }");

  // A bare map of labels, as a Service has, would otherwise select everything.
  const stray = Object.keys(selector).find((field) => field !== "matchLabels" && field !== "matchExpressions");
  if (stray !== undefined) refuse(`unknown field ${quote(stray)}; labels go under matchLabels`);

  const labels = selector.matchLabels ?? {};
  const expressions = selector.matchExpressions ?? [];
  if (!isRecord(labels)) refuse("matchLabels must map keys to values");
  if (!Array.isArray(expressions)) refuse("matchExpressions must be a list");
  return [
    ...Object.entries(labels).map(([key, value]) => requirement(key, "In", [value])),
    ...expressions.map(parseExpression),
  ];
}

/** Splits at the commas outside parentheses. */
function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let start = 0;
  let inSet = false;
  for (const { 0: mark, index } of text.matchAll(/[(),]/g)) {
    if (mark !== ",") {
      inSet = mark === "(";
    } else if (!inSet) {
      terms.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return [...terms, text.slice(start)].map((term) => term.trim());
}

function parseTerm(term: string): Requirement {
  const existence = EXISTENCE_TERM.exec(term);
  if (existence) return requirement(existence[2], existence[1] ? "DoesNotExist" : "Exists", []);

  const set = SET_TERM.exec(term);
  if (set) {
    const values = (set[3] ?? "").split(",").map((value) => value.trim());
    return requirement(set[1], set[2] === "in" ? "In" : "NotIn", values);
  }

  const [, key, sign, value = ""] =
    COMPARISON_TERM.exec(term) ??
    refuse(`cannot read the term ${quote(term)}; expected a=b, a!=b, a in (b,c), a notin (b,c), a or !a`);
  const operator = COMPARISONS[sign as keyof typeof COMPARISONS];
  if ((operator === "Gt" || operator === "Lt") && !/^\d+$/.test(value)) {
    refuse(`${quote(term)} must compare with a whole number`);
  }
  return requirement(key, operator, [value]);
}

function parseExpression(expression: unknown): Requirement {
  if (!isRecord(expression)) refuse("each of matchExpressions must be { key, operator, values }");
  const { key, operator } = expression;
  const values = expression.values ?? [];
  const subject = `the expression on ${quote(key)}`;
  if (!Array.isArray(values)) refuse(`${subject} needs its values as a list`);
  switch (operator) {
    case "In":
    case "NotIn":
      if (values.length === 0) refuse(`${subject} needs at least one value for ${operator}`);
      return requirement(key, operator, values);
    case "Exists":
    case "DoesNotExist":
      if (values.length > 0) refuse(`${subject} can have no values for ${operator}`);
      return requirement(key, operator, []);
    default:
      return refuse(`${subject} has operator ${quote(operator)}; expected In, NotIn, Exists or DoesNotExist`);
  }
}

/** Valid keys and values hold none of the selector syntax, so formatting needs no escapes. */
function requirement(key: unknown, operator: Requirement["operator"], values: readonly unknown[]): Requirement {
  if (!isQualifiedName(key)) refuse(`${quote(key)} is not a label key such as "app" or "example.com/app"`);
  const checked = values.map((value) =>
    isLabelValue(value)
      ? value
      : refuse(
          `${quote(value)} is not a value for "${key}"; expected text of up to 63 letters and digits, ` +
            `with "-", "_" or "." between them`,
        ),
  );
  return { key, operator, values: [...new Set(checked)].sort() };
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

function refuse(cause: string): never {
  throw new DeclarationError(`bad label selector: ${cause}`);
}
