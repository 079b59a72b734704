import { add, allLacking, lacking, raise, type Amounts, type Tally } from "../demand/amounts.ts";
import type { Ask, Shape } from "../demand/ask.ts";
import type { Eligibility, NodeView } from "../demand/eligibility.ts";
import type { NoRoom } from "./obstacle.ts";

const MOST_LIMITS = 16;

type Where = "best" | "anywhere";

/** No more than so many pods fit that ask for this much or more. */
interface Limit {
  request: Amounts;
  most: number;
}

interface Bounds {
  /** The most of each resource that any one node had left. */
  largest: Amounts;
  limits: Limit[];
}

/** So many pods of one size on the node at this position. */
export interface Spot {
  node: number;
  request: Amounts;
  count: number;
}

/** What one holder takes up. */
export interface Footprint {
  charge: Amounts;
  spots: Spot[];
}

/** A cluster's nodes, and which of them each kind of pod may use. */
export class Fleet {
  readonly total: Tally = {};
  readonly positions = new Map<string, number>();
  readonly #eligible = new Map<string, number[]>();

  constructor(readonly nodes: readonly NodeView[]) {
    for (const [position, { name, allocatable }] of nodes.entries()) {
      add(this.total, allocatable);
      this.positions.set(name, position);
    }
  }

  eligible({ id, admits }: Eligibility): number[] {
    let positions = this.#eligible.get(id);
    if (!positions) this.#eligible.set(id, (positions = this.nodes.flatMap((node, at) => (admits(node) ? at : []))));
    return positions;
  }
}

/** The room in a cluster, in total and on each node. Refusals are remembered until room is given back. */
export class Space {
  readonly #refused = new Map<string, NoRoom>();
  /** By eligibility. They spare a long queue a look at every node for each of its workloads. */
  readonly #bounds = new Map<string, Bounds>();

  constructor(
    private readonly fleet: Fleet,
    private readonly nodeFit: boolean,
    readonly free: Tally = { ...fleet.total },
    readonly rooms: Tally[] = fleet.nodes.map(({ allocatable }) => ({ ...allocatable })),
  ) {}

  copy(): Space {
    const rooms = this.rooms.map((room) => ({ ...room }));
    return new Space(this.fleet, this.nodeFit, { ...this.free }, rooms);
  }

