import type { Key } from "../../shared/index.ts";
import type { Declared } from "../host/declarations.ts";
import type { Lease } from "../leases/share.ts";
import { supervise } from "../loops/supervise.ts";
import { createController, inChunks, onAbort, pause } from "../loops/waiting.ts";
import type { Delivery } from "../nats/pull.ts";
import type { Stored, Stream } from "../nats/stream.ts";
import type { ServiceSession } from "../session.ts";
import { HeldKey, type KeyContext } from "./held-key.ts";
import type { Lane } from "./lane.ts";
import type { KeyRecord } from "./ledger.ts";
import type { StandingOrders } from "./orders.ts";
import { RestingKeys, restsUntil } from "./resting.ts";
import type { Runner } from "./runner.ts";
import type { SweepRecord } from "./sweep.ts";
import { hasOneKey, SCHEDULE_KEY } from "./ticks.ts";
import { keyId, publishWork, shardOf, type LateResult, type Work } from "./work.ts";
import { workReader, type WorkReader } from "./work-reader.ts";

/** How long a hand-over waits for runs. Longer ones go on, and report to the next holder. */
const BRIEF_RUN_MS = 100;
const RELEASE_WITHIN_MS = 5000;

export interface ShardHome {
  session: ServiceSession;
  runner: Runner;
  orders: StandingOrders;
  lanes: ReadonlyMap<string, { fn: Declared; lane: Lane }>;
  authors: Map<string, HeldKey>;
  /** Called before the shard's first run. */
  prepare(): Promise<void>;
  onActive(): void;
}

/** Such a key comes from earlier code, and would run a scheduled job at the wrong time. */
function isLeftOver({ name, definition }: Declared, key: Key): boolean {
  return hasOneKey(definition) && keyId(name, key) !== keyId(name, SCHEDULE_KEY);
}

