import { CATALOGUE_KEY, type Catalogue } from "../audit/catalogue.ts";
import { AMENDED, REDACTION_KEY, type AmendedEvent, type RedactionEvent } from "../events/records.ts";
import { createController } from "../loops/waiting.ts";
import { JetStreamError, type Bus } from "../nats/bus.ts";
import { openBaseline, openHistory, openState } from "../nats/layout.ts";
import type { ReadOptions } from "../nats/readers.ts";
import type { Stream, StreamInfo } from "../nats/stream.ts";
import { HistoryError } from "./errors.ts";
import { LogRecord } from "./record.ts";

/** Records are in the order of their times, but for this much: clocks differ, and some records wait before they leave. */
export const DISORDER_MS = 60_000;
const PATIENCE_MS = 30_000;

/** Times are in milliseconds since 1970, and both ends count. */
export interface Period {
  sinceMs?: number;
  untilMs?: number;
}

export interface Streams {
  history: Stream;
  baseline: Stream;
  /** Missing while it is being rebuilt. */
  state?: Stream;
}

/** Opens the log for reading. That is cheap: open it anew for each question, since it remembers what it has read. */
export async function openLog(bus: Bus): Promise<HistoryLog> {
  const missing = JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND);
  const [history, baseline, state] = await Promise.all(
    [openHistory(bus, "read"), openBaseline(bus, "read"), openState(bus, "read")].map((one) => one.catch(missing)),
  );
  if (history && baseline) return HistoryLog.of({ history, baseline, state });
  throw new HistoryError("no-log", 'this NATS server has no audit log; "watchbill run" with the role audit writes it');
}

/** HISTORY as readers see it: a redacted record is in its old place, without the value. */
export class HistoryLog {
  #catalogue: Promise<Catalogue> | undefined;
  #standIns: Promise<Map<number, LogRecord>> | undefined;
  readonly #heads = new Map<string, Promise<LogRecord | undefined>>();

  private constructor(
    readonly streams: Streams,
    readonly info: StreamInfo,
    readonly openedAtMs: number,
  ) {}

  static async of(streams: Streams): Promise<HistoryLog> {
    const openedAtMs = Date.now();
    return new HistoryLog(streams, await streams.history.info(), openedAtMs);
  }

  /** The sequence of the oldest record that is left. */
  get first(): number {
    return Math.max(this.info.state.first_seq, 1);
  }

  get last(): number {
    return this.info.state.last_seq;
  }

  /** Whether retention has removed anything. */
  get trimmed(): boolean {
    return this.first > 1;
  }

  /** When the oldest record was stored. Of an empty log, how far back it would reach. */
  get since(): string {
    const { state, config } = this.info;
    return new Date(state.messages > 0 ? state.first_ts : this.openedAtMs - config.max_age / 1e6).toISOString();
  }

