import { isDeepStrictEqual } from "node:util";
import type { Context } from "watchbill";
import { decide } from "../decision/decide.ts";
import type { Snapshot } from "../decision/snapshot.ts";
import { QueueLedger } from "../ledger/kind.ts";
import { readLedger, writeLedger, type Contents } from "../ledger/ledger.ts";
import type { Settings } from "../settings.ts";
import { earliest } from "../time.ts";
import { settle, withoutDeparted } from "./holders.ts";
import { isNews, isUnclaimed, MOST_GRANTS, ordersFor } from "./orders.ts";
import { listWorkloads, survey } from "./survey.ts";

/** Answers to orders wake nothing, or each would cost a pass. They are looked for after this long, and ever less often. */
const FOLLOW_UP_MS = { first: 250, last: 60_000 };
const TRY_MEMBERS_AGAIN_MS = 3000;

/** Decides for the whole queue. Its one write, which replaces the ledger that it read, is the decision. */
export async function runPass(ctx: Context<Settings>): Promise<{ requeueAfter?: number; openGrants: number }> {
  const { settings } = ctx;
  const ledger = await readLedger((name, live) => ctx.get(QueueLedger, name, { live }));
  const before = ledger.contents;
  const seen = await survey(async (kind, namespace) => (await ctx.informer(kind)).lister.list({ namespace }), settings);
  if (!before) {
    if (ledger.object) ctx.log.warn("the ledger is damaged, and is rebuilt from the workloads");
    // The cache may not show every holder yet.
    for (const [uid, workload] of await listWorkloads((kind) => ctx.list(kind, { live: true }))) {
      if (workload.attempt > 0) seen.workloads.set(uid, workload);
    }
  }

  const now = Date.now();
  const entries = settle(await withoutDeparted(ctx, before?.entries ?? [], seen), seen, now, { rebuilding: !before });
  const mostGrants = MOST_GRANTS - entries.filter((entry) => isUnclaimed(entry, seen)).length;
  const snapshot: Snapshot = { ...seen, now, policy: settings, entries, head: before?.line, mostGrants };
  const decision = decide(snapshot);
  const after = {
    entries: decision.entries,
    line: decision.head,
    orders: ordersFor(snapshot, decision, before?.orders ?? []),
  };
  const changed = !before || !isSameDecision(before, after) || isNews(before.orders, after.orders, seen);
  if (changed) await writeLedger(ctx, ledger, after);

  const quietFor = changed ? 0 : now - before.writtenAt;
  const followUp = Math.min(Math.max(quietFor, FOLLOW_UP_MS.first), FOLLOW_UP_MS.last);
  // An order that was withdrawn may have been followed all the same.
  const isOpen = after.orders.length > 0 || (changed && !!before?.orders.length);
  const lacksMember = settings.dispatcher && seen.clusters.length <= settings.agentConfigs.length;
  const requeueAfter = earliest(
    decision.reviewAt && decision.reviewAt - Date.now(),
    isOpen ? followUp : undefined,
    lacksMember ? TRY_MEMBERS_AGAIN_MS : undefined,
  );
  return { requeueAfter, openGrants: after.orders.filter(({ type }) => type === "grant").length };
}

function isSameDecision(before: Contents, after: Contents): boolean {
  const entries = new Set(before.entries);
  return (
    entries.size === after.entries.length &&
    after.entries.every((entry) => entries.has(entry)) &&
    isDeepStrictEqual(before.line, after.line)
  );
}
