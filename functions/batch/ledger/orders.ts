import { NotFoundError, watch, type Context, type Watch } from "watchbill";
import type { Identity } from "../decision/snapshot.ts";
import { perVersion } from "../memo.ts";
import type { SourceId } from "../sources.ts";
import { HEAD, QueueLedger, type LedgerObject } from "./kind.ts";

export const NO_SUCH_GRANT = "the ledger has no record of its grant";

interface Standing {
  /** The spec that was judged. */
  generation: number;
  seenMicros: number;
  priority: number;
  leaves: Record<string, string>;
}

/**
 * What the decider wants a workload's own function to do. It stays in the ledger until the workload's status answers
 * it. `attempt` is the grant that it concerns, or for a wait the next one, so an order that is read late does nothing.
 */
export type Order = Identity & { attempt: number } & (
    | ({ type: "grant"; cluster: string } & Standing)
    | ({
        type: "wait";
        cause: string;
        step: "Queueing" | "HeadOfLine" | "Backoff";
        reason: string;
        message: string;
      } & Standing)
    | { type: "evict"; message: string }
  );

export function idOf(order: Order): string {
  const detail = order.type === "wait" ? JSON.stringify([order.cause, order.generation, order.leaves]) : "";
  return `${order.uid} ${order.type} ${order.attempt} ${detail}`;
}

/** By UID. */
export const ordersIn = perVersion((head: LedgerObject): ReadonlyMap<string, Order> => {
  try {
    return new Map((JSON.parse(head.spec.orders ?? "[]") as Order[]).map((order) => [order.uid, order]));
  } catch {
    // The decider issues them again.
    return new Map();
  }
});

/** Wakes the workloads of one source that have a new order. */
export function watchOrders(source: SourceId): Watch {
  return watch(QueueLedger, {
    mapChange({ object, previous }) {
      const before = previous && ordersIn(previous);
      return [...ordersIn(object).values()].filter((order) => {
        const earlier = before?.get(order.uid);
        return order.source === source && (!earlier || idOf(earlier) !== idOf(order));
      });
    },
  });
}

/** Through an informer, so that the many runs that one pass wakes parse its orders once. */
export async function orderFor(ctx: Context, uid: string): Promise<Order | undefined> {
  const { lister } = await ctx.informer(QueueLedger);
  try {
    return ordersIn(lister.get(HEAD)).get(uid);
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}
