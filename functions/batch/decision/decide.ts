import { formatKey } from "watchbill";
import { earliest } from "../time.ts";
import type { NoQuota, NoRoom, Obstacle } from "./obstacle.ts";
import { Pool } from "./pool.ts";
import { Preemptor } from "./preemption.ts";
import { treesOf } from "./quota-tree.ts";
import { pausedOn, Quotas, refusalOf, type Claim } from "./quotas.ts";
import { Reservations } from "./reservations.ts";
import { compareText, HOME, type Entry, type Head, type Snapshot, type Workload } from "./snapshot.ts";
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
  /** Their victims have gone, and the room is theirs before anyone else's. */
  readonly #promoted = new Set<string>();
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
    const present = new Set(snapshot.entries.map(({ uid }) => uid));
    for (const entry of snapshot.entries) this.#carryOver(entry, present);
    const entries = [...this.#entries.values()];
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
      if (!entry.awaits && (isDrained || node)) this.#evict(entry, node ? `quota ${node} is being drained` : "drained");
    }
  }

  walk(): Decision {
    const waits: Wait[] = [];
    let cutShort = false;
    for (const workload of this.#queue()) {
      if ((cutShort = this.#grants >= this.snapshot.mostGrants && !this.#promoted.has(workload.uid))) break;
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

  #carryOver(entry: Entry, present: ReadonlySet<string>): void {
    const { uid, awaits } = entry;
    if (!awaits) return void this.#entries.set(uid, entry);
    const workload = this.snapshot.workloads.get(uid);
    if (!workload || workload.leaving || workload.pause || workload.generation !== entry.generation) return;
    const left = awaits.filter((victim) => present.has(victim));
    if (left.length === 0) this.#promoted.add(uid);
    else this.#entries.set(uid, left.length < awaits.length ? { ...entry, awaits: left } : entry);
  }

  #queue(): Workload[] {
    const ranked: { workload: Workload; first: number; priority: number }[] = [];
    for (const workload of this.snapshot.workloads.values()) {
      const entry = this.#entries.get(workload.uid);
      if (workload.leaving || workload.attempt > workload.released || (entry && !entry.awaits)) continue;
      ranked.push({
        workload,
        first: Number(this.#promoted.has(workload.uid)),
        priority: priorityAt(this.snapshot, workload),
      });
    }
    ranked.sort(
      (a, b) =>
        b.first - a.first ||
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
    const headIn = (pool: Pool): Workload | undefined => ahead ?? this.#reservations.headInPool(workload, pool);
    let obstacle: Obstacle | undefined = noQuota;
    for (const pool of noQuota ? [] : pools) {
      const head = headIn(pool);
      const result = pool.space.place(ask, head ? "anywhere" : "best");
      if (!isPlaced(result)) obstacle ??= result;
      else if (head) obstacle = { type: "behind", head };
      else return void this.#grant(workload, pool, result);
    }
    if (obstacle?.type === "behind") {
      if (policy.dynamicPriority) this.#review(this.snapshot.now + AGEING_STEP_MS);
      return wait(obstacle);
    }

    const hopeful = pools.filter((pool) => pool.couldFit(ask));
    const because = hopeful.length === 0 && pools.every((pool) => pool.neverFits(ask)) && roomiest.neverFits(ask);
    if (because) return wait({ type: "never", because });
    const open = hopeful.filter((pool) => !headIn(pool));
    for (const pool of policy.preemption ? open : []) {
      const { victims, spots } = this.#preemptor.plan(workload, claims, pool) ?? {};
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
    return wait(obstacle as Obstacle, !!open[0] && this.#holdLine(workload, open[0], claims, noQuota));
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

  /** For one that would fit if holders left. True if it keeps others behind it. */
  #holdLine(workload: Workload, pool: Pool, claims: readonly Claim[], noQuota: NoQuota | undefined): boolean {
    const { now, policy, head } = this.snapshot;
    const holdMs = policy.headOfLineHoldingTime * 1000;
    if (holdMs > 0 && !this.#head) {
      this.#head = head?.uid === workload.uid ? head : { uid: workload.uid, since: now };
      const turnMs = holdMs + policy.backoffTime * 1000;
      const intoTurn = Math.max(0, now - this.#head.since) % turnMs;
      if (intoTurn < holdMs) this.#barrier = workload;
      this.#review(now - intoTurn + (this.#barrier ? holdMs : turnMs));
    }
    if (!this.#reservations.isDue(workload)) return this.#barrier === workload;
    if (noQuota) this.#reservations.keepQuota(workload, claims, noQuota);
    else this.#reservations.keepRoom(workload, pool, pool.space.place(workload.ask) as NoRoom);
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
    this.#entries.set(entry.uid, entry);
    pool.charge(entry);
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
