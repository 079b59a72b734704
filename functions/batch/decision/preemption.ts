import { lacking, type Amounts } from "../demand/amounts.ts";
import type { Pool } from "./pool.ts";
import { refusalOf, type Claim, type Quotas } from "./quotas.ts";
import { oldestFirst, type Entry, type Snapshot, type Workload } from "./snapshot.ts";
import { isPlaced, type Spot } from "./space.ts";

export interface Eviction {
  /** Those that are leaving anyway are among them. */
  victims: Entry[];
  spots: Spot[];
}

/** Finds whom to evict by taking holders away on trial. It leaves pools and quotas as it found them. */
export class Preemptor {
  readonly #hopeless = new Set<string>();
  /** By pool: the most that could be freed at a priority, which is also the most at any lower one. */
  readonly #reach = new Map<Pool, { priority: number; free: Amounts }>();
  /** The lowest priority among holders; less than any if one is leaving. */
  #lowest: number | undefined;
  /** By UID. */
  readonly #away = new Map<string, Entry>();

  constructor(
    private readonly snapshot: Snapshot,
    private readonly entries: ReadonlyMap<string, Entry>,
    private readonly pools: ReadonlyMap<string, Pool>,
    private readonly quotas: Quotas,
  ) {}

  /** Undefined unless the workload would then pass capacity, node fit and quota. No victim could be spared. */
  plan(workload: Workload, claims: readonly Claim[], pool: Pool): Eviction | undefined {
    const { ask, priority } = workload;
    const reach = this.#reach.get(pool);
    const needsQuota = !!refusalOf(claims);
    if (!needsQuota && reach && priority <= reach.priority && lacking(ask.demand, reach.free)) return undefined;
    // Whatever is granted during a pass comes earlier in the queue, and so is not of lower priority.
    this.#lowest ??= [...this.entries.values()].reduce(
      (least, entry) => Math.min(least, this.#isLeaving(entry) ? -Infinity : this.#priorityOf(entry)),
      Infinity,
    );
    if (!needsQuota && priority <= this.#lowest) return undefined;
    const id = JSON.stringify([pool.name, priority, claims.map(({ path }) => path.nodes[0]?.name)]) + ask.id;
    if (this.#hopeless.has(id)) return undefined;

    const hasQuota = (): boolean => !refusalOf(claims);
    const fits = (): boolean => hasQuota() && isPlaced(pool.space.place(ask, "anywhere"));
    // A holder in a member that cannot be reached can give nothing back.
    const holders = [...this.entries.values()].filter(({ awaits, cluster }) => !awaits && this.pools.has(cluster));
    const staying = holders
      .filter((entry) => !this.#isLeaving(entry))
      .sort((a, b) => this.#priorityOf(a) - this.#priorityOf(b) || oldestFirst(b, a));
    const lower = staying.filter((entry) => this.#priorityOf(entry) < priority);
    for (const entry of holders) if (this.#isLeaving(entry)) this.#move(entry, "away");

    // Quota is won only from those who must yield it, or two workloads could evict each other for ever.
    if (needsQuota) this.#removeUntil(hasQuota, this.#quotaVictims(claims, staying, priority > 0 ? lower : []));
    const local = lower.filter(({ cluster }) => cluster === pool.name);
    if (hasQuota() && !this.snapshot.policy.dynamicPriority) this.#removeUntil(fits, local);

    let eviction: Eviction | undefined;
    if (fits()) {
      for (const entry of [...this.#away.values()].reverse()) {
        this.#move(entry, "back");
        if (!fits()) this.#move(entry, "away");
      }
      this.#lowest = undefined;
      eviction = { victims: [...this.#away.values()], spots: pool.space.place(ask) as Spot[] };
    } else {
      this.#hopeless.add(id);
      if (!needsQuota) this.#reach.set(pool, { priority, free: { ...pool.space.free } });
    }
    for (const entry of [...this.#away.values()]) this.#move(entry, "back");
    return eviction;
  }

  /** First others' borrowers, if the workload fits its own leaf; then lesser holders that are seated on its path. */
  #quotaVictims(claims: readonly Claim[], holders: Entry[], lower: Entry[]): Entry[] {
    const short = claims.flatMap((claim, tree) => (refusalOf([claim]) ? { ...claim, tree } : []));
    const seatedOnPath = ({ uid }: Entry, borrowed: boolean): boolean =>
      short.some(({ path: { nodes }, amounts, tree }) => {
        const seat = this.quotas.seats.get(uid)?.[tree];
        const node = seat?.path.nodes[seat.level];
        if (!seat || !node || !nodes[0]) return false;
        if (!borrowed) return nodes.includes(node);
        const crowds = seat.level > 0 && seat.path.nodes.slice(seat.level).some((above) => nodes.includes(above));
        return crowds && seat.path.nodes[0] !== nodes[0] && !lacking(amounts, nodes[0].room);
      });
    return [
      ...holders.filter((entry) => seatedOnPath(entry, true)),
      ...lower.filter((entry) => seatedOnPath(entry, false)),
    ];
  }

  #removeUntil(isEnough: () => boolean, candidates: Entry[]): void {
    for (const entry of candidates) {
      if (isEnough()) return;
      if (!this.#away.has(entry.uid)) this.#move(entry, "away");
    }
  }

  #move(entry: Entry, where: "away" | "back"): void {
    const pool = this.pools.get(entry.cluster);
    const footprint = pool?.footprints.get(entry.uid);
    if (footprint) pool?.space[where === "away" ? "giveBack" : "take"](footprint);
    this.quotas.take(entry.uid, where === "away" ? -1 : 1);
    if (where === "away") this.#away.set(entry.uid, entry);
    else this.#away.delete(entry.uid);
  }

  #isLeaving({ uid, evicted }: Entry): boolean {
    return !!evicted || !!this.snapshot.workloads.get(uid)?.leaving;
  }

  #priorityOf({ uid, priority }: Entry): number {
    return this.snapshot.workloads.get(uid)?.priority ?? priority;
  }
}
