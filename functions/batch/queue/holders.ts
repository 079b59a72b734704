import pLimit from "p-limit";
import type { Context } from "watchbill";
import { entryOf } from "../decision/decide.ts";
import { treesOf } from "../decision/quota-tree.ts";
import { Quotas } from "../decision/quotas.ts";
import type { Entry } from "../decision/snapshot.ts";
import { NO_SUCH_GRANT } from "../ledger/orders.ts";
import { JOBS, SOURCES } from "../sources.ts";
import { ifUnavailable } from "../unavailable.ts";
import type { Survey } from "./survey.ts";

const CHECKS_AT_ONCE = 64;

/**
 * Brings the ledger's entries into line with what workloads say of themselves. Attempts only grow, so a stale cache
 * can delay a release but never invent one. An entry whose workload is not there stays, since that proves nothing.
 */
export function settle(
  entries: readonly Entry[],
  { workloads, subtrees }: Survey,
  now: number,
  { rebuilding = false } = {},
): Entry[] {
  const settled = new Map<string, Entry>();
  for (const entry of entries) {
    if (entry.awaits || (workloads.get(entry.uid)?.released ?? 0) < entry.attempt) settled.set(entry.uid, entry);
  }
  // These took up a grant from a ledger that has been lost.
  const quotas = new Quotas(treesOf(subtrees), []);
  for (const workload of workloads.values()) {
    if (workload.attempt <= workload.released) continue;
    const entry = settled.get(workload.uid);
    if (entry && !entry.awaits && entry.attempt >= workload.attempt) continue;
    const adopted = entryOf(workload, workload.attempt, quotas.leavesOf(workload.labels), now);
    // A Job's author can write its status. It may be running all the same, so it is charged until it has stopped.
    const isBelieved = rebuilding || workload.source !== JOBS.id;
    settled.set(workload.uid, isBelieved ? adopted : { ...adopted, evicted: NO_SUCH_GRANT });
  }
  return [...settled.values()];
}

/** Drops the entries whose workloads the API server itself says are gone. */
export async function withoutDeparted(
  ctx: Context,
  entries: readonly Entry[],
  { workloads }: Survey,
): Promise<Entry[]> {
  const missing = entries.filter(({ uid }) => !workloads.has(uid));
  const gone = await pLimit(CHECKS_AT_ONCE).map(missing, (entry) => isGone(ctx, entry));
  const departed = new Set(missing.filter((_, at) => gone[at]));
  return entries.filter((entry) => !departed.has(entry));
}

async function isGone(ctx: Context, { source: id, namespace, name, uid }: Entry): Promise<boolean> {
  const source = SOURCES.find((each) => each.id === id);
  if (!source) return true;
  try {
    const object = await ctx.get(source.kind, { namespace, name }, { live: true });
    return object?.metadata.uid !== uid || !source.isQueued(object);
  } catch (error) {
    return ifUnavailable(error) ?? !(await ctx.discover(source.kind));
  }
}
