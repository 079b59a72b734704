import { ENVELOPE_BYTES, STRUCTURED } from "../events/cloud-event.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS, SYNCED } from "../events/records.ts";
import { DISORDER_MS, HistoryLog } from "../history/log.ts";
import { isFromFirstList, type LogRecord } from "../history/record.ts";
import { inChunks } from "../loops/waiting.ts";
import type { Retention } from "../nats/layout.ts";
import { NANOS_PER_MS } from "../nats/pull.ts";
import type { Stream, StreamInfo } from "../nats/stream.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

export const PROGRESS_KEY = "progress";
/** A record is folded in the last tenth of its life, or once it is among the next fifth of the bytes to go. */
const AGE_MARGIN = 0.1;
/** An idle audit role looks only every few seconds. */
const LEAST_MARGIN_MS = 10_000;
const SIZE_MARGIN = 0.2;
/** NATS also counts a record's subject and headers. */
const OVERHEAD_BYTES = 400;
const LONGEST_REST_MS = 60_000;
/** A log that drops records for its size is short of the limit by one record, or by what a redaction has erased. */
const FULL_MARGIN = 0.02;
const LARGE_RECORD_BYTES = 1024 * 1024;

/** What a new cache lists has no `previous`, so the baseline that it replaces is kept with it. */
export type Baseline = ObjectEvent & { earlier?: ObjectEvent };

export interface Progress {
  /** BASELINE holds the outcome of all records up to this sequence. */
  position: number;
  /** When the next record was stored, or some time before that. */
  nextAtMs?: number;
  /** When records last expired before they were folded. Older baselines may be out of date. */
  lapsedAt?: string;
  /** Records that went although neither limit had reached them. */
  removed?: { from: number; to: number };
}

/** The oldest records, if they are gone and retention cannot have been the reason. */
export function removedEarly({ config, state }: StreamInfo, progress: Progress | undefined): Progress["removed"] {
  if (!progress) return undefined;
  const { position, nextAtMs = 0, removed } = progress;
  const to = state.first_seq - 1;
  const isYoung = config.max_age <= 0 || Date.now() - nextAtMs < config.max_age / NANOS_PER_MS - DISORDER_MS;
  const slack = config.max_bytes * FULL_MARGIN + Math.min(LARGE_RECORD_BYTES, config.max_bytes / 2);
  const hasRoom = config.max_bytes <= 0 || state.bytes < config.max_bytes - slack;
  if (to > position && isYoung && hasRoom) return { from: position + 1, to };
  return removed?.to === to ? removed : undefined;
}

/** Folds records into BASELINE shortly before retention removes them, so that a quiet object is never forgotten. */
export class BaselineKeeper {
  /** How much may be appended between two calls of `keepAhead`. */
  allowance = 0;
  #appended = 0;
  #dueAt = 0;
  #isFull = false;
  /** Stretches that have been folded and not yet removed. */
  #ahead: { from: number; bytes: number }[] = [];

  constructor(
    private readonly streams: Record<"history" | "baseline" | "state", Stream>,
    private readonly log: Telemetry["log"],
    /** Limits that are about to be set. */
    private readonly coming: Retention,
  ) {}

