import { randomUUID } from "node:crypto";
import { historyHead } from "../audit/appender.ts";
import { chainPartsOf } from "../audit/chain.ts";
import { cloudEvent, ENVELOPE_BYTES, STRUCTURED } from "../events/cloud-event.ts";
import { AMEND_KEYS, AMENDED, REDACTION, REDACTION_KEY, type AmendedEvent, type Erased } from "../events/records.ts";
import { HistoryError } from "../history/errors.ts";
import { isWatched, knownKinds } from "../history/kinds.ts";
import { openLog, type HistoryLog } from "../history/log.ts";
import { LogRecord } from "../history/record.ts";
import { inChunks, pause } from "../loops/waiting.ts";
import { JetStreamError, type Bus } from "../nats/bus.ts";
import { openEvents } from "../nats/layout.ts";
import { expecting, type Message, type Stream } from "../nats/stream.ts";
import { CLUSTER } from "../nats/subjects.ts";
import { REDACTED } from "../secrets/redact.ts";
import { deadLettersHolding, scrubDeadLetters } from "./dead-letters.ts";
import { Eraser } from "./eraser.ts";
import { findExposure, holding, holdsAny, serviceRecords, type Exposure } from "./exposure.ts";

const SOURCE = `/clusters/${CLUSTER}`;
/** How long the audit log may make no progress, which covers a change of its holder. */
const STALL_MS = 8000;
const REBUILD_MS = 30_000;
const LONGEST_REASON = 500;

export interface RedactOptions {
  by: string;
  reason?: string;
  dryRun?: boolean;
  onProgress?: (share: number) => void;
}

export interface Redaction {
  dryRun: boolean;
  /** How many records of the log held the value, in all and by what they are about. */
  records: number;
  subjects: { subject: string; records: number }[];
  /** Objects that still hold it. Only a dry run gets this far with any. */
  live: Exposure["live"];
  /** Objects that held it when they were last seen, and whose kind is not watched now. */
  unchecked: string[];
  /** Streams that are deleted, and that rebuild by themselves. */
  rebuilt: string[];
  /** The rebuilding is not over yet. */
  pending?: boolean;
}

/**
 * Erases a value from all that NATS holds. The value never leaves this process. Each record that held it gets a
 * stand-in, which the audit role adds to the chain before the record is erased. HISTORY is erased last, so whatever a
 * crash interrupts is found, and finished, by the next call.
 */
export async function redact(bus: Bus, value: string, options: RedactOptions, signal: AbortSignal): Promise<Redaction> {
  const { by, reason, dryRun = false, onProgress } = options;
  const eraser = new Eraser(value);
  if (eraser.isIn(JSON.stringify([by, reason]))) {
    throw new HistoryError("bad-input", "the reason and your user name are recorded, and must not hold the value");
  }
  if (reason && reason.length > LONGEST_REASON) {
    throw new HistoryError("bad-input", `the reason must have at most ${LONGEST_REASON} characters`);
  }
  const { history } = (await openLog(bus)).streams;
  const events = await openEvents(bus, "read");
  if (!dryRun) await untilCopied(history, events, (await events.info()).state.last_seq, signal);
  const log = await openLog(bus);
  const { state } = log.streams;
  const found = await findExposure(log, eraser, signal, (at) =>
    onProgress?.((at - log.first) / (log.last - log.first + 1)),
  );
  const inEvents: number[] = [];
  for await (const { sequence } of holding(events.range(">", (await events.info()).state.last_seq, signal), eraser))
    inEvents.push(sequence);

  const dead = await deadLettersHolding(bus, eraser, signal);
  const isStored = [found.history, found.state, found.baseline, inEvents, dead].some(({ length }) => length > 0);
  const services = await Promise.all([...found.services].map((service) => serviceRecords(log, service)));
  const caches = [isStored ? state : undefined, ...services].flatMap((stream) => stream ?? []);
  const result = {
    dryRun,
    records: found.history.length,
    subjects: [...found.subjects]
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([subject, records]) => ({ subject, records })),
    live: found.live,
    unchecked: [...found.unchecked],
    rebuilt: caches.map(({ name }) => name),
  };
  if (dryRun || (!isStored && caches.length === 0)) return result;
  if (found.live.length > 0) throw stillLive(found.live);
  if (!state) throw new Error("the cache is missing, so live objects cannot be checked; try again when it is rebuilt");

  const watches = (await knownKinds(log)).flatMap(({ watch, watched }) => (watched ? watch : []));
  const id = randomUUID();
  const after = (await history.info()).state.last_seq;
  await inChunks(found.history, (sequence) => announceStandIn(history, events, sequence, id, eraser), 32);
  const closing = cloudEvent(REDACTION, SOURCE, id, { reason, by, records: found.history.length, after });
  await untilCopied(history, events, await events.publish(REDACTION_KEY, JSON.stringify(closing), STRUCTURED), signal);
  const isComplete = await hasStandIns(await openLog(bus), id, found.history);
  if (!isComplete)
    throw new Error("the audit log has missed part of the redaction; nothing is erased yet, so run it again");

  // NATS leaves the bytes of an overwritten message in its files, where no call can reach them. Rebuilding also
  // reruns every key, so no wake-up is lost with the events that go next.
  for (const cache of caches) {
    for await (const { sequence } of holding(cache.scan(">", signal), eraser)) await cache.erase(sequence);
    await bus.api(`STREAM.DELETE.${cache.name}`);
  }
  for (const sequence of inEvents) await events.erase(sequence);
  for (const letters of dead) await scrubDeadLetters(letters, eraser, (letter) => fitted(letter, bus), signal);
  await scrubBaseline(log.streams.baseline, eraser, signal);
  for (const sequence of found.history) await history.erase(sequence);

  // The new lists show what the cluster holds now.
  const isRebuilt = await untilRebuilt(bus, watches, signal);
  if (isRebuilt) await untilCopied(history, events, (await events.info()).state.last_seq, signal).catch(() => {});
  const later = history.range(">", (await history.info()).state.last_seq, signal, { after: log.last });
  if (await holdsAny(later, eraser)) {
    throw new Error(
      "the value was erased, but has been recorded again meanwhile; remove its source and run this again",
    );
  }
  return { ...result, pending: !isRebuilt };
}

