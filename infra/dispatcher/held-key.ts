import { formatKey, type Key } from "../../shared/index.ts";
import { LONGEST_TIMEOUT_MS } from "../../shared/timers.ts";
import { CLOCK_MARGIN_MS } from "../calls/protocol.ts";
import { cachedUses, type Declared } from "../host/declarations.ts";
import type { WriteRecord } from "../host/protocol.ts";
import type { Stored } from "../nats/stream.ts";
import { watchOf, withKey } from "../nats/subjects.ts";
import type { Cron } from "./cron.ts";
import { Doubt } from "./doubt.ts";
import { afterWrite, isSlowed, type Fight } from "./fights.ts";
import { causesOf, Inbox, lateResult, type Batch, type Ticket } from "./inbox.ts";
import type { Lane, Priority, Runnable } from "./lane.ts";
import { Ledger, type KeyRecord, type LedgerContext } from "./ledger.ts";
import type { StandingOrders } from "./orders.ts";
import { OwnWrites } from "./own-writes.ts";
import { restsUntil } from "./resting.ts";
import type { Run, Runner } from "./runner.ts";
import { afterLoss, afterRun, beforeSuspectRun, resumed, type Schedule } from "./schedule.ts";
import { afterTick, dueTick, resumedTicks, type Ticks } from "./ticks.ts";
import type { EventCause, LateResult } from "./work.ts";
import { WriteChecks } from "./write-checks.ts";

/** By then, the backoff has outlasted any election. */
const MOST_FAILURES_WITH_FLOORS = 12;

/** What a key needs from its shard. */
export interface KeyContext extends LedgerContext {
  prefix: string;
  runner: Runner;
  orders: StandingOrders;
  /** Whether keys may start runs. */
  active: boolean;
  /** The keys of this process that expect an echo, by `echoOf`. */
  authors: Map<string, HeldKey>;
  reportLate(held: HeldKey, late: LateResult): Promise<void>;
  forget(held: HeldKey): void;
  /** Keeps only the record, and makes the key anew when it has work or its time has come. */
  rest(stored: Stored<KeyRecord>, until: number): void;
}

/**
 * One key of one function, for as long as it has work, a near timer or unconfirmed writes. At most one run is under way.
 *
 * Work is acknowledged when its run has ended, its outcome is stored and its writes show in the cache. So whatever a
 * crash interrupts comes back as unacknowledged work or a timer that is due, and the next holder reads it live.
 */
export class HeldKey implements Runnable {
  fights: readonly Fight[] = [];
  /** As of the last review. */
  paused = false;
  #schedule: Schedule = {};
  #ticks: Ticks | undefined;
  #turn: { done: Promise<number>; run?: Run } | undefined;
  #alarm: NodeJS.Timeout | undefined;
  #released = false;
  readonly #inbox: Inbox;
  readonly #doubt: Doubt;
  readonly #ledger: Ledger;
  readonly #writes: OwnWrites;
  readonly #checks: WriteChecks;

