import { createHash } from "node:crypto";

/** Whether a value is a JSON object: not null, and no list. */
export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isMapping(value)) return JSON.stringify(value);
  const fields = Object.keys(value).sort();
  return `{${fields.map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`).join()}}`;
}

/** The hex SHA-256 of a text, or of JSON data whatever the order of its keys. */
export function hashOf(content: unknown): string {
  const text = typeof content === "string" ? content : canonical(JSON.parse(JSON.stringify(content)));
  return createHash("sha256").update(text).digest("hex");
}
