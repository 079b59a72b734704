import { isMapping, Quantity, QuantityError } from "watchbill";
import type { Amounts } from "./kinds.ts";
import { Refusal } from "./refusal.ts";

/** Amounts by resource name. Names are compared literally: `cpu` is not `requests.cpu`. */
export type Resources = ReadonlyMap<string, Quantity>;

export const NOTHING: Resources = new Map();

const MOST_RESOURCES = 64;
const MEASURED =
  /^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-\w+)$/;
const COUNTED =
  /^(pods|services(\.nodeports|\.loadbalancers)?|replicationcontrollers|resourcequotas|secrets|configmaps|persistentvolumeclaims)$/;
const QUALIFIED = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/** Whether a ResourceQuota can have a limit of this name. */
export function canBeLimited(name: string): boolean {
  return MEASURED.test(name) || COUNTED.test(name) || QUALIFIED.test(name);
}

/** Reads a resource list from a spec, or refuses it in words that name the field. */
export function parseResources(list: unknown, field: string): Resources {
  if (!isMapping(list) || Object.keys(list).length > MOST_RESOURCES) {
    throw new Refusal("InvalidSpec", `${field}: expected a map of at most ${MOST_RESOURCES} resources to quantities`);
  }
  return new Map(Object.entries(list).map(([name, value]) => [name, parseAmount(value, `${field}.${name}`)]));
}

/** The same, for a list that will become the limits of a ResourceQuota. */
export function parseLimits(list: unknown, field: string): Resources {
  const limits = parseResources(list, field);
  for (const [name, amount] of limits) {
    if (!canBeLimited(name)) {
      throw new Refusal("InvalidSpec", `${field}.${name}: expected a resource such as cpu, pods or example.com/gpu`);
    }
    if ((COUNTED.test(name) || name.startsWith("count/")) && amount.nanos % 10n ** 9n !== 0n) {
      throw new Refusal("InvalidSpec", `${field}.${name}: expected a whole number`);
    }
  }
  return limits;
}

export function parseAmount(value: unknown, field: string): Quantity {
  try {
    const amount = Quantity.parse(value);
    if (amount.sign < 0) throw new QuantityError("a quantity of 0 or more", value);
    return amount;
  } catch (error) {
    throw error instanceof QuantityError ? new Refusal("InvalidSpec", `${field}: ${error.message}`) : error;
  }
}

/** Reads amounts that the pack or the API server wrote. */
export function fromAmounts(amounts: Amounts | undefined): Resources {
  return new Map(Object.entries(amounts ?? {}).map(([name, amount]) => [name, Quantity.parse(amount)]));
}

export function toAmounts(resources: Resources): Amounts {
  return Object.fromEntries([...resources].map(([name, amount]) => [name, amount.toString()]));
}

export function amountOf(resources: Resources, name: string): Quantity {
  return resources.get(name) ?? Quantity.ZERO;
}

function combine(lists: readonly Resources[], merge: (a: Quantity, b: Quantity) => Quantity): Resources {
  const total = new Map<string, Quantity>();
  for (const list of lists) {
    for (const [name, amount] of list) total.set(name, merge(amountOf(total, name), amount));
  }
  return total;
}

export function sum(lists: readonly Resources[]): Resources {
  return combine(lists, (a, b) => a.plus(b));
}

/** The largest amount of each resource. */
export function largest(lists: readonly Resources[]): Resources {
  return combine(lists, (a, b) => (a.compare(b) > 0 ? a : b));
}

/** What `available` has of each resource, up to the amount that is wanted. */
export function capped(available: Resources, wanted: Resources): Resources {
  return remainder(available, remainder(available, wanted));
}

export function withoutZeros(resources: Resources): Resources {
  return new Map([...resources].filter(([, amount]) => amount.sign > 0));
}

/** By how much each resource that the budget names is overdrawn, if it is. */
export function excessOver(budget: Resources, taken: Resources): Resources {
  return withoutZeros(remainder(new Map([...taken].filter(([name]) => budget.has(name))), budget));
}

/** What nodes cost under a budget, which may limit their `cpu` as `requests.cpu` or `limits.cpu`, and so on. */
export function priceOf(capacity: Resources, budget: Resources): Resources {
  const aliases = [...budget.keys()].flatMap((name) => {
    const amount = capacity.get(name.replace(/^(requests|limits)\./, ""));
    return amount ? [[name, amount] as const] : [];
  });
  return largest([capacity, new Map(aliases)]);
}

export function zeroed(resources: Resources): Resources {
  return new Map([...resources.keys()].map((name) => [name, Quantity.ZERO]));
}

/** What is left of each resource that `available` names, and never less than 0. */
export function remainder(available: Resources, taken: Resources): Resources {
  return new Map(
    [...available].map(([name, amount]) => {
      const left = amount.minus(amountOf(taken, name));
      return [name, left.sign < 0 ? Quantity.ZERO : left];
    }),
  );
}

/** The first resource that `available` names, and has less of than is wanted. */
export function shortOf(available: Resources, wanted: Resources): string | undefined {
  for (const [name, amount] of available) if (amount.compare(amountOf(wanted, name)) < 0) return name;
  return undefined;
}

export function areEqual(a: Resources, b: Resources): boolean {
  return a.size === b.size && [...a].every(([name, amount]) => b.get(name)?.compare(amount) === 0);
}
