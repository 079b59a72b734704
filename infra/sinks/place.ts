import { formatKind, type Kind } from "../../shared/index.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { Bell } from "../loops/waiting.ts";
import type { Stored } from "../nats/stream.ts";
import { watchId } from "../nats/subjects.ts";
import type { LoadedSink } from "../project/service.ts";
import type { ServiceSession } from "../session.ts";
import { objectsOf } from "../state/checkpoint.ts";
import { gapEvent } from "./events.ts";
import { sinkCursorKey, subscribe, type SinkCursor, type Straggler } from "./records.ts";

/** So that the record of a sink that fails for every object still fits a message. */
const MOST_ERRORS_STORED = 20;

/** When each subscription that this process has followed began. It outlives NATS, and so can tell of a wipe. */
const followed = new WeakMap<LoadedSink, Map<string, number>>();

/** An object with events to deliver. `latest` is the last sequence that may be one of them. */
export interface Track extends Straggler {
  latest: number;
}

/**
 * A sink's cursor in one kind while this replica holds it. What is stored never runs ahead of what was delivered, and
 * each save replaces exactly the one before, which fences a former holder. Nothing is skipped without a gap on record.
 */
export class Place {
  /** By the `namespace.name` of their subjects. */
  readonly tracks = new Map<string, Track>();
  readonly cursor: SinkCursor;
  /** Rings when there is a gap to announce. */
  readonly gapFound = new Bell();
  /** Something has changed since the last save. */
  dirty = false;
  /** The end of EVENTS at the last save. */
  end = 0;
  #saved: Stored<string>;
  #saving: Promise<void> = Promise.resolve();
  /** The first sequence that was still needed, and still there, at the last save. */
  #floor: number;
  #losing = false;

  private constructor(
    private readonly session: ServiceSession,
    private readonly sink: string,
    readonly kind: Kind,
    { value, sequence }: Stored<SinkCursor>,
  ) {
    this.cursor = value;
    this.#saved = { value: JSON.stringify(value), sequence };
    for (const [key, straggler] of Object.entries(value.stragglers)) {
      this.tracks.set(key, { ...straggler, latest: value.position });
    }
    this.#floor = this.#firstNeeded();
  }

  /** `crashed`: the last holder did not hand over. */
  static async open(session: ServiceSession, sink: LoadedSink, kind: Kind, crashed: boolean): Promise<Place> {
    const { records, platform } = session;
    const { events } = platform;
    const id = watchId(kind);
    await subscribe({ events, records }, sink.name, kind);
    const stored = await records.get<SinkCursor>(sinkCursorKey(sink.name, id));
    if (!stored) throw new Error("the sink's cursor was removed");
    const place = new Place(session, sink.name, kind, stored);
    const { cursor } = place;
    const { last_seq: end } = (await events.info()).state;

    if (cursor.epoch !== events.epoch) place.#startOver(0, "the event feed was replaced");
    else if (cursor.position > end) place.#startOver(end, "the event feed was rewound");
    const known = followed.get(sink) ?? new Map<string, number>();
    if ((known.get(id) ?? cursor.since) !== cursor.since) place.#noteGap("NATS has lost the sink's place");
    if (crashed) {
      const until = (await events.last(OBJECT_KEYS + objectsOf(id)))?.sequence ?? 0;
      cursor.crashes = { count: (cursor.crashes?.count ?? 0) + 1, until };
    }
    await place.save();
    followed.set(sink, known.set(id, cursor.since));
    return place;
  }

  /** One crash says little, so only after a second are the events that were waiting handled with care. */
  isSuspect(sequence: number): boolean {
    const { crashes } = this.cursor;
    return !!crashes && crashes.count > 1 && sequence <= crashes.until;
  }

  /** After one failure all further saves fail, so that the sink starts again from what is stored. */
  save(): Promise<void> {
    return (this.#saving = this.#saving.then(() => this.#write()));
  }

  async #write(): Promise<void> {
    const { records, platform, directory } = this.session;
    const { cursor } = this;
    const id = watchId(this.kind);
    this.dirty = false;
    // Taken before looking at EVENTS, so that whatever was skipped on the way here shows as expired.
    const { position } = cursor;
    const stragglers = this.#stragglers();
    const needed = this.#firstNeeded();
    const { first_seq: first, last_seq: last } = (await platform.events.info()).state;
    const losing = this.#floor < first;
    if (losing) this.#noteGap("events expired before they were delivered");
    this.#losing = losing;
    this.#floor = Math.max(needed, first);
    this.end = last;

    const lineage = directory.checkpoint(id)?.lineage ?? cursor.lineage;
    if (cursor.lineage && lineage !== cursor.lineage) this.#noteGap("the watch has started afresh");
    cursor.lineage = lineage;
    if (cursor.crashes && needed > cursor.crashes.until) cursor.crashes = undefined;

    const record: SinkCursor = { ...cursor, position: Math.max(position, first - 1), stragglers };
    for (const straggler of Object.values(stragglers)) straggler.next = Math.max(straggler.next, first);
    const value = JSON.stringify(record);
    if (value === this.#saved.value) return;
    const sequence = await records.swap(sinkCursorKey(this.sink, id), this.#saved.sequence, record);
    if (sequence === undefined) throw new Error("another replica has moved the sink's cursor");
    this.#saved = { value, sequence };
  }

  #stragglers(): Record<string, Straggler> {
    let errors = 0;
    return Object.fromEntries(
      [...this.tracks].map(([key, { next, failures, due, strikes, error }]) => [
        key,
        { next, failures, due, strikes, error: error && errors++ < MOST_ERRORS_STORED ? error : undefined },
      ]),
    );
  }

  #firstNeeded(): number {
    let first = this.cursor.position + 1;
    for (const { next } of this.tracks.values()) first = Math.min(first, next);
    return first;
  }

  #startOver(position: number, reason: string): void {
    const { epoch } = this.session.platform.events;
    Object.assign(this.cursor, { epoch, position, lineage: undefined, crashes: undefined });
    this.tracks.clear();
    this.#floor = position + 1;
    this.#noteGap(reason);
  }

  /** A loss that goes on from one save to the next counts once, but is announced anew. */
  #noteGap(reason: string): void {
    const { metrics, log } = this.session.telemetry;
    const count = (this.cursor.gaps?.count ?? 0) + (this.#losing ? 0 : 1);
    this.cursor.gaps = { count, last: gapEvent(this.kind, reason), announced: false };
    this.gapFound.ring();
    if (this.#losing) return;
    metrics.sinkGaps.inc({ sink: this.sink });
    log.warn({ sink: this.sink, kind: formatKind(this.kind), reason }, "a sink may have missed events");
  }
}
