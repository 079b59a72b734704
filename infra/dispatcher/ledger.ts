import type { Key } from "../../shared/index.ts";
import { pause } from "../loops/waiting.ts";
import { expecting, type Stored, type Stream } from "../nats/stream.ts";
import type { Fight } from "./fights.ts";
import type { Deferred } from "./inbox.ts";
import type { Mark } from "./own-writes.ts";
import type { Schedule } from "./schedule.ts";
import type { Ticks } from "./ticks.ts";

const RETRY_MS = 500;

/** What the next holder of a shard must know about a key. A key at rest has no record. */
export interface KeyRecord extends Schedule {
  function: string;
  key: Key;
  ticks?: Ticks;
  deferred?: readonly Deferred[];
  marks?: Mark[];
  fights?: readonly Fight[];
  /** A dead replica may have made writes for this key that the cache does not show yet. */
  doubt?: boolean;
  /** A run that went on after the hand-over, and for how long it may have. */
  busy?: { run: string; ms: number };
}

export interface LedgerContext {
  records: Stream;
  /** Aborts when this replica no longer holds the shard. */
  closed: AbortSignal;
  confirmLease(): Promise<void>;
  acknowledge(receipt: string): void;
}

/** Stores a key's record, and only then acknowledges the work that led to it. */
export class Ledger {
  #stored: { text: string; sequence?: number } | undefined;
  #wanted: string | undefined;
  #acks: string[] = [];
  #writing: Promise<void> | undefined;

  constructor(
    private readonly context: LedgerContext,
    private readonly kvKey: () => string,
    stored?: { value: KeyRecord; sequence: number },
  ) {
    this.#stored = stored && { text: JSON.stringify(stored.value), sequence: stored.sequence };
  }

  /** Whether nothing is stored or about to be. */
  get blank(): boolean {
    return !this.#stored && !this.#writing;
  }

  /** The record as it is stored, unless a write is under way. */
  get settled(): Stored<KeyRecord> | undefined {
    const { text, sequence } = this.#stored ?? {};
    return text && sequence && !this.#writing ? { value: JSON.parse(text) as KeyRecord, sequence } : undefined;
  }

  /** Resolves once this record or a later one is stored, or the shard is lost. It keeps trying until then. */
  commit(record: KeyRecord | undefined, acks: string[]): Promise<void> | undefined {
    this.#wanted = record && JSON.stringify(record);
    this.#acks = this.#acks.concat(acks);
    if (!this.#writing && this.#wanted === this.#stored?.text) return void this.#acknowledge();
    return (this.#writing ??= this.#write());
  }

  async #write(): Promise<void> {
    const { closed } = this.context;
    do {
      const text = this.#wanted;
      try {
        await this.#replaceWith(text);
      } catch {
        // The write may have landed all the same, or a former holder's has.
        this.#stored = { text: "unknown" };
        // The shard's own loops report trouble with NATS.
        await pause(RETRY_MS, closed);
      }
    } while (this.#wanted !== this.#stored?.text && !closed.aborted);
    if (!closed.aborted) this.#acknowledge();
    this.#writing = undefined;
  }

  /** It names the record that it replaces, so that a write that is held up cannot land on the next holder's. */
  async #replaceWith(text: string | undefined): Promise<void> {
    const { records } = this.context;
    const over = this.#stored ? (this.#stored.sequence ?? (await records.get(this.kvKey()))?.sequence ?? 0) : 0;
    await this.context.confirmLease();
    if (!text && over) await records.remove(over);
    this.#stored = text ? { text, sequence: await records.publish(this.kvKey(), text, expecting(over)) } : undefined;
  }

  #acknowledge(): void {
    for (const receipt of this.#acks.splice(0)) this.context.acknowledge(receipt);
  }
}
