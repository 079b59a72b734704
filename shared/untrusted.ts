const LONGEST_QUOTE = 64;

/** Kubernetes takes JSON that is 10,000 levels deep, while `JSON.stringify` and its like overflow the stack far sooner. */
export const DEEPEST_NESTING = 500;

/** Whether lists and maps lie more than `levels` deep in a value, the value itself included. */
export function isNestedTooDeep(value: unknown, levels = DEEPEST_NESTING): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  for (const child of Object.values(value)) if (isNestedTooDeep(child, levels - 1)) return true;
  return false;
}

/** Any value as a short text for an error's message. It never throws. */
export function quote(value: unknown): string {
  const text = typeof value === "number" ? String(value) : asJson(value);
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
}

function asJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? typeof value;
  } catch {
    // It is a bigint, holds itself or is too deep.
    return typeof value === "bigint" ? `${value}n` : "a value that is not JSON";
  }
}
