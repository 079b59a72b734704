import { add, lacking, type Amounts, type Tally } from "../demand/amounts.ts";
import type { Ask } from "../demand/ask.ts";
import type { NodeView } from "../demand/eligibility.ts";
import type { NoQuota, NoRoom } from "./obstacle.ts";
import type { Pool } from "./pool.ts";
import type { QuotaNode } from "./quota-tree.ts";
import { levelOf, type Claim } from "./quotas.ts";
import type { Snapshot, Workload } from "./snapshot.ts";

interface Reservation {
  head: Workload;
  /** When time limits alone will have made room for it, if they will. */
  startsBy?: number;
  /** What must stay free in the pool. Infinity closes a resource. */
  floors: Amounts;
  /** If set, whoever would go below a floor is only kept off these. */
  nodes?: ReadonlySet<string>;
  /** The quota that it has, and must still have when there is room. */
  claims: readonly Claim[];
}

/**
 * Ends the overtaking of those who have waited too long. What such a workload is short of is closed to all behind it,
 * so it only grows. Of all else that it asks for, they may take only what it leaves over.
 */
export class Reservations {
  readonly #capacity = new Map<Pool, Reservation[]>();
  readonly #quota = new Map<QuotaNode, Map<string, { head: Workload; leaf?: QuotaNode; borrows: boolean }>>();

  constructor(private readonly snapshot: Snapshot) {}

  isDue({ seenMicros }: Workload): boolean {
    const { now, policy } = this.snapshot;
    return policy.overtakingTime === 0 || now - seenMicros / 1000 >= policy.overtakingTime * 1000;
  }

  keepRoom(head: Workload, claims: readonly Claim[], pool: Pool, refusal: NoRoom): void {
    const { space } = pool;
    const shape = refusal.type === "nodes" ? refusal.shape : undefined;
    const confines = shape && space.confinesOf(shape);
    const floors: Tally = confines ? {} : { ...head.ask.demand };
    if (confines) {
      // Room on other nodes is of no use to it, and so does not count towards what it needs.
      for (const [resource, size] of Object.entries(shape.request))
        floors[resource] = size * shape.count + (space.free[resource] ?? 0) - (confines.free[resource] ?? 0);
    }
    for (const resource of space.scarce(head.ask, refusal)) floors[resource] = Infinity;
    const reservations = this.#capacity.get(pool) ?? [];
    reservations.push({
      head,
      floors,
      claims,
      nodes: confines?.names,
      startsBy: shape ? undefined : this.#startsBy(head, pool),
    });
    this.#capacity.set(pool, reservations);
  }

  keepQuota(head: Workload, claims: readonly Claim[], refusal: NoQuota): void {
    const claim = claims.find(({ path }) => path.tree.name === refusal.tree);
    const node = refusal.type === "quota" && claim?.path.tree.nodes.get(refusal.node);
    if (!claim || !node) return;
    const reservation = { head, leaf: claim.path.nodes[0], borrows: levelOf(claim) > 0 };
    this.#quota.set(node, new Map([[refusal.resource, reservation], ...(this.#quota.get(node) ?? [])]));
  }

  /** Whom a grant out of this much room would delay, wherever in the pool it went. */
  headInPool(workload: Workload, pool: Pool, free: Amounts): Workload | undefined {
    return this.#capacity.get(pool)?.find((each) => !each.nodes && this.#delays(workload, each, free))?.head;
  }

  /** Its ask without the nodes that are kept for others, and the first of those. Undefined if none is in its way. */
  detour(workload: Workload, pool: Pool, free: Amounts): { ask: Ask; head: Workload } | undefined {
    const inWay = this.#capacity.get(pool)?.filter((each) => each.nodes && this.#delays(workload, each, free));
    if (!inWay?.[0]) return undefined;
    const { id, demand, shapes } = workload.ask;
    const without = ` without ${inWay.map(({ head }) => head.uid).join()}`;
    const isOpen = ({ name }: NodeView): boolean => !inWay.some(({ nodes }) => nodes?.has(name));
    const elsewhere = shapes.map(({ nodes, ...shape }) => ({
      ...shape,
      nodes: { id: nodes.id + without, admits: (node: NodeView) => nodes.admits(node) && isOpen(node) },
    }));
    return { ask: { id: id + without, demand, shapes: elsewhere }, head: inWay[0].head };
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

  /** Who waits for room, and would be left without quota by these claims. The same exception holds for borrowers. */
  headLosingQuota(workload: Workload, claims: readonly Claim[]): Workload | undefined {
    const takesFrom = (kept: Claim, tree: number): boolean => {
      const claim = claims[tree];
      const { nodes, ceiling } = kept.path;
      if (!claim || (levelOf(kept) > 0 && claim.path.nodes[0] !== nodes[0] && levelOf(claim) === 0)) return false;
      const both = add({ ...kept.amounts }, claim.amounts);
      return nodes.slice(ceiling).some((node) => claim.path.nodes.includes(node) && lacking(both, node.room));
    };
    return (claims.length > 0 ? [...this.#capacity.values()].flat() : []).find(
      (each) => !this.#endsInTime(workload, each) && each.claims.some(takesFrom),
    )?.head;
  }

  /** One whose time limit ends before the head can start delays nobody. */
  #endsInTime({ limitMs, deadline }: Workload, { startsBy = 0 }: Reservation): boolean {
    return limitMs > 0 && (deadline ?? this.snapshot.now + limitMs) <= startsBy;
  }

  #delays(workload: Workload, reservation: Reservation, free: Amounts): boolean {
    if (this.#endsInTime(workload, reservation)) return false;
    const [{ ask }, { floors }] = [workload, reservation];
    for (const resource in floors) {
      const asked = resource === "pods" ? ask.shapes.reduce((sum, { count }) => sum + count, 0) : ask.demand[resource];
      if (asked && (free[resource] ?? 0) - asked < (floors[resource] ?? 0)) return true;
    }
    return false;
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
