import { add, fingerprint, raise, type Amounts, type Tally } from "../demand/amounts.ts";
import type { Ask } from "../demand/ask.ts";
import { compareText, HOME, type ClusterView, type Entry, type PodView, type Slots } from "./snapshot.ts";
import { Fleet, Space, type Footprint, type Spot } from "./space.ts";

/** One cluster's capacity, less foreign pods and each holder's charge. */
export class Pool {
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly space: Space;
  /** By UID. */
  readonly footprints = new Map<string, Footprint>();
  /** The room if every holder left, and if every pod did. */
  readonly idle: Space;
  readonly empty: Space;
  readonly #fleet: Fleet;

  constructor({ name, labels, nodes, pods }: ClusterView, entries: readonly Entry[], nodeFit: boolean) {
    this.name = name;
    this.labels = labels;
    this.#fleet = new Fleet(nodes.toSorted((a, b) => compareText(a.name, b.name)));
    const holders = entries
      .filter(({ cluster }) => cluster === name)
      .map((entry) => ({ entry, pods: [] as PodView[] }));
    const byUid = new Map(holders.map((holder) => [holder.entry.uid, holder]));
    const wrappers = holders.filter(({ entry }) => entry.source.endsWith("appwrapper"));
    const byName = new Map(wrappers.map((holder) => [`${holder.entry.namespace}/${holder.entry.name}`, holder]));

    this.empty = new Space(this.#fleet, nodeFit);
    const idle = (this.idle = this.empty.copy());
    for (const pod of pods) {
      // In a member, the UID on a pod is that of the wrapper's copy.
      const named = pod.wrapper && (name !== HOME || !pod.labelled) ? byName.get(pod.wrapper) : undefined;
      const holder = (pod.holder && byUid.get(pod.holder)) || named;
      if (holder) holder.pods.push(pod);
      else {
        const room = pod.node && idle.rooms[this.#fleet.positions.get(pod.node) ?? -1];
        if (room) add(room, pod.request, -1);
      }
    }
    add(idle.free, this.#fleet.total, -1);
    for (const room of idle.rooms) add(idle.free, room);

    this.space = idle.copy();
    for (const holder of holders) this.charge(holder.entry, holder.pods);
  }

  /** Each pod that is seen bound takes the place of one trial slot: one of its size and node, if there is one. */
  charge({ uid, demand, slots }: Entry, pods: readonly PodView[] = []): void {
    const open = slots.map(({ request, nodes }) => ({ request, size: fingerprint(request), nodes: new Map(nodes) }));
    const spots: Spot[] = [];
    const note = (name: string, request: Amounts, count: number): void => {
      const node = this.#fleet.positions.get(name);
      if (node !== undefined) spots.push({ node, request, count });
    };
    const cancel = ({ request }: PodView, node?: string): boolean => {
      const size = open.length > 1 ? fingerprint(request) : undefined;
      const left = open.filter(({ nodes }) => nodes.size > 0);
      const nodes = (left.find((slot) => slot.size === size) ?? left[0])?.nodes;
      const name = node ?? nodes?.keys().next().value ?? "";
      const count = nodes?.get(name) ?? 0;
      if (count > 1) nodes?.set(name, count - 1);
      else nodes?.delete(name);
      return count > 0;
    };
    const used: Tally = {};
    const strays: PodView[] = [];
    for (const pod of pods) {
      add(used, pod.request);
      if (!pod.node) continue;
      note(pod.node, pod.request, 1);
      if (!cancel(pod, pod.node)) strays.push(pod);
    }
    for (const pod of strays) cancel(pod);
    for (const { request, nodes } of open) for (const [name, count] of nodes) note(name, request, count);
    const footprint = { charge: raise(used, demand), spots };
    this.footprints.set(uid, footprint);
    this.space.take(footprint);
  }

  /** The placement that an entry had, if all its nodes are still there. */
  spotsOf({ slots }: Entry): Spot[] | undefined {
    const spots = slots.flatMap(({ request, nodes }) =>
      nodes.map(([name, count]) => ({ node: this.#fleet.positions.get(name) ?? -1, request, count })),
    );
    return spots.some(({ node }) => node < 0) ? undefined : spots;
  }

  /** How many times over the scarcest resource is free. */
  roomFor({ demand }: Ask): number {
    const { free } = this.space;
    const shares = Object.entries(demand).map(([resource, amount]) => (free[resource] ?? 0) / amount);
    return shares.length > 0 ? Math.min(...shares) : (free.cpu ?? 0);
  }

  slotsOf(spots: readonly Spot[]): Slots[] {
    const bySize = new Map<Amounts, Slots>();
    for (const { node, request, count } of spots) {
      const slots = bySize.get(request) ?? { request, nodes: [] };
      slots.nodes.push([this.#fleet.nodes[node]?.name ?? "", count]);
      bySize.set(request, slots);
    }
    return [...bySize.values()];
  }
}
