import type { Result } from "watchbill";
import { z } from "zod";
import { Refusal } from "./refusal.ts";

// Date.parse alone would take "tomorrow 5", or the 30th of February.
const RFC_3339 = z.iso.datetime({ offset: true });

/** Milliseconds since the epoch: Infinity if there is no expiry, and undefined if it is not a time. */
export function parseExpiry(expiry: string | null | undefined): number | undefined {
  if (expiry === undefined || expiry === null) return Infinity;
  return RFC_3339.safeParse(expiry).success ? Date.parse(expiry) : undefined;
}

export function checkExpiry(expiry: string | null | undefined, field: string): void {
  if (parseExpiry(expiry) !== undefined) return;
  throw new Refusal("InvalidSpec", `${field}: expected an RFC 3339 time such as 2030-01-31T12:00:00Z`);
}

export function isPast(expiry: string | null | undefined): boolean {
  return (parseExpiry(expiry) ?? Infinity) <= Date.now();
}

/** Asks for a run at the earliest of these times. */
export function wakeAt(...times: (number | undefined)[]): Result {
  const next = times.reduce<number>((soonest, time) => Math.min(soonest, time ?? Infinity), Infinity);
  return next === Infinity ? undefined : { requeueAfter: next - Date.now() };
}