  /** Call it before appending this many bytes, and now and then. It mostly does nothing. */
  async keepAhead(bytes: number, signal: AbortSignal): Promise<void> {
    this.#appended += bytes;
    if (this.#appended < this.allowance && Date.now() < this.#dueAt) return;
    const history = await HistoryLog.of(this.streams);
    const { config, state } = history.info;
    const least = (...limits: (number | undefined)[]): number =>
      Math.min(...limits.map((one = 0) => (one > 0 ? one : Infinity)));
    const maxAgeMs = least(config.max_age / NANOS_PER_MS, this.coming.maxAgeMs);
    const maxBytes = least(config.max_bytes, this.coming.maxBytes);
    this.allowance = (maxBytes * SIZE_MARGIN) / 4;
    this.#appended = bytes;
    this.#dueAt = Date.now() + Math.min((maxAgeMs * AGE_MARGIN) / 4, LONGEST_REST_MS);

    const isFull = state.bytes > maxBytes * (1 - SIZE_MARGIN);
    if (isFull && !this.#isFull) {
      const fields = { maxBytes, oldest: history.since };
      this.log.warn(fields, "the audit log is nearly full, and will drop its oldest records; see --history-max-bytes");
    }
    this.#isFull = isFull;
    this.#ahead = this.#ahead.filter(({ from }) => from >= state.first_seq);
    const safeBytes = this.#ahead.reduce((sum, stretch) => sum + stretch.bytes, maxBytes - state.bytes);
    const wanted = maxBytes === Infinity ? 0 : maxBytes * SIZE_MARGIN + bytes - safeBytes;
    const dueAfterMs = Math.min(maxAgeMs * (1 - AGE_MARGIN), maxAgeMs - LEAST_MARGIN_MS);
    await this.#fold(history, Date.now() - dueAfterMs, wanted, signal);
  }

  /** Folds what was stored before a time, and at least so many bytes. */
  async #fold(history: HistoryLog, beforeMs: number, bytes: number, signal: AbortSignal): Promise<void> {
    const { baseline } = this.streams;
    const stored = (await baseline.get<Progress>(PROGRESS_KEY))?.value;
    const progress: Progress = { position: 0, ...stored };
    if (progress.position < history.first - 1) {
      Object.assign(progress, { removed: removedEarly(history.info, stored), lapsedAt: new Date().toISOString() });
      progress.position = history.first - 1;
    }
    const isDue = (record: LogRecord): boolean => bytes > 0 || record.storedAtMs < beforeMs;
    let next = await history.at(progress.position + 1);
    if (!next || isDue(next)) {
      for await (const batch of history.scan(">", signal, { after: progress.position })) {
        const stretch = { from: progress.position + 1, bytes: 0 };
        const latest = new Map<string, [replaced: LogRecord | undefined, latest: LogRecord]>();
        next = batch.find((record) => {
          if (!isDue(record)) return true;
          bytes -= record.body.length + OVERHEAD_BYTES;
          stretch.bytes += record.body.length + OVERHEAD_BYTES;
          progress.position = record.sequence;
          if (record.key.startsWith(OBJECT_KEYS) || record.type === SYNCED) {
            latest.set(record.key, [isFromFirstList(record) ? latest.get(record.key)?.[1] : undefined, record]);
          }
          return false;
        });
        await inChunks([...latest.values()], async ([replaced, record]) => {
          if (replaced) await this.#keep(replaced);
          await this.#keep(record);
        });
        if (stretch.bytes > 0) this.#ahead.push(stretch);
        if (next) break;
      }
    }
    progress.nextAtMs = next?.storedAtMs ?? history.openedAtMs;
    if (JSON.stringify(progress) !== JSON.stringify(stored)) await baseline.put(PROGRESS_KEY, progress);
  }

  async #keep(record: LogRecord): Promise<void> {
    const { baseline } = this.streams;
    if (record.type === DELETED) {
      const kept = await baseline.get(record.key);
      if (kept) await baseline.remove(kept.sequence);
      return;
    }
    const event = record.event<ObjectEvent>();
    const kept: Baseline = { ...event, data: { ...event.data, previous: undefined } };
    const replaced = event.origin === "list" ? (await baseline.get<Baseline>(record.key))?.value : undefined;
    const earlier = replaced?.id === event.id ? replaced.earlier : replaced && { ...replaced, earlier: undefined };
    let body = JSON.stringify({ ...kept, earlier });
    if (earlier && Buffer.byteLength(body) > baseline.bus.maxPayload - ENVELOPE_BYTES) body = JSON.stringify(kept);
    await baseline.publish(record.key, body, STRUCTURED);
  }
}
