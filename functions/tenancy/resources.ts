import { Quantity, QuantityError } from "watchbill";
import { Refusal } from "./status.ts";

/** Amounts by resource name. Names are compared literally: `cpu` is not `requests.cpu`. */
export type Resources = ReadonlyMap<string, Quantity>;

/** Reads a resource list from a spec, or refuses it in words that name the field. */
export function parseResources(list: Record<string, unknown> | undefined, field: string): Resources {
  if (!list) throw new Refusal("InvalidSpec", `${field}: expected a map of resources to quantities`);
  return new Map(Object.entries(list).map(([name, value]) => [name, parseAmount(value, `${field}.${name}`)]));
}

function parseAmount(value: unknown, field: string): Quantity {
  try {
    const amount = Quantity.parse(value);
    if (amount.sign < 0) throw new QuantityError("a quantity of 0 or more", value);
    return amount;
  } catch (error) {
    throw error instanceof QuantityError ? new Refusal("InvalidSpec", `${field}: ${error.message}`) : error;
  }
}

export function sum(lists: readonly Resources[]): Resources {
  const total = new Map<string, Quantity>();
  for (const list of lists) {
    for (const [name, amount] of list) total.set(name, (total.get(name) ?? Quantity.ZERO).plus(amount));
  }
  return total;
}

/** What is left of each resource that `available` names, and never less than 0. */
export function remainder(available: Resources, taken: Resources): Resources {
  return new Map(
    [...available].map(([name, amount]) => {
      const left = amount.minus(taken.get(name) ?? Quantity.ZERO);
      return [name, left.sign < 0 ? Quantity.ZERO : left];
    }),
  );
}

export function formatResources(resources: Resources): Record<string, string> {
  return Object.fromEntries([...resources].map(([name, amount]) => [name, amount.toString()]));
}
