import { formatKey } from "watchbill";
import { earliest } from "../time.ts";
import type { NoQuota, Obstacle } from "./obstacle.ts";
import { Pool } from "./pool.ts";
import { Preemptor } from "./preemption.ts";
import { treesOf } from "./quota-tree.ts";
import { pausedOn, Quotas, refusalOf, type Claim } from "./quotas.ts";
import { Reservations } from "./reservations.ts";
import { compareText, HOME, oldestFirst, type Entry, type Head, type Snapshot, type Workload } from "./snapshot.ts";
import { isPlaced, type Spot } from "./space.ts";

/** Ageing can carry a workload past the one that holds it up, with no event to say so. */
const AGEING_STEP_MS = 2000;

export interface Wait {
  workload: Workload;
  obstacle: Obstacle;
  /** Others are kept behind it. */
  holdsLine: boolean;
}

export interface Decision {
  /** The ledger afterwards. An entry that has not changed is the same object. */
  entries: Entry[];
  head: Head | undefined;
  /** In the order of the queue. */
  waits: Wait[];
  quotas: Quotas;
  /** When time alone may change the answer. */
  reviewAt: number | undefined;
  /** The walk ended at `mostGrants`. */
  cutShort: boolean;
}

/** Walks the queue once. It reads no clock and changes nothing, so the same snapshot gives the same decision. */
export function decide(snapshot: Snapshot): Decision {
  return new Pass(snapshot).walk();
}

export function priorityAt({ now, policy }: Pick<Snapshot, "now" | "policy">, workload: Workload): number {
  const { priority, slope, seenMicros } = workload;
  return policy.dynamicPriority ? priority + (slope * Math.max(0, now - seenMicros / 1000)) / 1000 : priority;
}

class Pass {
  readonly #entries = new Map<string, Entry>();
  readonly #pools: Map<string, Pool>;
  readonly #home: Pool[];
  readonly #members: Pool[];
  readonly #quotas: Quotas;
  readonly #preemptor: Preemptor;
  readonly #reservations: Reservations;
  #grants = 0;
  #head: Head | undefined;
  /** While it holds the line, nothing behind it is granted. */
  #barrier: Workload | undefined;
  #reviewAt: number | undefined;