  take({ charge, spots }: Footprint, times = 1): void {
    add(this.free, charge, -times);
    for (const { node, request, count } of spots) add(this.#room(node), request, -count * times);
  }

  giveBack(footprint: Footprint): void {
    this.take(footprint, -1);
    this.#refused.clear();
    this.#bounds.clear();
  }

  /** A refusal that takes no look at the nodes. Without one, the ask may still not fit. */
  plainRefusal({ demand, shapes }: Ask): NoRoom | undefined {
    const resource = lacking(demand, this.free);
    if (resource) return { type: "capacity", resource, needed: demand[resource] ?? 0, free: this.free[resource] ?? 0 };
    if (!this.nodeFit) return undefined;
    for (const shape of shapes) {
      const { largest, limits } = this.#known(shape);
      const isOver = ({ request, most }: Limit): boolean => shape.count > most && !lacking(request, shape.request);
      if (lacking(shape.request, largest) || limits.some(isOver)) return { type: "nodes", shape };
    }
    return undefined;
  }

  /**
   * A trial placement of every pod, which takes nothing: largest first, each where it leaves the least. `anywhere`
   * gives the same yes or no sooner, and worse places.
   */
  place(ask: Ask, where: Where = "best"): Spot[] | NoRoom {
    return this.plainRefusal(ask) ?? (this.nodeFit ? (this.#refused.get(ask.id) ?? this.#try(ask, where)) : []);
  }

  /** Whether there is room for a placement that was made earlier. */
  holds(footprint: Footprint): boolean {
    this.take(footprint);
    const isShort = (asked: Amounts, left: Amounts): boolean =>
      Object.keys(asked).some((name) => (left[name] ?? 0) < 0);
    const fits =
      !isShort(footprint.charge, this.free) &&
      !footprint.spots.some(({ node, request }) => isShort(request, this.#room(node)));
    this.take(footprint, -1);
    return fits;
  }

  /** The resources that would have to be freed for an ask that was refused. */
  scarce({ demand }: Ask, refusal: NoRoom): string[] {
    if (refusal.type === "capacity") return allLacking(demand, this.free);
    const limits = this.#limitsOn(refusal.shape);
    return (limits.length > 0 ? limits : [refusal.shape]).flatMap(({ request }) => Object.keys(request));
  }

  /** The nodes that a shape may use, and their room. Undefined if it may use them all. */
  confinesOf({ nodes }: Shape): { names: Set<string>; free: Amounts } | undefined {
    const eligible = this.fleet.eligible(nodes);
    if (eligible.length === this.fleet.nodes.length) return undefined;
    return {
      names: new Set(eligible.map((node) => this.fleet.nodes[node]?.name ?? "")),
      free: eligible.reduce<Tally>((sum, node) => add(sum, this.#room(node)), {}),
    };
  }

  #try(ask: Ask, where: Where): Spot[] | NoRoom {
    const spots: Spot[] = [];
    const largestFirst = ask.shapes.toSorted((a, b) => this.#size(b) - this.#size(a));
    const shape = largestFirst.find((each) => !this.#fill(each, spots, each === largestFirst.at(-1) ? where : "best"));
    this.take({ charge: {}, spots }, -1);
    if (!shape) return spots;
    const refusal: NoRoom = { type: "nodes", shape };
    this.#refused.set(ask.id, refusal);
    const { limits } = this.#known(shape);
    limits.unshift(...this.#limitsOn(shape));
    limits.splice(MOST_LIMITS);
    return refusal;
  }

  /** What keeps a shape out even when it is alone: single resources if any will do, since those rule out the most. */
  #limitsOn({ request: whole, count, nodes }: Shape): Limit[] {
    const limit = (request: Amounts): Limit[] => {
      const most = this.fleet.eligible(nodes).reduce((sum, node) => sum + podsFitting(request, this.#room(node)), 0);
      return most < count ? [{ request, most }] : [];
    };
    const singles = Object.entries(whole).flatMap(([resource, size]) => limit({ [resource]: size }));
    return singles.length > 0 ? singles : limit(whole);
  }

  /** Takes room for as many of a shape's pods as fit, and says whether all did. */
  #fill({ request, count, nodes }: Shape, spots: Spot[], where: Where): boolean {
    let enough = 0;
    const fitting: { node: number; left: number }[] = [];
    for (const node of this.fleet.eligible(nodes)) {
      const room = this.#room(node);
      if (lacking(request, room)) continue;
      let left = 0;
      for (const resource in request) left += (room[resource] ?? 0) / (this.fleet.total[resource] ?? 1);
      if (count > 1) fitting.push({ node, left });
      else if (left < (fitting[0]?.left ?? Infinity)) fitting[0] = { node, left };
      if (where === "anywhere" && (enough += podsFitting(request, room)) >= count) break;
    }
    let unplaced = count;
    for (const { node } of fitting.sort((a, b) => a.left - b.left)) {
      const here = Math.min(unplaced, podsFitting(request, this.#room(node)));
      add(this.#room(node), request, -here);
      spots.push({ node, request, count: here });
      if ((unplaced -= here) === 0) break;
    }
    return unplaced === 0;
  }

  #size({ request }: Shape): number {
    const shares = Object.entries(request).map(([name, n]) =>
      name === "pods" ? 0 : n / (this.fleet.total[name] ?? 1),
    );
    return Math.max(...shares);
  }

  #known({ nodes }: Shape): Bounds {
    let bounds = this.#bounds.get(nodes.id);
    if (!bounds) {
      const largest = this.fleet.eligible(nodes).reduce<Tally>((most, node) => raise(most, this.#room(node)), {});
      this.#bounds.set(nodes.id, (bounds = { largest, limits: [] }));
    }
    return bounds;
  }

  #room(node: number): Tally {
    return this.rooms[node] as Tally;
  }
}

export function isPlaced(result: Spot[] | NoRoom): result is Spot[] {
  return Array.isArray(result);
}

function podsFitting(request: Amounts, room: Amounts): number {
  let most = Infinity;
  for (const resource in request) most = Math.min(most, Math.floor((room[resource] ?? 0) / (request[resource] ?? 1)));
  return Math.max(most, 0);
}
