import { formatKey, type Key } from "../../shared/index.ts";
import { CLOCK_MARGIN_MS } from "../calls/protocol.ts";
import { cachedUses, type Declared } from "../host/declarations.ts";
import type { WriteRecord } from "../host/protocol.ts";
import type { Versions } from "../host/scope.ts";
import type { Stored } from "../nats/stream.ts";
import { watchOf, withKey } from "../nats/subjects.ts";
import { confirmShown } from "./confirm.ts";
import { afterRound, isOwnObject, isPaused, type Fight } from "./fights.ts";
import type { Lane, Priority, Runnable } from "./lane.ts";
import { Ledger, type KeyRecord, type LedgerContext } from "./ledger.ts";
import { OwnWrites } from "./own-writes.ts";
import type { Run, Runner } from "./runner.ts";
import { afterLoss, afterRun, beforeSuspectRun, resumed, type Schedule } from "./schedule.ts";
import { keyId, type Cause, type EventCause, type LateResult } from "./work.ts";

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
const MOST_CAUSES_KEPT = 32;
/** By then, the backoff has outlasted any election. */
const MOST_FAILURES_WITH_FLOORS = 12;
const FIRST_CHECK_MS = 500;
/** After this many checks of unconfirmed writes they are stored, and their work is no longer held. */
const PATIENT_CHECKS = 3;
const LONGEST_CHECK_MS = 30_000;
/**
 * Nobody knows a dead replica's last writes, so a key that has run in its place reads live until its watches have
 * worked for this long. That is well over the time in which a watch that has gone silent is noticed.
 */
const DOUBT_MS = 60_000;

/** One message of WORK, not yet acknowledged. */
export interface Ticket {
  sequence: number;
  receipt: string;
  cause: Cause;
}

/** What a key needs from its shard. */
export interface KeyContext extends LedgerContext {
  prefix: string;
  runner: Runner;
  /** Whether keys may start runs. */
  active: boolean;
  /** The keys of this process that expect an echo, by `echoOf`. */
  authors: Map<string, HeldKey>;
  reportLate(held: HeldKey, late: LateResult): Promise<void>;
  forget(held: HeldKey): void;
}

/**
 * One key of one function, for as long as it has work, a timer or unconfirmed writes. At most one run is under way.
 *
 * Work is acknowledged when its run has ended, its outcome is stored and its writes show in the cache. So whatever a
 * crash interrupts comes back as unacknowledged work or a timer that is due, and the next holder reads it live.
 */
export class HeldKey implements Runnable {
  /** A dead replica may have been running this key. */
  suspect = false;
  fights: readonly Fight[] = [];
  #schedule: Schedule = {};
  /** Work that came during a run, and may yet turn out to be its echo. */
  #arrived: Ticket[] = [];
  /** Work that calls for a run: the latest for each changed object. */
  readonly #waiting = new Map<string, Ticket>();
  /** The causes of work that later work has made redundant. */
  readonly #causes: Cause[] = [];
  /** Acknowledgements that wait for the writes to show. */
  readonly #served: string[] = [];
  /** How new each object is known to be. After an election, NATS can answer with an older version for a moment. */
  readonly #floors = new Map<string, number>();
  #turn: { done: Promise<number>; run?: Run } | undefined;
  /** A run that may still be going: the last holder's, or one whose reply was lost. */
  #busy: KeyRecord["busy"];
  #busyUntil = 0;
  #doubtedSince: number | undefined;
  /** The event of the latest edit to the key's object. */
  #edit: string | undefined;
  /** No run has begun since that edit. */
  #isEdited = false;
  #alarm: NodeJS.Timeout | undefined;
  #check: NodeJS.Timeout | undefined;
  #checks = 0;
  #released = false;
  readonly #ledger: Ledger;
  readonly #writes: OwnWrites;