  catalogue(): Promise<Catalogue> {
    const empty = { epoch: this.streams.history.epoch, watches: {}, functions: [] };
    return (this.#catalogue ??= latestOf<Catalogue>(this.streams.baseline, CATALOGUE_KEY).then(
      (found) => found ?? empty,
    ));
  }

  async at(sequence: number): Promise<LogRecord | undefined> {
    if (sequence < this.first) return undefined;
    const message = await this.streams.history.at(sequence);
    return message ? LogRecord.stored(message) : (await this.standIns()).get(sequence);
  }

  /** A key's records, newest first, from the last at or before a time. Its cost does not depend on the log's size. */
  async *back(key: string, untilMs = Infinity): AsyncGenerator<LogRecord> {
    let record = await this.#head(key);
    if (record && record.timeMs > untilMs) record = await this.#before(await this.#firstAfter(record, untilMs));
    for (; record; record = await this.#before(record)) if (record.type !== AMENDED) yield record;
  }

  /** A key's last record at or before a time, and its first after that. */
  async around(key: string, timeMs: number): Promise<{ before?: LogRecord; after?: LogRecord }> {
    const head = await this.#head(key);
    let after = head && head.timeMs > timeMs ? await this.#firstAfter(head, timeMs) : undefined;
    let before = after ? await this.#before(after) : head;
    while (before?.type === AMENDED) before = await this.#before(before);
    if (after?.type === AMENDED) {
      // A run of stand-ins is passed from its far end, since records point only backwards.
      let later: LogRecord | undefined;
      for await (const record of this.back(key)) {
        if (record.sequence < after.sequence) break;
        later = record;
      }
      after = later;
    }
    return { before, after };
  }

  /** A key's records within a period, newest first. */
  async within(key: string, { sinceMs = -Infinity, untilMs }: Period): Promise<LogRecord[]> {
    const records: LogRecord[] = [];
    for await (const record of this.back(key, untilMs)) {
      if (record.timeMs < sinceMs) break;
      records.push(record);
    }
    return records;
  }

  /** The records under a filter, oldest first and in batches, up to where the log ended when it was opened. */
  async *scan(
    filter: string,
    signal: AbortSignal,
    options: Period & { after?: number } = {},
  ): AsyncGenerator<LogRecord[]> {
    const { history } = this.streams;
    const { sinceMs = -Infinity, untilMs = Infinity, after = 0 } = options;
    const matches = matcherOf(filter);
    const standIns = [...(await this.standIns()).values()]
      .filter(({ key, sequence }) => matches(key) && sequence > after && sequence >= this.first)
      .sort((a, b) => a.sequence - b.sequence);
    const replaced = new Set(standIns.map(({ sequence }) => sequence));
    const isBounded = options.sinceMs !== undefined || options.untilMs !== undefined;
    const wanted = (record: LogRecord): boolean =>
      record.type !== AMENDED && (!isBounded || (record.timeMs >= sinceMs && record.timeMs <= untilMs));

    const start: ReadOptions = sinceMs > DISORDER_MS && after === 0 ? { sinceMs: sinceMs - DISORDER_MS } : { after };
    for await (const batch of history.range(filter, this.last, signal, { ...start, patienceMs: PATIENCE_MS })) {
      const records: LogRecord[] = [];
      for (const delivery of batch) {
        while (standIns[0] && standIns[0].sequence <= delivery.sequence) records.push(...standIns.splice(0, 1));
        if (!replaced.has(delivery.sequence)) records.push(LogRecord.delivered(history, delivery));
      }
      yield records.filter(wanted);
      if (records.length > 0 && records.every(({ timeMs }) => timeMs > untilMs + DISORDER_MS)) return;
    }
    if (standIns.length > 0) yield standIns.filter(wanted);
  }

  /** The records that come after the log was opened, until the signal aborts. */
  async *follow(filter: string, signal: AbortSignal): AsyncGenerator<LogRecord[]> {
    const { history } = this.streams;
    for await (const batch of history.tail(filter, signal, { after: this.last, patienceMs: PATIENCE_MS })) {
      const records = batch.map((delivery) => LogRecord.delivered(history, delivery));
      if (records.length > 0) yield records.filter(({ type }) => type !== AMENDED);
    }
  }

  /** What stands in for each record that a redaction has erased, by that record's sequence. */
  standIns(): Promise<Map<number, LogRecord>> {
    return (this.#standIns ??= (async () => {
      const standIns = new Map<number, LogRecord>();
      for await (const { key, event } of this.amendments()) {
        for (const [index, { sequence, storedAtMs, trail }] of event.data.erased.entries()) {
          // An erased stand-in is needed only for its pointers.
          const body = JSON.stringify(index === 0 ? event.data.event : { type: AMENDED });
          standIns.set(sequence, new LogRecord(key, sequence, storedAtMs, body, () => trail, true));
        }
      }
      return standIns;
    })());
  }

  /** The stand-ins of each finished redaction, oldest first. */
  async *amendments(): AsyncGenerator<{ key: string; sequence: number; event: AmendedEvent }> {
    const { history } = this.streams;
    const redactions: LogRecord[] = [];
    for (let record = await this.#head(REDACTION_KEY); record;) {
      redactions.unshift(record);
      const [previous = 0] = record.pointers;
      const message = previous >= this.first ? await history.at(previous) : undefined;
      record = message && LogRecord.stored(message);
    }
    for (const redaction of redactions) {
      const { id, data } = redaction.event<RedactionEvent>();
      const { signal } = createController();
      for await (const batch of history.range(">", redaction.sequence, signal, { after: data.after })) {
        for (const record of batch.map((delivery) => LogRecord.delivered(history, delivery))) {
          const event = record.type === AMENDED ? record.event<AmendedEvent>() : undefined;
          if (event?.data.redaction === id) yield { key: record.key, sequence: record.sequence, event };
        }
      }
    }
  }

  #head(key: string): Promise<LogRecord | undefined> {
    // Wide questions ask about any number of keys, and must not keep them all.
    if (this.#heads.size > 1000) this.#heads.clear();
    const head =
      this.#heads.get(key) ?? this.streams.history.last(key).then((found) => found && LogRecord.stored(found));
    this.#heads.set(key, head);
    return head;
  }

  /** The earliest record after a time, among one that is after it and those before that. */
  async #firstAfter(record: LogRecord, timeMs: number): Promise<LogRecord> {
    for (let level = record.pointers.length - 1; level >= 0;) {
      const sequence = record.pointers[level];
      const earlier = level === 0 ? await this.#before(record) : sequence ? await this.at(sequence) : undefined;
      if (earlier && earlier.sequence < record.sequence && earlier.timeMs > timeMs) record = earlier;
      else level--;
    }
    return record;
  }

  async #before({ key, sequence, pointers: [previous] }: LogRecord): Promise<LogRecord | undefined> {
    if (!previous || previous < this.first || previous >= sequence) return undefined;
    let found = await this.at(previous);
    if (found) return found;
    // The record is lost, and its pointer with it.
    const { history } = this.streams;
    for await (const batch of history.range(key, previous, createController().signal, { patienceMs: PATIENCE_MS })) {
      for (const delivery of batch) found = LogRecord.delivered(history, delivery);
    }
    return found;
  }
}

/** The value under a key, from the leader. Unlike a direct get, that needs no right beyond those for HISTORY. */
export async function latestOf<T>(stream: Stream | undefined, key: string): Promise<T | undefined> {
  const message = await stream?.last(key).catch(JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND));
  return message && (JSON.parse(message.body) as T);
}

/** Tests keys against a NATS filter. Their tokens hold nothing that is special in a pattern. */
export function matcherOf(filter: string): (key: string) => boolean {
  const pattern = new RegExp(`^${filter.replaceAll(".", "\\.").replaceAll("*", "[^.]+").replace(">", ".+")}$`);
  return (key) => pattern.test(key);
}
