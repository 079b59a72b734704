import { add, lacking } from "../demand/amounts.ts";
import type { NoQuota, NoRoom } from "./obstacle.ts";
import type { Pool } from "./pool.ts";
import type { QuotaNode } from "./quota-tree.ts";
import { levelOf, type Claim } from "./quotas.ts";
import type { Snapshot, Workload } from "./snapshot.ts";

interface Reservation {
  head: Workload;
  /** When time limits alone will have made room for it, if they will. */
  startsBy?: number;
}

/**
 * Ends the overtaking of those who have waited too long. What such a workload is short of is closed to all behind it,
 * so it only grows; everything else stays open.
 */
export class Reservations {
  /** By pool and resource. */
  readonly #capacity = new Map<Pool, Map<string, Reservation>>();
  readonly #quota = new Map<QuotaNode, Map<string, { head: Workload; leaf?: QuotaNode; borrows: boolean }>>();

  constructor(private readonly snapshot: Snapshot) {}

  isDue({ seenMicros }: Workload): boolean {
    const { now, policy } = this.snapshot;
    return policy.overtakingTime === 0 || now - seenMicros / 1000 >= policy.overtakingTime * 1000;
  }

  keepRoom(head: Workload, pool: Pool, refusal: NoRoom): void {
    const closed = this.#capacity.get(pool) ?? new Map<string, Reservation>();
    const reservation = { head, startsBy: refusal.type === "capacity" ? this.#startsBy(head, pool) : undefined };
    for (const resource of pool.space.scarce(head.ask, refusal))
      if (!closed.has(resource)) closed.set(resource, reservation);
    this.#capacity.set(pool, closed);
  }

  keepQuota(head: Workload, claims: readonly Claim[], refusal: NoQuota): void {
    const claim = claims.find(({ path }) => path.tree.name === refusal.tree);
    const node = refusal.type === "quota" && claim?.path.tree.nodes.get(refusal.node);
    if (!claim || !node) return;
    const reservation = { head, leaf: claim.path.nodes[0], borrows: levelOf(claim) > 0 };
    this.#quota.set(node, new Map([[refusal.resource, reservation], ...(this.#quota.get(node) ?? [])]));
  }

  /** Whom a grant in this pool would delay. One whose time limit ends before the head can start delays nobody. */
  headInPool({ ask, limitMs, deadline }: Workload, pool: Pool): Workload | undefined {
    for (const [resource, { head, startsBy = 0 }] of this.#capacity.get(pool) ?? []) {
      const competes = resource === "pods" ? ask.shapes.length > 0 : resource in ask.demand;
      if (competes && !(limitMs > 0 && (deadline ?? this.snapshot.now + limitMs) <= startsBy)) return head;
    }
    return undefined;
  }

  /** A head that needs to borrow cannot keep other leaves from their own quota. */
  headInQuota(claims: readonly Claim[]): Workload | undefined {
    for (const claim of this.#quota.size > 0 ? claims : []) {
      for (const node of claim.path.nodes) {
        for (const [resource, { head, leaf, borrows }] of this.#quota.get(node) ?? []) {
          if (resource in claim.amounts && (!borrows || claim.path.nodes[0] === leaf || levelOf(claim) > 0))
            return head;
        }
      }
    }
    return undefined;
  }

  #startsBy({ ask }: Workload, pool: Pool): number | undefined {
    const free = { ...pool.space.free };
    const endings = [...pool.footprints].flatMap(([uid, { charge }]) => {
      const at = this.snapshot.workloads.get(uid)?.deadline;
      return at ? { at, charge } : [];
    });
    return endings.sort((a, b) => a.at - b.at).find(({ charge }) => !lacking(ask.demand, add(free, charge)))?.at;
  }
}