/** A share of a service's keys, for as long as this replica holds its lease. */
export class Shard implements KeyContext {
  readonly prefix: string;
  readonly records: Stream;
  readonly runner: Runner;
  readonly orders: StandingOrders;
  readonly authors: Map<string, HeldKey>;
  readonly keys = new Map<string, HeldKey>();
  readonly resting = new RestingKeys((stored) => this.#keyFor(stored.value, stored)?.review());
  /** By function. */
  readonly sweeps = new Map<string, SweepRecord>();
  readonly #closing = createController();
  readonly #work: WorkReader;
  #loaded = false;
  #started = false;

  constructor(
    private readonly home: ShardHome,
    readonly lease: Lease,
  ) {
    this.prefix = `shard.${lease.slot}`;
    this.records = home.session.records;
    this.runner = home.runner;
    this.orders = home.orders;
    this.authors = home.authors;
    this.#work = workReader(home.session.work, lease.slot, this);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  get active(): boolean {
    return this.#started && !this.lease.ending.aborted && !this.closed.aborted;
  }

  /** Serves the shard until its lease is ending. Resolves to whether the next holder finds it in order. */
  async hold(): Promise<boolean> {
    const { telemetry, member } = this.home.session;
    const unlink = onAbort(member.evicted, () => this.#closing.abort());
    await supervise(`work/${this.lease.slot}`, telemetry, this.lease.ending, (working) => this.#read(working));
    const inOrder = await this.#handOver();
    unlink();
    return inOrder;
  }

  async confirmLease(): Promise<void> {
    await this.home.session.member.confirm(this.closed);
    this.closed.throwIfAborted();
  }

  acknowledge(receipt: string): void {
    this.#work.acknowledge(receipt);
  }

  async reportLate({ fn, key }: HeldKey, late: LateResult): Promise<void> {
    // If this is lost, the next holder waits out the deadline and runs the key again.
    await publishWork(this.home.session.work, { function: fn.name, key, late }).catch(() => {});
  }

  forget({ fn, key }: HeldKey): void {
    this.keys.delete(keyId(fn.name, key));
  }

  rest(stored: Stored<KeyRecord>, until: number): void {
    this.resting.add(keyId(stored.value.function, stored.value.key), stored, until);
  }

  async #read(working: () => void): Promise<void> {
    const { ending } = this.lease;
    await this.home.session.member.confirm(ending);
    if (!this.#loaded) await this.#load();
    const { backlog, batches } = await this.#work.open(ending);
    let received = 0;
    const start = (): void => {
      working();
      if (!this.#started && !ending.aborted) this.#activate();
    };
    // No key starts before the backlog is in: it says which were interrupted, and which have been served since.
    if (backlog === 0) start();
    for await (const batch of batches) {
      for (const delivery of batch) this.#receive(delivery);
      received += batch.length;
      if (this.#started || received >= backlog || batch.length === 0) start();
    }
  }

  async #load(): Promise<void> {
    const [stored] = await Promise.all([
      this.records.entries<KeyRecord | SweepRecord>(`${this.prefix}.>`, this.lease.ending),
      this.home.prepare(),
    ]);
    const obsolete: number[] = [];
    for (const { value, sequence } of stored.values()) {
      const fn = this.home.lanes.get(value.function)?.fn;
      // This replica is about to take work that other code was meant to see, so that code must sweep again.
      if (!fn || ("build" in value && value.version !== fn.version)) obsolete.push(sequence);
      else if ("build" in value) this.sweeps.set(fn.name, value);
      else if (isLeftOver(fn, value.key)) obsolete.push(sequence);
      else this.#restore({ value, sequence });
    }
    // No event leads to the key of a function that has only a schedule.
    for (const { fn } of this.home.lanes.values()) {
      const isHere = hasOneKey(fn.definition) && shardOf(fn.name, SCHEDULE_KEY) === this.lease.slot;
      if (isHere) this.#keyFor({ function: fn.name, key: SCHEDULE_KEY });
    }
    await inChunks(obsolete, (sequence) => this.records.remove(sequence));
    this.#loaded = true;
  }

  #restore(stored: Stored<KeyRecord>): void {
    const { function: name, key } = stored.value;
    const until = restsUntil(stored.value, this.home.session.crons.get(name), Date.now());
    if (until === undefined || this.keys.has(keyId(name, key))) this.#keyFor(stored.value, stored);
    else this.rest(stored, until);
  }

  #receive(delivery: Delivery): void {
    const work = delivery.json<Work>();
    const held = this.#keyFor(work);
    const { sequence } = delivery;
    const receipt = this.#work.receiptOf(delivery);
    if (!held) this.acknowledge(receipt);
    else if ("late" in work) held.acceptLate(work.late, receipt);
    else held.add({ sequence, receipt, cause: work.cause });
  }

  #keyFor({ function: name, key }: { function: string; key: Key }, stored?: Stored<KeyRecord>): HeldKey | undefined {
    const id = keyId(name, key);
    const known = this.home.lanes.get(name);
    if (!known || this.keys.has(id)) return this.keys.get(id);
    if (isLeftOver(known.fn, key)) return undefined;
    const record = this.resting.take(id) ?? stored;
    const held = new HeldKey(known.fn, key, known.lane, this.home.session.crons.get(name), this, record);
    this.keys.set(id, held);
    return held;
  }

  #activate(): void {
    this.#started = true;
    for (const held of this.keys.values()) {
      if (this.lease.abandoned) held.distrust();
      held.review();
    }
    this.resting.start();
    this.home.onActive();
  }

  async #handOver(): Promise<boolean> {
    this.resting.stop();
    const keys = [...this.keys.values()];
    for (const held of keys) held.suspend();
    await Promise.race([Promise.all(keys.flatMap(({ running }) => running ?? [])), pause(BRIEF_RUN_MS, this.closed)]);

    const giveUp = setTimeout(() => this.#closing.abort(), this.home.session.member.valid ? RELEASE_WITHIN_MS : 0);
    await Promise.all(keys.map((held) => held.release()));
    if (!this.closed.aborted) await this.#work.flush();
    clearTimeout(giveUp);
    const inOrder =
      !this.closed.aborted && (this.#started ? !keys.some(({ suspect }) => suspect) : !this.lease.abandoned);
    this.#closing.abort();
    return inOrder;
  }
}
