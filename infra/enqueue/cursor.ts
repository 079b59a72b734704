import { randomUUID } from "node:crypto";
import type { Bus } from "../nats/bus.ts";
import type { Stream } from "../nats/stream.ts";

const SAVE_EVERY_MS = 500;

export interface CursorRecord {
  /** Changes when events may have been skipped, or the work made from them lost. */
  lineage: string;
  /** The epochs of EVENTS and WORK. */
  epochs: string;
  /** All of the kind's events up to this sequence have become work. */
  position: number;
  /** How far WORK had got, to notice if it is rewound. */
  workSequence: number;
}

/** The id is that of a watch, followed by the name of a function if the cursor is its own. */
export function cursorKey(id: string): string {
  return `cursor.${id}`;
}

/** The cursors of this process, by connection and key. What is stored of them can be seconds behind. */
export const openCursors = new WeakMap<Bus, Map<string, CursorRecord>>();

/** A service's place in one kind's events. */
export class Cursor {
  #saved: CursorRecord | undefined;
  #checkedAt = 0;
  /** The end of EVENTS at the last idle moment. */
  #endWhenIdle = 0;

  private constructor(
    private readonly streams: { events: Stream; records: Stream },
    private readonly key: string,
    readonly record: CursorRecord,
  ) {}

  static async open(streams: { events: Stream; work: Stream; records: Stream }, id: string): Promise<Cursor> {
    const { events, work, records } = streams;
    const key = cursorKey(id);
    const stored = (await records.get<CursorRecord>(key))?.value;
    const [{ state: feed }, { state: queue }] = await Promise.all([events.info(), work.info()]);
    const epochs = `${events.epoch} ${work.epoch}`;
    const usable =
      stored?.epochs === epochs &&
      stored.position >= feed.first_seq - 1 &&
      stored.position <= feed.last_seq &&
      stored.workSequence <= queue.last_seq;
    const record = usable ? stored : { lineage: randomUUID(), epochs, position: feed.last_seq, workSequence: 0 };
    if (!usable) await records.put(key, record);
    const cursor = new Cursor(streams, key, record);
    cursor.#saved = { ...record };
    openCursors.set(records.bus, (openCursors.get(records.bus) ?? new Map<string, CursorRecord>()).set(key, record));
    return cursor;
  }

  /** Removes the cursors that only earlier code had a use for. */
  static async dropOthers(records: Stream, ids: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const kept = new Set([...ids].map(cursorKey));
    for (const [key, { sequence }] of await records.entries(cursorKey(">"), signal)) {
      if (!kept.has(key)) await records.remove(sequence);
    }
  }

  /** Call it after a batch has become work. */
  async advance(position: number, workSequence: number): Promise<void> {
    this.record.position = Math.max(this.record.position, position);
    this.record.workSequence = Math.max(this.record.workSequence, workSequence);
    if (performance.now() - this.#checkedAt > SAVE_EVERY_MS) await this.save();
  }

  /** A quiet kind moves on too, or the other kinds' events would seem to have pushed it out of retention. */
  async idle(): Promise<void> {
    this.record.position = Math.max(this.record.position, this.#endWhenIdle);
    this.#endWhenIdle = await this.save();
  }

  /** Gives the end of EVENTS. Throws, without saving, if events may have expired before they were read. */
  async save(): Promise<number> {
    const { first_seq: first, last_seq: last } = (await this.streams.events.info()).state;
    this.#checkedAt = performance.now();
    if ((this.#saved?.position ?? 0) < first - 1) throw new Error("events expired before they were read");
    if (this.#saved?.position !== this.record.position) await this.streams.records.put(this.key, this.record);
    this.#saved = { ...this.record };
    return last;
  }
}
