import { z } from "zod";

// Date.parse alone would take "tomorrow 5", or the 30th of February.
const RFC_3339 = z.iso.datetime({ offset: true });

/** Milliseconds since the epoch: Infinity if there is no expiry, and undefined if it is not a time. */
export function parseExpiry(expiry: string | null | undefined): number | undefined {
  if (expiry === undefined || expiry === null) return Infinity;
  return RFC_3339.safeParse(expiry).success ? Date.parse(expiry) : undefined;
}