  constructor(private readonly snapshot: Snapshot) {
    const entries = snapshot.entries.filter(({ awaits }) => !awaits);
    for (const entry of entries) this.#entries.set(entry.uid, entry);
    const pools = snapshot.clusters.map((view) => new Pool(view, entries, snapshot.policy.nodeFit));
    this.#pools = new Map(pools.map((pool) => [pool.name, pool]));
    this.#home = pools.filter(({ name }) => name === HOME);
    this.#members = pools.filter(({ name }) => name !== HOME).sort((a, b) => compareText(a.name, b.name));
    this.#quotas = new Quotas(treesOf(snapshot.subtrees), entries);
    this.#preemptor = new Preemptor(snapshot, this.#entries, this.#pools, this.#quotas);
    this.#reservations = new Reservations(snapshot);
    for (const entry of entries) {
      const isDrained = snapshot.workloads.get(entry.uid)?.pause === "drain";
      const node = pausedOn(this.#quotas.seats.get(entry.uid) ?? [], "drain");
      if (isDrained || node) this.#evict(entry, node ? `quota ${node} is being drained` : "drained");
    }
  }

  walk(): Decision {
    this.#resumePreemptors();
    const waits: Wait[] = [];
    let cutShort = false;
    for (const workload of this.#queue()) {
      if ((cutShort = this.#grants >= this.snapshot.mostGrants)) break;
      const wait = this.#consider(workload);
      if (wait) waits.push(wait);
    }
    const head = cutShort ? (this.#head ?? this.snapshot.head) : this.#head;
    return {
      entries: [...this.#entries.values()],
      head,
      waits,
      quotas: this.#quotas,
      reviewAt: this.#reviewAt,
      cutShort,
    };
  }

  /** Those whose victims have gone get their room before anyone else. For the others it stays kept. */
  #resumePreemptors(): void {
    const { entries, workloads } = this.snapshot;
    const holders = new Set(this.#entries.keys());
    const kept: Entry[] = [];
    for (const entry of entries.filter(({ awaits }) => awaits).sort(oldestFirst)) {
      const workload = workloads.get(entry.uid);
      const pool = this.#pools.get(entry.cluster);
      if (!workload || !pool || workload.leaving || workload.generation !== entry.generation) continue;
      const claims = this.#quotas.claimsOf(workload.labels, entry.demand);
      if (workload.pause || pausedOn(claims)) continue;
      const awaits = entry.awaits?.filter((victim) => holders.has(victim)) ?? [];
      if (awaits.length > 0) kept.push(awaits.length === entry.awaits?.length ? entry : { ...entry, awaits });
      else if (!refusalOf(claims)) {
        // A new placement might take what was planned for the next of them.
        const spots = pool.spotsOf(entry);
        const result =
          spots && pool.space.holds({ charge: entry.demand, spots }) ? spots : pool.space.place(workload.ask);
        if (isPlaced(result)) this.#grant(workload, pool, result);
      }
    }
    for (const entry of kept) this.#charge(entry);
  }

  #queue(): Workload[] {
    const ranked: { workload: Workload; priority: number }[] = [];
    for (const workload of this.snapshot.workloads.values()) {
      const entry = this.#entries.get(workload.uid);
      if (workload.leaving || workload.attempt > workload.released || (entry && !entry.awaits)) continue;
      ranked.push({ workload, priority: priorityAt(this.snapshot, workload) });
    }
    ranked.sort(
      (a, b) =>
        b.priority - a.priority ||
        a.workload.createdAt - b.workload.createdAt ||
        a.workload.seenMicros - b.workload.seenMicros ||
        compareText(a.workload.uid, b.workload.uid),
    );
    return ranked.map(({ workload }) => workload);
  }

  /** Undefined if it was granted. */
  #consider(workload: Workload): Wait | undefined {
    const { ask, allows } = workload;
    const { policy } = this.snapshot;
    const wait = (obstacle: Obstacle, holdsLine = false): Wait => ({ workload, obstacle, holdsLine });
    const claims = this.#quotas.claimsOf(workload.labels, ask.demand);
    const excuse = this.#excuse(workload, claims);
    if (excuse) return wait(excuse);
    const allowed =
      !policy.dispatcher || !workload.isWrapper ? this.#home : allows ? this.#members.filter(allows) : this.#members;
    const pools = allowed.length > 1 ? allowed.toSorted((a, b) => b.roomFor(ask) - a.roomFor(ask)) : allowed;
    const [roomiest] = pools;
    if (!roomiest) return wait({ type: "members" });

    const overCeiling = refusalOf(claims, "quota");
    if (overCeiling) return wait(overCeiling.type === "tree" ? overCeiling : { type: "never", because: overCeiling });
    const noQuota = refusalOf(claims);
    const ahead = this.#barrier ?? this.#reservations.headInQuota(claims);
    let obstacle: Obstacle | undefined = noQuota;
    for (const pool of noQuota ? [] : pools) {
      const { space } = pool;
      const head =
        ahead ??
        this.#reservations.headInPool(workload, pool, space.free) ??
        this.#reservations.headLosingQuota(workload, claims);
      const detour = head ? undefined : this.#reservations.detour(workload, pool, space.free);
      const around = detour && space.place(detour.ask);
      if (around && isPlaced(around)) return void this.#grant(workload, pool, around);
      const first = head ?? detour?.head;
      const result = space.place(ask, first ? "anywhere" : "best");
      if (!isPlaced(result)) obstacle ??= result;
      else if (first) obstacle = { type: "behind", head: first };
      else return void this.#grant(workload, pool, result);
    }
    if (obstacle?.type === "behind") {
      if (policy.dynamicPriority) this.#review(this.snapshot.now + AGEING_STEP_MS);
      return wait(obstacle);
    }

    const because = roomiest.empty.plainRefusal(ask);
    if (because && pools.every(({ empty }) => empty.plainRefusal(ask))) return wait({ type: "never", because });
    // It may make room for itself where, once holders had left, there would be enough for those ahead as well.
    const open = pools.filter(
      (pool) =>
        !ahead && !this.#reservations.headInPool(workload, pool, pool.idle.free) && !pool.idle.plainRefusal(ask),
    );
    const confinedIn = (pool: Pool): Workload => {
      const detour = this.#reservations.detour(workload, pool, pool.idle.free);
      return detour ? { ...workload, ask: detour.ask } : workload;
    };
    for (const pool of policy.preemption ? open : []) {
      const { victims, spots } = this.#preemptor.plan(confinedIn(pool), claims, pool) ?? {};
      if (!victims || !spots) continue;
      for (const victim of victims) this.#evict(victim, `evicted for ${formatKey(workload)}`);
      this.#grant(
        workload,
        pool,
        spots,
        victims.map(({ uid }) => uid),
      );
      return wait({ type: "victims", count: victims.length });
    }
    return wait(obstacle as Obstacle, !!open[0] && this.#holdLine(confinedIn(open[0]), open[0], claims, noQuota));
  }

  /** A reason to wait that has nothing to do with room. */
  #excuse({ uid, problem, pause, notBefore }: Workload, claims: readonly Claim[]): Obstacle | undefined {
    const awaits = this.#entries.get(uid)?.awaits;
    if (awaits) return { type: "victims", count: awaits.length };
    if (problem) return { type: "invalid", problem };
    const node = pausedOn(claims);
    if (pause || node) return { type: "held", node };
    if (notBefore <= this.snapshot.now) return undefined;
    this.#review(notBefore);
    return { type: "backoff", until: notBefore };
  }

  /** True if it keeps others behind it, which only one may that would fit once holders had left. */
  #holdLine(workload: Workload, pool: Pool, claims: readonly Claim[], noQuota: NoQuota | undefined): boolean {
    const { now, policy, head } = this.snapshot;
    const holdMs = policy.headOfLineHoldingTime * 1000;
    const isFirst = holdMs > 0 && !this.#head;
    const isDue = this.#reservations.isDue(workload);
    if (!(isFirst || isDue) || !isPlaced(pool.idle.place(workload.ask, "anywhere"))) return false;
    if (isFirst) {
      this.#head = head?.uid === workload.uid ? head : { uid: workload.uid, since: now };
      const turnMs = holdMs + policy.backoffTime * 1000;
      const intoTurn = Math.max(0, now - this.#head.since) % turnMs;
      if (intoTurn < holdMs) this.#barrier = workload;
      this.#review(now - intoTurn + (this.#barrier ? holdMs : turnMs));
    }
    if (!isDue) return this.#barrier === workload;
    if (noQuota) this.#reservations.keepQuota(workload, claims, noQuota);
    else {
      const result = pool.space.place(workload.ask);
      if (!isPlaced(result)) this.#reservations.keepRoom(workload, claims, pool, result);
    }
    return true;
  }

  #grant(workload: Workload, pool: Pool, spots: Spot[], awaits?: string[]): void {
    const leaves = this.#quotas.leavesOf(workload.labels);
    const entry: Entry = {
      // Each a microsecond apart, so that their order stays that of the queue.
      ...entryOf(workload, workload.released + 1, leaves, this.snapshot.now + this.#grants++ / 1000),
      cluster: pool.name,
      slots: pool.slotsOf(spots),
      ...(awaits && { awaits }),
    };
    this.#charge(entry);
  }

  #charge(entry: Entry): void {
    this.#entries.set(entry.uid, entry);
    this.#pools.get(entry.cluster)?.charge(entry);
    this.#quotas.charge(entry);
  }

  #evict(entry: Entry, why: string): void {
    if (entry.evicted || this.snapshot.workloads.get(entry.uid)?.leaving) return;
    this.#entries.set(entry.uid, { ...entry, evicted: why });
  }

  #review(at: number): void {
    this.#reviewAt = earliest(this.#reviewAt, at);
  }
}

/** An entry with no trial placement. */
export function entryOf(workload: Workload, attempt: number, leaves: Entry["leaves"], grantedAt: number): Entry {
  const { uid, source, namespace, name, generation, priority, ask, cluster = HOME } = workload;
  return {
    uid,
    source,
    namespace,
    name,
    attempt,
    generation,
    demand: ask.demand,
    leaves,
    priority,
    cluster,
    slots: [],
    grantedAt,
  };
}
