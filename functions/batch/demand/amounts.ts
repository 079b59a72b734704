import { Quantity } from "watchbill";
import type { Quantities } from "../kinds.ts";

/** Whole numbers by resource name: millicores, bytes or pieces. */
export type Amounts = Readonly<Record<string, number>>;
export type Tally = Record<string, number>;

/** Leaves out zeros. Throws if a value is no quantity, or is negative. */
export function amountsOf(quantities: Quantities | null | undefined): Tally {
  const amounts: Tally = {};
  for (const [resource, quantity] of Object.entries(quantities ?? {})) {
    if (quantity === null) continue;
    // Amounts are plain objects, in which such a name would seem to be there already.
    if (resource in Object.prototype) throw new RangeError(`"${resource}" is not the name of a resource`);
    const amount = Quantity.parse(quantity).toUnits(resource === "cpu" ? 1000 : 1);
    if (amount < 0) throw new RangeError(`${resource} must not be negative`);
    if (amount > 0) amounts[resource] = amount;
  }
  return amounts;
}

/** A request that is missing or zero falls back to the limit. */
export function requested(resources: { requests?: Quantities; limits?: Quantities } | undefined): Tally {
  return Object.assign(amountsOf(resources?.limits), amountsOf(resources?.requests));
}

export function add(tally: Tally, amounts: Amounts, times = 1): Tally {
  for (const resource in amounts) tally[resource] = (tally[resource] ?? 0) + times * (amounts[resource] ?? 0);
  return tally;
}

/** Raises each resource to at least the given amount. */
export function raise(tally: Tally, amounts: Amounts): Tally {
  for (const resource in amounts) tally[resource] = Math.max(tally[resource] ?? 0, amounts[resource] ?? 0);
  return tally;
}

/** The first resource of which more is asked than there is. */
export function lacking(asked: Amounts, room: Amounts): string | undefined {
  for (const resource in asked) if ((asked[resource] ?? 0) > (room[resource] ?? 0)) return resource;
  return undefined;
}

export function allLacking(asked: Amounts, room: Amounts): string[] {
  return Object.keys(asked).filter((resource) => (asked[resource] ?? 0) > (room[resource] ?? 0));
}

/** Equal for equal amounts. */
export function fingerprint(amounts: Amounts): string {
  return JSON.stringify(Object.entries(amounts).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function formatAmount(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  if (!/memory|storage|^hugepages-/.test(resource) || !Number.isSafeInteger(amount)) return String(amount);
  const forms = [amount, ...(amount % 1024 === 0 ? [`${amount / 1024}Ki`] : [])];
  return forms.map((form) => Quantity.parse(form).toString()).reduce((a, b) => (b.length <= a.length ? b : a));
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  return Object.fromEntries(Object.entries(amounts).map(([resource, n]) => [resource, formatAmount(resource, n)]));
}

/** Such as `cpu=2, memory=1Gi`. */
export function listAmounts(amounts: Amounts): string {
  return Object.entries(formatAmounts(amounts))
    .map(([resource, text]) => `${resource}=${text}`)
    .join(", ");
}