async function untilRebuilt(bus: Bus, watches: string[], signal: AbortSignal): Promise<boolean> {
  for (const started = Date.now(); Date.now() - started < REBUILD_MS && !signal.aborted; await pause(100, signal)) {
    // A cluster does not answer for a stream that it is still setting up.
    const synced = await openLog(bus)
      .then((log) => Promise.all(watches.map((watch) => isWatched(log, watch))))
      .catch(() => [false]);
    if (synced.every(Boolean)) return true;
  }
  return false;
}

function stillLive(live: Exposure["live"]): HistoryError {
  const places = live.slice(0, 10).map(({ object, fields }) => `${object} (${fields.join(", ")})`);
  const more = live.length > places.length ? ` and ${live.length - places.length} more` : "";
  const advice = "Remove it from the cluster first, or it would be recorded again. Nothing was erased";
  return new HistoryError("bad-input", `the value is still in ${places.join(", ")}${more}. ${advice}`);
}

/** Waits until the audit role has copied EVENTS up to a sequence. */
async function untilCopied(history: Stream, events: Stream, sequence: number, signal: AbortSignal): Promise<void> {
  for (let seen = -1, movedAt = 0; ; await pause(50, signal)) {
    signal.throwIfAborted();
    const head = await historyHead(history);
    const position = head.epoch === events.epoch ? head.position : 0;
    // An empty log has nothing to say how far it has got, until the next event.
    if (position >= sequence || (!head.last && head.sequence > 0 && seen >= 0)) return;
    if (position !== seen) [seen, movedAt] = [position, Date.now()];
    if (Date.now() - movedAt > STALL_MS) {
      throw new Error(
        'the audit role must record a redaction, and is not at work; see "watchbill status". Nothing was erased',
      );
    }
  }
}

async function announceStandIn(
  history: Stream,
  events: Stream,
  sequence: number,
  id: string,
  eraser: Eraser,
): Promise<void> {
  const message = await history.at(sequence);
  if (!message) return;
  const record = LogRecord.stored(message);
  const earlier = record.type === AMENDED ? record.event<AmendedEvent>().data : { erased: [], event: record.event() };
  const data = { redaction: id, erased: [...earlier.erased, erasedOf(message)], event: eraser.scrub(earlier.event) };
  const standIn: AmendedEvent = cloudEvent(AMENDED, SOURCE, `${id}.${sequence}`, data);
  await events.publish(AMEND_KEYS + message.key, fitted(standIn, history.bus), STRUCTURED);
}

function erasedOf(message: Message): Erased {
  const { sequence, storedAtMs, body } = message;
  return { sequence, storedAtMs, ...chainPartsOf(message, body) };
}

/** The mark may be longer than the value. If that overfills a message, the texts that hold it go altogether. */
function fitted(event: unknown, { maxPayload }: Bus): string {
  const whole = JSON.stringify(event);
  if (Buffer.byteLength(whole) <= maxPayload - ENVELOPE_BYTES / 4) return whole;
  return JSON.stringify(event, (_, item: unknown) =>
    typeof item === "string" && item.includes(REDACTED) ? REDACTED : item,
  );
}

async function hasStandIns(log: HistoryLog, id: string, sequences: number[]): Promise<boolean> {
  const lacking = new Set(sequences.filter((sequence) => sequence >= log.first));
  for await (const { event } of log.amendments()) {
    if (event.data.redaction === id) for (const { sequence } of event.data.erased) lacking.delete(sequence);
  }
  return lacking.size === 0;
}

async function scrubBaseline(baseline: Stream, eraser: Eraser, signal: AbortSignal): Promise<void> {
  for await (const delivery of holding(baseline.scan(">", signal), eraser)) {
    const body = fitted(eraser.scrub(delivery.json()), baseline.bus);
    await baseline.erase(delivery.sequence);
    // If this fails, the audit role has just stored a newer version.
    await baseline
      .publish(baseline.keyOf(delivery), body, { ...STRUCTURED, ...expecting(0) })
      .catch(JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE));
  }
}
