import type { RunResult } from "../host/protocol.ts";
import { watchOf } from "../nats/subjects.ts";
import type { Priority } from "./lane.ts";
import type { OwnWrites } from "./own-writes.ts";
import type { Runner } from "./runner.ts";
import type { Cause, EventCause, LateResult } from "./work.ts";

const MOST_CAUSES_KEPT = 32;
const EVERY_KEY = "sweep";
const BY_HAND = "trigger";

/** One message of WORK, not yet acknowledged. */
export interface Ticket {
  sequence: number;
  receipt: string;
  cause: Cause;
}

/** Work that came during a pause. It is acknowledged, and kept in the key's record until a run has served it. */
export type Deferred = Omit<Ticket, "receipt">;

/** What one run is to serve. */
export interface Batch {
  tickets: Ticket[];
  deferred: readonly Deferred[];
  folded: Cause[];
  floors: Record<string, number>;
  /** No run has begun since the key's object was edited. */
  edited: boolean;
  /** It has changes that another holder deferred. A record keeps only the first of them, so `floors` may be too low. */
  inherited: boolean;
}

const NONE: readonly Deferred[] = [];

/** Work with the same subject folds into one. */
function subjectOf(cause: Cause): string {
  if (cause.type === "event") return cause.object;
  return cause.type === "sweep" || (cause.type === "trigger" && cause.all) ? EVERY_KEY : cause.type;
}

export function causesOf({ deferred, folded, tickets }: Batch): Cause[] {
  return [...deferred.map(({ cause }) => cause), ...folded, ...tickets.map(({ cause }) => cause)];
}

/** One key's work, from its arrival until it may be acknowledged. */
export class Inbox {
  /** The event of the latest edit to the key's object. */
  edit: string | undefined;
  /** No run has begun since that edit. */
  isEdited = false;
  /** Work that came during a run, and may yet turn out to be its echo. */
  #arrived: Ticket[] = [];
  /** Work that calls for a run: the latest for each subject. */
  readonly #waiting = new Map<string, Ticket>();
  #deferred: readonly Deferred[];
  #inherited: boolean;
  /** The causes of work that later work has made redundant. */
  readonly #folded: Cause[] = [];
  /** Acknowledgements that wait for the key's record to be stored. */
  readonly #served: string[] = [];
  /** How new each object is known to be. After an election, NATS can answer with an older version for a moment. */
  readonly #floors = new Map<string, number>();

  constructor(
    private readonly shard: { runner: Pick<Runner, "raiseFloor">; acknowledge(receipt: string): void },
    deferred = NONE,
  ) {
    this.#deferred = deferred;
    this.#inherited = deferred.some(({ cause }) => cause.type === "event");
    for (const { cause } of deferred) if (cause.type === "event") this.raiseFloor(cause);
  }

  get deferred(): readonly Deferred[] | undefined {
    return this.#deferred.length > 0 ? this.#deferred : undefined;
  }

  /** Whether the last holder left anything to do. */
  get hasBacklog(): boolean {
    return this.#arrived.length > 0 || this.#deferred.length > 0;
  }

  get isTriggered(): boolean {
    return this.#waiting.has(BY_HAND);
  }

  get hasChanges(): boolean {
    return this.#waiting.size > (this.#waiting.has(EVERY_KEY) ? 1 : 0);
  }

  /** For the work that draws on the API budget. */
  get backgroundPriority(): Priority | undefined {
    if (this.#deferred.length > 0) return "catch-up";
    return this.#waiting.has(EVERY_KEY) ? "sweep" : undefined;
  }

  add(ticket: Ticket): void {
    this.#arrived.push(ticket);
  }

  raiseFloor({ object, stateSequence }: EventCause): void {
    this.#floors.set(object, Math.max(this.#floors.get(object) ?? 0, stateSequence));
    this.shard.runner.raiseFloor(watchOf(object), stateSequence);
  }

  /** Drops echoes, and keeps one ticket for each object however often it has changed. */
  sift(writes: OwnWrites, isSetAside: boolean | undefined): void {
    for (const ticket of this.#arrived.splice(0)) {
      const event = ticket.cause.type === "event" ? ticket.cause : undefined;
      const subject = subjectOf(ticket.cause);
      if (event) this.raiseFloor(event);
      if ((event && writes.absorb(event)) || (isSetAside && !event?.edited && subject !== BY_HAND)) {
        this.#served.push(ticket.receipt);
        continue;
      }
      if (event?.edited) [this.edit, this.isEdited] = [event.id, true];
      const earlier = this.#waiting.get(subject);
      this.#waiting.set(subject, ticket);
      if (!earlier) continue;
      this.shard.acknowledge(earlier.receipt);
      if (this.#folded.length < MOST_CAUSES_KEPT) this.#folded.push(earlier.cause);
    }
  }

  /** Moves all waiting work into the key's record. */
  deferWaiting(): void {
    for (const { sequence, receipt, cause } of this.#waiting.values()) {
      this.defer({ sequence, cause });
      this.#served.push(receipt);
    }
    this.#waiting.clear();
    this.#folded.length = 0;
  }

  /** The first work for a subject stands for all that follows, so a busy key does not keep rewriting its record. */
  defer(work: Deferred): void {
    const subject = subjectOf(work.cause);
    const isFull = this.#deferred.length >= MOST_CAUSES_KEPT && work.cause.type === "event";
    if (isFull || this.#deferred.some(({ cause }) => subjectOf(cause) === subject)) return;
    this.#deferred = [...this.#deferred, work];
  }

  /** Hands all that is due to a run. It ends in `serve` or `putBack`, unless the shard moves first. */
  take(): Batch {
    const batch = {
      tickets: [...this.#waiting.values()],
      deferred: this.#deferred,
      folded: this.#folded.splice(0),
      floors: Object.fromEntries(this.#floors),
      edited: this.isEdited,
      inherited: this.#inherited && this.#deferred.length > 0,
    };
    this.#waiting.clear();
    this.isEdited = false;
    return batch;
  }

  serve({ tickets }: Batch): void {
    for (const { receipt } of tickets) this.#served.push(receipt);
    this.#deferred = NONE;
    this.#inherited = false;
  }

  putBack({ tickets, folded }: Batch): void {
    this.#arrived.unshift(...tickets);
    this.#folded.push(...folded);
  }

  /** Forgets the floors that a run has reached. */
  lowerFloors({ floors }: Batch): void {
    for (const [object, floor] of this.#floors) if (floors[object] === floor) this.#floors.delete(object);
  }

  /** For the work that the last holder's run has served. */
  serveLate(sequences: number[]): void {
    const done = new Set(sequences);
    for (const { sequence, receipt } of this.#arrived) if (done.has(sequence)) this.#served.push(receipt);
    this.#arrived = this.#arrived.filter(({ sequence }) => !done.has(sequence));
    this.#deferred = this.#deferred.filter(({ sequence }) => !done.has(sequence));
  }

  /** For a message that calls for no run. */
  dismiss(receipt: string): void {
    this.#served.push(receipt);
  }

  takeReceipts(): string[] {
    return this.#served.splice(0);
  }
}

/** What the next holder must hear of a run that went on after the hand-over. */
export function lateResult(
  run: string,
  { tickets, deferred }: Batch,
  tick: number | undefined,
  result: RunResult,
): LateResult {
  const { outcome, requeueAfter, error } = result;
  const writes = result.writes.map((write) => ({ ...write, body: undefined }));
  const served = outcome === "postponed" ? [] : [...deferred, ...tickets].map(({ sequence }) => sequence);
  return { run, served, tick, result: { outcome, requeueAfter, error, writes } };
}
