import { priorityAt, type Decision, type Wait } from "../decision/decide.ts";
import { causeOf, explain, isAboutQuota } from "../decision/obstacle.ts";
import type { Entry, Identity, Snapshot } from "../decision/snapshot.ts";
import { idOf, type Order } from "../ledger/orders.ts";

/** These keep the ledger's head small, and keep grants from queueing behind a flood of reasons. */
export const MOST_GRANTS = 500;
const MOST_EVICTIONS = 500;
const MOST_WAITS = 200;
/** A reason may quote what a user wrote. */
const LONGEST = { cause: 300, message: 500 };

export function isUnclaimed({ uid, attempt, awaits }: Entry, { workloads }: Pick<Snapshot, "workloads">): boolean {
  const workload = workloads.get(uid);
  return !awaits && !!workload && workload.attempt < attempt;
}

/** What a decision asks of workloads that their status does not show yet. An order that stands is the same object. */
export function ordersFor(snapshot: Snapshot, decision: Decision, standing: readonly Order[]): Order[] {
  const grants: Order[] = [];
  const evictions: Order[] = [];
  for (const entry of decision.entries) {
    const workload = snapshot.workloads.get(entry.uid);
    if (!workload) continue;
    const { attempt, generation, leaves, cluster, evicted } = entry;
    const unclaimed = isUnclaimed(entry, snapshot);
    if (evicted && (unclaimed || !workload.leaving))
      evictions.push({ ...identityOf(entry), type: "evict", attempt, message: evicted });
    else if (unclaimed) {
      const [priority, { seenMicros }] = [priorityAt(snapshot, workload), workload];
      grants.push({ ...identityOf(entry), type: "grant", attempt, generation, leaves, cluster, priority, seenMicros });
    }
  }

  const waits: Order[] = [];
  for (const [position, wait] of decision.waits.entries()) {
    const { workload, obstacle } = wait;
    // The workload's own function has said this already.
    if (obstacle.type === "backoff") continue;
    const cause = causeOf(obstacle).slice(0, LONGEST.cause) + (wait.holdsLine ? ", first" : "");
    if (cause === workload.waitingFor) continue;
    const { released, generation, seenMicros, labels } = workload;
    waits.push({
      ...identityOf(workload),
      ...stepOf(wait),
      type: "wait",
      attempt: released + 1,
      generation,
      seenMicros,
      priority: priorityAt(snapshot, workload),
      leaves: decision.quotas.leavesOf(labels),
      cause,
      message: `${explain(obstacle).slice(0, LONGEST.message)} (at position ${position + 1})`,
    });
    if (waits.length === MOST_WAITS) break;
  }

  const byId = new Map(standing.map((order) => [idOf(order), order]));
  return [...grants, ...evictions.slice(0, MOST_EVICTIONS), ...waits].map((order) => byId.get(idOf(order)) ?? order);
}

/**
 * Whether new orders are worth a write. Grants that have been taken up do nothing by staying, so while other orders
 * are open they wait for the next write: each one costs as much as all the orders in it.
 */
export function isNews(
  standing: readonly Order[],
  orders: readonly Order[],
  { workloads }: Pick<Snapshot, "workloads">,
): boolean {
  const [before, after] = [new Set(standing), new Set(orders)];
  const mayStay = ({ type, uid, attempt }: Order): boolean =>
    orders.length > 0 && type === "grant" && (workloads.get(uid)?.attempt ?? 0) >= attempt;
  return orders.some((order) => !before.has(order)) || standing.some((order) => !after.has(order) && !mayStay(order));
}

function identityOf({ uid, source, namespace, name }: Identity): Identity {
  return { uid, source, namespace, name };
}

/** In MCAD's words, trailing dots included. */
function stepOf({ obstacle, holdsLine }: Wait): { step: "Queueing" | "HeadOfLine" | "Backoff"; reason: string } {
  if (isAboutQuota(obstacle)) return { step: "Backoff", reason: "quota limit exceeded" };
  if (holdsLine || obstacle.type === "victims") return { step: "HeadOfLine", reason: "FrontOfQueue." };
  if (obstacle.type === "behind") return { step: "Queueing", reason: "AwaitingHeadOfLine" };
  if (obstacle.type === "held") return { step: "Queueing", reason: "Held" };
  return { step: "Backoff", reason: "AppWrapperNotRunnable." };
}
