import { parseExpiry } from "../expiry.ts";
import type { TenantResourceQuota } from "../kinds.ts";
import { parseResources, remainder, sum, type Resources } from "../resources.ts";
import { Refusal } from "../status.ts";

export interface Entry {
  side: "claim" | "drop";
  name: string;
  resourcelist: Record<string, unknown> | undefined;
  /** As `parseExpiry` gives it. */
  expiresAt: number | undefined;
}

export function entriesOf({ spec }: TenantResourceQuota): Entry[] {
  return (["claim", "drop"] as const).flatMap((side) =>
    Object.entries(spec[side] ?? {}).map(([name, { resourcelist, expiry }]) => ({
      side,
      name,
      resourcelist,
      expiresAt: parseExpiry(expiry),
    })),
  );
}

export function hasExpired({ expiresAt = Infinity }: Entry, now: number): boolean {
  return expiresAt <= now;
}

/** Claims less drops, whether or not the expired ones have left the spec yet. Refuses an invalid entry. */
export function budgetOf(entries: readonly Entry[], now: number): Resources {
  const current = entries.filter((entry) => !hasExpired(entry, now));
  const total = (side: Entry["side"]): Resources => sum(current.filter((entry) => entry.side === side).map(amountsOf));
  return remainder(total("claim"), total("drop"));
}

function amountsOf({ side, name, resourcelist, expiresAt }: Entry): Resources {
  const field = `spec.${side}.${name}`;
  if (expiresAt === undefined) {
    throw new Refusal("InvalidSpec", `${field}.expiry: expected an RFC 3339 time such as 2030-01-31T12:00:00Z`);
  }
  return parseResources(resourcelist, `${field}.resourcelist`);
}
