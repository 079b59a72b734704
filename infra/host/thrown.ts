import { inspect } from "node:util";

/** A function may throw anything. The text may repeat a secret, so mask it. */
export function textOfThrown(thrown: unknown): string {
  return thrown instanceof Error ? String(thrown.message) : `threw ${inspect(thrown, { breakLength: Infinity })}`;
}
