import { add, lacking, type Amounts } from "../demand/amounts.ts";
import { DEFAULT_LEAF, labelIn } from "../labels.ts";
import type { NoQuota } from "./obstacle.ts";
import type { Path, QuotaNode, Tree } from "./quota-tree.ts";
import { oldestFirst, type Entry } from "./snapshot.ts";

/** What something asks of one tree. */
export interface Claim {
  path: Path;
  amounts: Amounts;
}

/** A claim that counts against its path from `level` upward. Above level 0, it borrows. */
export interface Seat extends Claim {
  level: number;
}

/** The use of all quota trees. Seats are worked out anew each pass, oldest first, so borrowers move back down. */
export class Quotas {
  /** By UID, one for each tree. */
  readonly seats = new Map<string, Seat[]>();

  constructor(
    readonly trees: readonly Tree[],
    entries: readonly Entry[],
  ) {
    if (trees.length > 0) for (const entry of entries.toSorted(oldestFirst)) this.charge(entry);
  }

  leavesOf(labels: Record<string, string>): Record<string, string> {
    return Object.fromEntries(this.trees.map(({ name }) => [name, labelIn(labels, name) ?? DEFAULT_LEAF]));
  }

  /** `leaves` may be a workload's labels. */
  claimsOf(leaves: Record<string, string>, demand: Amounts): Claim[] {
    return this.trees.map((tree) => ({
      path: tree.pathFrom(labelIn(leaves, tree.name) ?? DEFAULT_LEAF),
      amounts: tree.limited(demand),
    }));
  }

  charge({ uid, leaves, demand }: Entry): void {
    const seats = this.claimsOf(leaves, demand).map((claim) => ({ ...claim, level: levelOf(claim) }));
    this.seats.set(uid, seats);
    this.take(uid);
  }

  /** With -1, it gives a holder's share back. */
  take(uid: string, times = 1): void {
    for (const { path, amounts, level } of this.seats.get(uid) ?? []) {
      for (const node of path.nodes.slice(level)) add(node.room, amounts, -times);
    }
  }
}

/** Just above the highest node that is short, but never past a hard one. */
export function levelOf({ path: { nodes, ceiling }, amounts }: Claim): number {
  return nodes.findLastIndex((node, level) => level < ceiling && lacking(amounts, node.room)) + 1;
}

/** Soft nodes below the first hard one can be climbed past; all others need room. `quota` asks about an unused tree. */
export function refusalOf(claims: readonly Claim[], measure: "room" | "quota" = "room"): NoQuota | undefined {
  for (const { path, amounts } of claims) {
    const tree = path.tree.name;
    if (path.flaw) return { type: "tree", tree, why: path.flaw };
    for (let level = path.ceiling; level < path.nodes.length; level++) {
      const { name, [measure]: room } = path.nodes[level] as QuotaNode;
      const resource = lacking(amounts, room);
      if (resource)
        return { type: "quota", tree, node: name, resource, needed: amounts[resource] ?? 0, free: room[resource] ?? 0 };
    }
  }
  return undefined;
}

/** The name of a node on these paths that is paused. */
export function pausedOn(claims: readonly Claim[], only?: "drain"): string | undefined {
  for (const { path } of claims) {
    const node = path.nodes.find(({ pause }) => pause && pause === (only ?? pause));
    if (node) return `${path.tree.name}/${node.name}`;
  }
  return undefined;
}