  constructor(
    readonly fn: Declared,
    readonly key: Key,
    private readonly lane: Lane,
    private readonly cron: Cron | undefined,
    private readonly shard: KeyContext,
    stored?: Stored<KeyRecord>,
  ) {
    this.#inbox = new Inbox(shard, stored?.value.deferred);
    this.#doubt = new Doubt(stored?.value);
    this.#ledger = new Ledger(shard, () => withKey(`${shard.prefix}.key.${fn.name}`, key), stored);
    this.#writes = new OwnWrites((echo, expected) =>
      expected ? shard.authors.set(echo, this) : shard.authors.delete(echo),
    );
    this.#checks = new WriteChecks(this, this.#writes, shard.runner);
    this.#ticks = cron && resumedTicks(stored?.value.ticks, cron, Date.now());
    if (!stored) return;
    const { marks = [], fights = [] } = stored.value;
    this.fights = fights;
    this.#schedule = resumed(stored.value, fn.version);
    for (const mark of marks) this.#writes.adopt({ ...mark, shownAt: undefined });
  }

  get namespace(): string | undefined {
    return this.key.namespace;
  }

  get schedule(): Schedule {
    return this.#schedule;
  }

  get suspect(): boolean {
    return this.#doubt.suspect;
  }

  /** Resolves when the run that is under way has ended. */
  get running(): Promise<unknown> | undefined {
    return this.#turn?.done;
  }

  add(ticket: Ticket): void {
    this.#inbox.add(ticket);
    this.review();
  }

  /** The last holder died. If it had anything to do for this key, it may have been in the middle of it. */
  distrust(): void {
    const now = Date.now();
    this.#doubt.suspect = !this.#schedule.setAside && (this.#inbox.hasBacklog || this.#nextTimer() <= now);
    // A run in another process outlives the replica that started it.
    if (this.suspect && this.shard.runner.remote(this.fn))
      this.#doubt.waitOut("", now + this.fn.timeoutMs + CLOCK_MARGIN_MS);
  }

  /** Whether an event is only this key's own write. */
  absorb(cause: EventCause): boolean {
    if (!this.#writes.absorb(cause)) return false;
    this.#inbox.raiseFloor(cause);
    this.review();
    return true;
  }

  /** Takes the outcome of the last holder's run as if it were this replica's. */
  acceptLate({ run, served, tick, result }: LateResult, receipt: string): void {
    if (this.#doubt.busy?.run === run) {
      this.#doubt.busy = undefined;
      for (const write of result.writes) this.#noteWrite(write);
      if (result.outcome !== "postponed") this.#conclude(result, tick);
      this.#inbox.serveLate(served);
    }
    this.#inbox.dismiss(receipt);
    this.review();
  }

  /** Works out what comes next. Everything that changes the key's state ends here. */
  review(): void {
    if (this.#released || !this.shard.active || this.#turn) return;
    const now = Date.now();
    const doubtEnds = this.#doubt.review(this.fn, this.shard.runner.host.directory, now);
    const { busy, busyUntil } = this.#doubt;
    this.paused = this.shard.orders.isPaused(this.fn.name, this.key);
    if (!busy) this.#inbox.sift(this.#writes, this.#schedule.setAside);
    if (!busy && this.paused) this.#defer();
    if (this.fights.length > 0) this.fights = this.fights.filter(({ endsAt }) => endsAt > now);
    if (this.#checks.settle()) void this.#commit()?.then(() => this.review());

    clearTimeout(this.#alarm);
    const priority = busy || this.paused ? undefined : this.#priority(now);
    const turns = this.fights.map(({ pausedUntil, endsAt }) => (pausedUntil > now ? pausedUntil : endsAt));
    const wakeAt = busy ? busyUntil : Math.min(this.paused ? Infinity : this.#nextTimer(), doubtEnds, ...turns);
    if (priority) this.lane.add(this, priority);
    else if (wakeAt < Infinity) this.#sleep(wakeAt, now);
    else if (this.#writes.marks.length === 0 && this.#ledger.blank) this.#forget();
  }

  run(): Promise<number> {
    const { runner } = this.shard;
    const attempt = (): Promise<number> =>
      Promise.resolve(runner.remote(this.fn)?.ready() ?? runner.pace.next()).then(() => this.#attempt());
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
    this.#checks.stop();
  }

  /** Stores all that the next holder must know. A run that is still going will report to it. */
  async release(): Promise<void> {
    const run = this.#turn?.run;
    if (run) this.#doubt.busy = { run: run.id, ms: run.deadline - Date.now() };
    else if (!this.#doubt.busy) this.#inbox.sift(this.#writes, this.#schedule.setAside);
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
      this.#doubt.readLive();
      this.#schedule = beforeSuspectRun(before, { version: fn.version, edit: this.#inbox.edit }, Date.now());
      if (this.#schedule.setAside) return this.#setAside();
      await this.#commit();
    }
    do {
      if (!shard.orders.valid) await shard.orders.confirm(shard.closed);
      await shard.confirmLease().catch(() => {});
    } while (!shard.orders.valid && shard.active);
    if (!shard.active || !this.#turn) return 0;
    if (shard.orders.isPaused(fn.name, key) || shard.runner.mustWait(fn)) {
      this.#schedule = before;
      return 0;
    }

    const batch = this.#inbox.take();
    const tick = this.cron && this.#ticks && dueTick(this.#ticks, this.cron, Date.now());
    const run = (this.#turn.run = this.#start(batch, tick, underSuspicion));
    const result = await run.result;
    if (this.#released) {
      // Without a reply, the next holder waits out the deadline.
      if (result.outcome !== "lost")
        shard.runner.track(shard.reportLate(this, lateResult(run.id, batch, tick, result)));
      return result.apiCalls;
    }
    this.#turn.run = undefined;
    if (result.outcome === "lost" || result.outcome === "postponed") {
      this.#inbox.putBack(batch);
      if (result.outcome === "postponed" || run.wasCalledOff()) this.#schedule = before;
      else this.#schedule = afterLoss(this.#schedule, result.error);
      if (result.outcome === "lost") this.#doubt.waitOut(run.id, run.deadline);
      return result.apiCalls;
    }
    this.#conclude(result, tick);
    const { failures } = this.#schedule;
    if (!failures || failures > MOST_FAILURES_WITH_FLOORS) this.#inbox.lowerFloors(batch);
    this.#inbox.serve(batch);
    this.#doubt.suspect = false;
    // A strike must be gone before another key can crash the process, and a tick must not come again after a crash.
    if (underSuspicion || tick) await this.#commit();
    return result.apiCalls;
  }

  #start(batch: Batch, tick: number | undefined, underSuspicion: boolean): Run {
    const { runner } = this.shard;
    const causes = causesOf(batch);
    const { due = Infinity, failures } = this.#schedule;
    if (underSuspicion) causes.push({ type: "takeover" });
    else if (due <= Date.now()) causes.push({ type: failures ? "retry" : "requeue" });
    if (tick) causes.push({ type: "tick", time: new Date(tick).toISOString() });
    return runner.start({
      fn: this.fn,
      key: this.key,
      causes,
      tick,
      floors: batch.floors,
      unconfirmed: this.#writes.unconfirmed.map(({ object, key }) => ({ object, key })),
      live: underSuspicion || batch.inherited || this.#doubt.readsLive,
      onWrite: (write, versions) => {
        this.#noteWrite(write);
        this.fights = afterWrite(this, { write, versions, edited: batch.edited }, runner);
      },
    });
  }

  #conclude(result: LateResult["result"], tick: number | undefined): void {
    const { cron } = this;
    const now = Date.now();
    this.#schedule = afterRun(this.#schedule, result, now);
    if (!cron) return;
    const ticks = resumedTicks(this.#ticks, cron, now);
    this.#ticks = result.outcome === "gone" ? undefined : tick ? afterTick(ticks, cron, tick, result.outcome) : ticks;
  }

  #setAside(): number {
    this.#doubt.suspect = false;
    this.#inbox.serve(this.#inbox.take());
    this.shard.runner.host.log.error({ function: this.fn.name, key: formatKey(this.key) }, this.#schedule.error);
    return 0;
  }

  /** A pause may last, so all that waits for its end goes into the key's record. */
  #defer(): void {
    this.lane.remove(this);
    this.#inbox.deferWaiting();
    if (!this.suspect) return;
    this.#doubt.suspect = false;
    this.#doubt.readLive();
    this.#inbox.defer({ sequence: 0, cause: { type: "takeover" } });
  }

  #nextTimer(): number {
    const { due = Infinity, setAside } = this.#schedule;
    return this.#ticks && !setAside ? Math.min(due, this.#ticks.next) : due;
  }

  #priority(now: number): Priority | undefined {
    const inbox = this.#inbox;
    const { due = Infinity, failures } = this.#schedule;
    if (this.suspect) return "catch-up";
    if (inbox.hasChanges && (!isSlowed(this.fights, inbox.isEdited, now) || inbox.isTriggered)) return "change";
    if (due <= now) return failures ? "retry" : "catch-up";
    return inbox.backgroundPriority ?? (this.#nextTimer() > now ? undefined : failures ? "retry" : "sweep");
  }

  #noteWrite(write: WriteRecord): void {
    const isCached = cachedUses(this.fn).some(({ watchId }) => watchId === watchOf(write.object));
    if (isCached && !this.#released) this.#writes.add(write);
  }

  #commit(handingOver = false): Promise<void> | undefined {
    const marks = handingOver ? this.#writes.marks : this.#writes.unconfirmed;
    const { busy, readsLive } = this.#doubt;
    const { due, failures } = this.#schedule;
    const { deferred } = this.#inbox;
    const ticks = this.#ticks;
    const fights = this.fights.length > 0 ? this.fights : undefined;
    const isWaiting = due !== undefined || failures || ticks || deferred;
    const isAtRest = !isWaiting && marks.length === 0 && !busy && !readsLive && !fights;
    const { fn, key } = this;
    const doubt = readsLive || undefined;
    return this.#ledger.commit(
      isAtRest ? undefined : { function: fn.name, key, ...this.#schedule, ticks, deferred, marks, fights, busy, doubt },
      this.#inbox.takeReceipts(),
    );
  }

  #sleep(wakeAt: number, now: number): void {
    // Without marks, the review has just committed all that there is to know.
    const stored = this.#writes.marks.length === 0 && !this.paused ? this.#ledger.settled : undefined;
    if (stored && restsUntil(stored.value, this.cron, now) === wakeAt) {
      this.#forget();
      this.shard.rest(stored, wakeAt);
    } else this.#alarm = setTimeout(() => this.review(), Math.min(wakeAt - now, LONGEST_TIMEOUT_MS));
  }

  #forget(): void {
    this.#released = true;
    this.lane.remove(this);
    this.shard.forget(this);
  }
}
