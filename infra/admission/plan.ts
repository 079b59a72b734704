import { isKind, type Plan } from "../../shared/index.ts";
import { Mask } from "../secrets/mask.ts";
import { describeThrown, withReads, type Admitter, type Court } from "./judge.ts";

/** What a function intercepts and reads now, its fixed declarations included. */
export async function planOf(
  court: Court,
  fn: Admitter,
  stop: AbortSignal,
  timeoutMs = fn.timeoutMs,
): Promise<Required<Plan>> {
  const { definition } = fn;
  const mask = new Mask();
  const plan: Plan = definition.plan
    ? await withReads(court, fn, { timeoutMs, mask, stop }, definition.plan).catch((error: unknown) => {
        throw new Error(mask.text(describeThrown(error)));
      })
    : { hooks: definition.hooks };
  if (!(plan?.hooks instanceof Array)) throw new Error("a plan must return { hooks: [...] }");
  const reads = [...definition.reads, ...(plan.reads ?? [])];
  const indexes = [...definition.indexes, ...(plan.indexes ?? [])];
  if (![...reads, ...indexes.map(({ kind }) => kind)].every(isKind)) {
    throw new Error("a plan's reads and indexes must name kinds from defineKind");
  }
  return { hooks: plan.hooks, reads, indexes };
}