  constructor(
    readonly fn: Declared,
    readonly key: Key,
    private readonly lane: Lane,
    private readonly shard: KeyContext,
    stored?: Stored<KeyRecord>,
  ) {
    this.#ledger = new Ledger(shard, () => withKey(`${shard.prefix}.key.${fn.name}`, key), stored);
    this.#writes = new OwnWrites((echo, expected) =>
      expected ? shard.authors.set(echo, this) : shard.authors.delete(echo),
    );
    if (!stored) return;
    const { marks = [], fights = [], busy, doubt } = stored.value;
    this.fights = fights;
    this.#schedule = resumed(stored.value, fn.version);
    if (doubt) this.#doubtedSince = Date.now();
    for (const mark of marks) this.#writes.adopt({ ...mark, shownAt: undefined });
    this.#busy = busy;
    this.#busyUntil = Date.now() + (busy?.ms ?? 0);
  }

  get schedule(): Schedule {
    return this.#schedule;
  }

  /** Resolves when the run that is under way has ended. */
  get running(): Promise<unknown> | undefined {
    return this.#turn?.done;
  }

  add(ticket: Ticket): void {
    this.#arrived.push(ticket);
    this.review();
  }

  /** The last holder died. If it had anything to do for this key, it may have been in the middle of it. */
  distrust(): void {
    const { due = Infinity, setAside: isSetAside } = this.#schedule;
    this.suspect = !isSetAside && (this.#arrived.length > 0 || due <= Date.now());
    // A run in another process outlives the replica that started it.
    if (this.suspect && this.shard.runner.remote(this.fn))
      this.#waitOut("", Date.now() + this.fn.timeoutMs + CLOCK_MARGIN_MS);
  }

  /** Whether an event is only this key's own write. */
  absorb(cause: EventCause): boolean {
    if (!this.#writes.absorb(cause)) return false;
    this.#raiseFloor(cause);
    this.review();
    return true;
  }

  /** Takes the outcome of the last holder's run as if it were this replica's. */
  acceptLate({ run, served, result }: LateResult, receipt: string): void {
    if (this.#busy?.run === run) {
      this.#busy = undefined;
      for (const write of result.writes) this.#noteWrite(write);
      if (result.outcome !== "postponed") this.#schedule = afterRun(this.#schedule, result, Date.now());
      const done = new Set(served);
      this.#serve(this.#arrived.filter(({ sequence }) => done.has(sequence)));
      this.#arrived = this.#arrived.filter(({ sequence }) => !done.has(sequence));
    }
    this.#served.push(receipt);
    this.review();
  }

  /** Works out what comes next. Everything that changes the key's state ends here. */
  review(): void {
    if (this.#released || !this.shard.active || this.#turn) return;
    const now = Date.now();
    if (this.#busy && now >= this.#busyUntil) [this.#busy, this.suspect] = [undefined, true];
    if (!this.#busy) this.#sift();
    const doubtEnds = this.#reviewDoubt(now);
    if (this.fights.length > 0) this.fights = this.fights.filter(({ endsAt }) => endsAt > now);
    this.#settle();

    clearTimeout(this.#alarm);
    const priority = this.#busy ? undefined : this.#priority(now);
    const turns = this.fights.map(({ pausedUntil, endsAt }) => (pausedUntil > now ? pausedUntil : endsAt));
    const wakeAt = this.#busy ? this.#busyUntil : Math.min(this.#schedule.due ?? Infinity, doubtEnds, ...turns);
    if (priority) this.lane.add(this, priority);
    else if (wakeAt < Infinity)
      this.#alarm = setTimeout(() => this.review(), Math.min(wakeAt - now, LONGEST_TIMEOUT_MS));
    else if (this.#writes.marks.length === 0 && this.#ledger.blank) this.#forget();
  }

  run(): Promise<number> {
    const { runner } = this.shard;
    const attempt = (): Promise<number> => Promise.resolve(runner.remote(this.fn)?.ready()).then(() => this.#attempt());
    const start = this.#schedule.strikes ? runner.alone(this.fn, attempt) : attempt();
    const done = start.then((apiCalls) => {
      this.#turn = undefined;
      this.review();
      return apiCalls;
    });
    this.#turn = { done };
    return done;
  }

  /** Stops scheduling. */
  suspend(): void {
    this.lane.remove(this);
    clearTimeout(this.#alarm);
    clearTimeout(this.#check);
  }

  /** Stores all that the next holder must know. A run that is still going will report to it. */
  async release(): Promise<void> {
    const run = this.#turn?.run;
    if (run) this.#busy = { run: run.id, ms: run.deadline - Date.now() };
    else if (!this.#busy) this.#sift();
    this.#released = true;
    const stored = this.#commit(true);
    this.#writes.clear();
    await stored;
  }

  async #attempt(): Promise<number> {
    const { fn, key, shard } = this;
    const underSuspicion = this.suspect || !!this.#schedule.strikes;
    const before = this.#schedule;
    if (underSuspicion && shard.active) {
      this.#doubtedSince = Date.now();
      this.#schedule = beforeSuspectRun(this.#schedule, { version: fn.version, edit: this.#edit }, Date.now());
      if (this.#schedule.setAside) return this.#setAside();
      await this.#commit();
    }
    await shard.confirmLease().catch(() => {});
    if (!shard.active || !this.#turn) return 0;

    const tickets = this.#takeWaiting();
    const folded = this.#causes.splice(0);
    const causes = [...folded, ...tickets.map(({ cause }) => cause)];
    const { due = Infinity, failures } = this.#schedule;
    if (underSuspicion) causes.push({ type: "takeover" });
    else if (due <= Date.now()) causes.push({ type: failures ? "retry" : "requeue" });
    const floors = Object.fromEntries(this.#floors);
    const edited = this.#isEdited;
    this.#isEdited = false;
    const run = (this.#turn.run = shard.runner.start({
      fn,
      key,
      causes,
      floors,
      unconfirmed: this.#writes.unconfirmed.map((mark) => ({ object: mark.object, key: mark.key })),
      live: underSuspicion || this.#doubtedSince !== undefined,
      onWrite: (write, versions) => {
        this.#noteWrite(write);
        this.#noteRound(write, versions, edited);
      },
    }));
    const result = await run.result;

    const isUnserved = result.outcome === "lost" || result.outcome === "postponed";

    if (this.#released) {
      // The next holder waits out the deadline.
      if (result.outcome === "lost") return result.apiCalls;
      const writes = result.writes.map((write) => ({ ...write, body: undefined }));
      const { outcome, requeueAfter, error } = result;
      const served = isUnserved ? [] : tickets.map(({ sequence }) => sequence);
      shard.runner.track(
        shard.reportLate(this, { run: run.id, served, result: { outcome, requeueAfter, error, writes } }),
      );
      return result.apiCalls;
    }
    this.#turn.run = undefined;
    if (isUnserved) {
      this.#arrived.unshift(...tickets);
      this.#causes.push(...folded);
      this.#schedule = result.outcome === "lost" ? afterLoss(this.#schedule, result.error) : before;
      if (result.outcome === "lost") this.#waitOut(run.id, run.deadline);
      return result.apiCalls;
    }
    this.#schedule = afterRun(this.#schedule, result, Date.now());
    if (!this.#schedule.failures || this.#schedule.failures > MOST_FAILURES_WITH_FLOORS) {
      for (const [object, floor] of this.#floors) if (floors[object] === floor) this.#floors.delete(object);
    }
    this.#serve(tickets);
    if (underSuspicion) {
      this.suspect = false;
      // The strike must be gone before another key can crash the process.
      await this.#commit();
    }
    return result.apiCalls;
  }

  #waitOut(run: string, until: number): void {
    if (this.#busy && this.#busyUntil > until) return;
    this.#busy = { run, ms: until - Date.now() };
    this.#busyUntil = until;
  }

  #setAside(): number {
    this.suspect = false;
    this.#serve(this.#takeWaiting());
    this.shard.runner.host.log.error({ function: this.fn.name, key: formatKey(this.key) }, this.#schedule.error);
    return 0;
  }

  /** Ends the doubt if it is over, or else gives the earliest time at which it can be. */
  #reviewDoubt(now: number): number {
    if (this.#doubtedSince === undefined) return Infinity;
    const { directory } = this.shard.runner.host;
    const steady = cachedUses(this.fn).map(({ watchId }) => directory.steadyFor(watchId));
    const left = DOUBT_MS - Math.min(now - this.#doubtedSince, ...steady);
    if (left > 0) return now + left;
    this.#doubtedSince = undefined;
    return Infinity;
  }

  #priority(now: number): Priority | undefined {
    const { due = Infinity, failures } = this.#schedule;
    if (this.suspect) return "catch-up";
    const hasChanges = this.#waiting.size > (this.#waiting.has("sweep") ? 1 : 0);
    if (hasChanges && !isPaused(this.fights, this.#isEdited, now)) return "change";
    if (due <= now) return failures ? "retry" : "catch-up";
    return this.#waiting.has("sweep") ? "sweep" : undefined;
  }

  /** Drops echoes, and keeps one ticket for each object however often it has changed. */
  #sift(): void {
    for (const ticket of this.#arrived.splice(0)) {
      const event = ticket.cause.type === "event" ? ticket.cause : undefined;
      if (event) this.#raiseFloor(event);
      if ((event && this.#writes.absorb(event)) || (this.#schedule.setAside && !event?.edited)) {
        this.#serve([ticket]);
        continue;
      }
      if (event?.edited) [this.#edit, this.#isEdited] = [event.id, true];
      const earlier = this.#waiting.get(event?.object ?? "sweep");
      this.#waiting.set(event?.object ?? "sweep", ticket);
      if (!earlier) continue;
      this.shard.acknowledge(earlier.receipt);
      if (this.#causes.length < MOST_CAUSES_KEPT) this.#causes.push(earlier.cause);
    }
  }

  #raiseFloor({ object, stateSequence }: EventCause): void {
    this.#floors.set(object, Math.max(this.#floors.get(object) ?? 0, stateSequence));
    this.shard.runner.raiseFloor(watchOf(object), stateSequence);
  }

  #takeWaiting(): Ticket[] {
    const tickets = [...this.#waiting.values()];
    this.#waiting.clear();
    return tickets;
  }

  #serve(tickets: Ticket[]): void {
    for (const { receipt } of tickets) this.#served.push(receipt);
  }

  #noteWrite(write: WriteRecord): void {
    const isCached = cachedUses(this.fn).some(({ watchId }) => watchId === watchOf(write.object));
    if (isCached && !this.#released) this.#writes.add(write);
  }

  #noteRound(write: WriteRecord, versions: Versions | undefined, edited: boolean): void {
    const { fn, key, fights } = this;
    const { rounds, host } = this.shard.runner;
    const now = Date.now();
    const own = isOwnObject(fn, key, write);
    const pauseMs = Math.max(0, ...fights.map((fight) => fight.pauseMs));
    const round = rounds.note(keyId(fn.name, key), write, versions ?? {}, { own, edited, pauseMs }, now);
    if (round && versions) this.fights = afterRound(fights, { fn, own, write, versions }, round, now);
    const begun = this.fights[fights.length];
    if (!begun) return;
    const { kind, name, fields, rivals } = begun;
    host.log.warn(
      { function: fn.name, key: formatKey(key), kind, name, fields, rivals },
      "another writer keeps undoing this key's changes; slowing down",
    );
  }

  /** Commits once the writes show, which their events usually prove within milliseconds; checks on them otherwise. */
  #settle(): void {
    const unconfirmed = this.#writes.unconfirmed.length > 0;
    if (!unconfirmed) this.#checks = 0;
    if (!unconfirmed || this.#checks >= PATIENT_CHECKS) void this.#commit()?.then(() => this.review());
    if (this.#writes.marks.length === 0) this.#check = void clearTimeout(this.#check);
    else
      this.#check ??= setTimeout(
        () => void this.#checkWrites(),
        Math.min(FIRST_CHECK_MS * 2 ** this.#checks, LONGEST_CHECK_MS),
      );
  }

  async #checkWrites(): Promise<void> {
    const { runner } = this.shard;
    this.#writes.forgetOld();
    for (const mark of this.#writes.unconfirmed) {
      const shown = await confirmShown(this.fn, mark, runner.host, this.#checks >= PATIENT_CHECKS).catch(() => {});
      if (!shown) continue;
      mark.shownAt = Date.now();
      runner.raiseFloor(shown.watchId, shown.sequence);
    }
    this.#checks++;
    this.#check = undefined;
    this.review();
  }

  #commit(handingOver = false): Promise<void> | undefined {
    const marks = handingOver ? this.#writes.marks : this.#writes.unconfirmed;
    const busy = this.#busy;
    const { due, failures } = this.#schedule;
    const doubt = this.#doubtedSince !== undefined || undefined;
    const fights = this.fights.length > 0 ? this.fights : undefined;
    const isAtRest = due === undefined && !failures && marks.length === 0 && !busy && !doubt && !fights;
    const record = { function: this.fn.name, key: this.key, ...this.#schedule, marks, fights, busy, doubt };
    return this.#ledger.commit(isAtRest ? undefined : record, this.#served.splice(0));
  }

  #forget(): void {
    this.#released = true;
    this.shard.forget(this);
  }
}
