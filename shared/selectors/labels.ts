import { DeclarationError } from "../errors.ts";
import { requirementsOf, type Requirement } from "./requirements.ts";

/** Text as kubectl takes it (`a=b,c!=d,e in (f,g),!h`), or the form that objects hold. An empty one selects all. */
export type LabelSelector =
  | string
  | {
      matchLabels?: Readonly<Record<string, string>>;
      matchExpressions?: readonly {
        key: string;
        /** `In`, `NotIn`, `Exists` or `DoesNotExist`. It is typed as text so that an object's own selector fits. */
        operator: string;
        values?: readonly string[];
      }[];
    };

/**
 * Turns a selector into a test of an object's labels. Throws DeclarationError if it is malformed.
 *
 * @example
 * compileSelector("tier in (web,api),!canary")(pod.metadata.labels)
 */
export function compileSelector(selector: LabelSelector): (labels: Record<string, string> | undefined) => boolean {
  const requirements = requirementsOf(selector);
  return (labels) =>
    requirements.every((requirement) =>
      // "constructor" is a valid label key.
      isMet(requirement, labels && Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined),
    );
}

/**
 * The selector as the API server's `labelSelector` parameter, the same text whatever its form, order and spacing.
 * A key or value that could add a term is a DeclarationError, so pass untrusted text in the object form.
 */
export function formatSelector(selector: LabelSelector): string {
  return [...new Set(requirementsOf(selector).map(formatRequirement))].sort().join(",");
}

/** The selector in the form that objects hold. */
export function toLabelSelector(selector: LabelSelector): {
  matchExpressions: { key: string; operator: string; values?: readonly string[] }[];
} {
  const matchExpressions = requirementsOf(selector).map(({ key, operator, values }) => {
    if (operator === "Gt" || operator === "Lt") throw new DeclarationError("this selector cannot use < or >");
    return values.length > 0 ? { key, operator, values } : { key, operator };
  });
  return { matchExpressions };
}

function isMet({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  switch (operator) {
    case "In":
      return values.includes(value);
    case "NotIn":
      return !values.includes(value);
    case "Exists":
      return true;
    case "DoesNotExist":
      return false;
    case "Gt":
      return /^\d+$/.test(value) && values.every((bound) => BigInt(value) > BigInt(bound));
    case "Lt":
      return /^\d+$/.test(value) && values.every((bound) => BigInt(value) < BigInt(bound));
  }
}

function formatRequirement({ key, operator, values }: Requirement): string {
  const list = values.join(",");
  switch (operator) {
    case "In":
      return values.length === 1 ? `${key}=${list}` : `${key} in (${list})`;
    case "NotIn":
      return values.length === 1 ? `${key}!=${list}` : `${key} notin (${list})`;
    case "Exists":
      return key;
    case "DoesNotExist":
      return `!${key}`;
    case "Gt":
      return `${key}>${list}`;
    case "Lt":
      return `${key}<${list}`;
  }
}
