import type { MergePatch } from "watchbill";
import { checkExpiry, parseExpiry } from "../expiry.ts";
import type { Amounts, QuotaEntry, TenantResourceQuota } from "../kinds.ts";
import { canBeLimited, fromAmounts, parseLimits, remainder, sum, type Resources } from "../resources.ts";

/** The claim that keeps a resource at 0 once its last real claim has ended. */
const LAPSED = "lapsed";

export interface Entry extends QuotaEntry {
  side: "claim" | "drop";
  name: string;
  /** As `parseExpiry` gives it. */
  expiresAt: number | undefined;
}

export function entriesOf({ spec }: TenantResourceQuota): Entry[] {
  return (["claim", "drop"] as const).flatMap((side) =>
    Object.entries(spec[side] ?? {}).map(([name, entry]) => ({
      ...entry,
      side,
      name,
      expiresAt: parseExpiry(entry.expiry),
    })),
  );
}

export function hasExpired({ expiresAt = Infinity }: Entry, now: number): boolean {
  return expiresAt <= now;
}

export function claimedBy(entries: readonly Entry[]): Set<string> {
  return new Set(
    entries.flatMap(({ side, resourcelist }) => (side === "claim" ? Object.keys(resourcelist ?? {}) : [])),
  );
}

/** A 0 for each resource that only the ending claims name. Without it, the end of a trial would lift the limit. */
function lapsing(ending: readonly Entry[], staying: readonly Entry[]): Amounts {
  const claimed = claimedBy(staying);
  const names = [...claimedBy(ending)].filter((name) => !claimed.has(name) && canBeLimited(name));
  return Object.fromEntries(names.map((name) => [name, "0"]));
}

/** The patch to the spec that removes these entries, and leaves no resource unlimited by that. */
export function removalOf(
  quota: TenantResourceQuota,
  ending: readonly Entry[],
): MergePatch<TenantResourceQuota["spec"]> {
  const spec: Partial<Record<Entry["side"], Record<string, QuotaEntry | null>>> = {};
  for (const { side, name } of ending) (spec[side] ??= {})[name] = null;
  const resourcelist = lapsing(
    ending,
    entriesOf(quota).filter(({ side, name }) => spec[side]?.[name] !== null),
  );
  // The zeros must not land in a claim that expires.
  const keeper = quota.spec.claim[LAPSED]?.expiry ? `${LAPSED}-${quota.metadata.generation}` : LAPSED;
  if (Object.keys(resourcelist).length > 0) spec.claim = { ...spec.claim, [keeper]: { resourcelist } };
  return spec;
}

/** Claims less drops, whether or not the expired ones have left the spec yet. Refuses an invalid entry. */
export function budgetOf(entries: readonly Entry[], now: number): Resources {
  const current = entries.filter((entry) => !hasExpired(entry, now));
  const total = (side: Entry["side"]): Resources => sum(current.filter((entry) => entry.side === side).map(amountsOf));
  const lapsed = lapsing(
    entries.filter((entry) => hasExpired(entry, now)),
    current,
  );
  return remainder(sum([total("claim"), fromAmounts(lapsed)]), total("drop"));
}

export function amountsOf({ side, name, resourcelist, expiry }: Entry): Resources {
  checkExpiry(expiry, `spec.${side}.${name}.expiry`);
  return parseLimits(resourcelist, `spec.${side}.${name}.resourcelist`);
}
