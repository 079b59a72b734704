import { formatKey, type KubeObject } from "../../shared/index.ts";
import type { RunEvent } from "../dispatcher/run-record.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { AMENDED, OBJECT_KEYS, RUN_FINISHED, type AmendedEvent } from "../events/records.ts";
import { knownKinds } from "../history/kinds.ts";
import type { HistoryLog } from "../history/log.ts";
import { LogRecord } from "../history/record.ts";
import { knownFunctions } from "../history/runs.ts";
import { JetStreamError, textOf } from "../nats/bus.ts";
import { openRecords } from "../nats/layout.ts";
import type { Delivery } from "../nats/pull.ts";
import type { Stream } from "../nats/stream.ts";
import { watchOf } from "../nats/subjects.ts";
import type { Eraser } from "./eraser.ts";

/** Where a value is stored. */
export interface Exposure {
  /** Objects that hold it now, and in which fields. */
  live: { object: string; fields: string[] }[];
  /** Objects that may: their kind is not watched now. */
  unchecked: Set<string>;
  /** Sequences, by stream. */
  history: number[];
  state: number[];
  baseline: number[];
  /** How many records of HISTORY are about each object or function. */
  subjects: Map<string, number>;
  /** Services whose timers and failures may hold it, in an error's text. */
  services: Set<string>;
}

/** The messages that hold the value. */
export async function* holding(
  batches: AsyncIterable<Delivery[]> | undefined,
  eraser: Eraser,
  onProgress?: (sequence: number) => void,
): AsyncGenerator<Delivery> {
  for await (const batch of batches ?? []) {
    yield* batch.filter(({ data }) => eraser.isInRecord(textOf(data)));
    onProgress?.(batch.at(-1)?.sequence ?? 0);
  }
}

export async function holdsAny(batches: AsyncIterable<Delivery[]> | undefined, eraser: Eraser): Promise<boolean> {
  const found = holding(batches, eraser);
  const { done } = await found.next();
  await found.return(undefined);
  return !done;
}

/** Changes nothing. Throws if the value is somewhere that it cannot be erased from. */
export async function findExposure(
  log: HistoryLog,
  eraser: Eraser,
  signal: AbortSignal,
  onProgress?: (sequence: number) => void,
): Promise<Exposure> {
  const { history, baseline, state } = log.streams;
  const found: Exposure = {
    live: [],
    unchecked: new Set(),
    history: [],
    state: [],
    baseline: [],
    subjects: new Map(),
    services: new Set(),
  };
  const watched = new Set((await knownKinds(log)).flatMap((kind) => (kind.watched ? kind.watch : [])));
  const label = ({ kind, metadata }: KubeObject): string => `${kind} ${formatKey(metadata)}`;

  async function noteUnwatched(key: string, { data }: ObjectEvent): Promise<void> {
    if (!key.startsWith(OBJECT_KEYS) || watched.has(watchOf(key.slice(OBJECT_KEYS.length)))) return;
    const latest = (await log.around(key, Infinity)).before?.event<ObjectEvent>();
    const mayHold =
      !latest || (latest.type !== DELETED && eraser.isInRecord(JSON.stringify({ object: latest.data.object })));
    if (mayHold) found.unchecked.add(label(data.object));
  }

  for await (const delivery of holding(state?.scan(">", signal), eraser)) {
    const event = delivery.json<Partial<ObjectEvent>>();
    eraser.scrub(event);
    found.state.push(delivery.sequence);
    const object = event.type === DELETED ? undefined : event.data?.object;
    if (object && eraser.isInRecord(JSON.stringify({ object }))) {
      found.live.push({ object: label(object), fields: eraser.placesIn(object) });
    }
  }
  for await (const delivery of holding(baseline.scan(">", signal), eraser)) {
    await noteUnwatched(baseline.keyOf(delivery), eraser.scrub(delivery.json<ObjectEvent>()));
    found.baseline.push(delivery.sequence);
  }
  for await (const delivery of holding(history.range(">", log.last, signal), eraser, onProgress)) {
    const record = LogRecord.delivered(history, delivery);
    eraser.scrub(record.event());
    found.history.push(record.sequence);
    const event = (record.type === AMENDED ? record.event<AmendedEvent>().data.event : record.event()) as ObjectEvent;
    const run = (event.type as string) === RUN_FINISHED ? (event as unknown as RunEvent).data : undefined;
    if (run && eraser.isIn(JSON.stringify([run.error, run.reads]))) found.services.add(run.service);
    await noteUnwatched(record.key, event);
    const other = run ? `runs of ${run.service}/${run.function}` : "admission verdicts";
    const subject = record.key.startsWith(OBJECT_KEYS) ? label(event.data.object) : other;
    found.subjects.set(subject, (found.subjects.get(subject) ?? 0) + 1);
  }
  for (const service of new Set((await knownFunctions(log)).map((fn) => fn.service))) {
    const records = await serviceRecords(log, service);
    if (await holdsAny(records?.scan(">", signal), eraser)) found.services.add(service);
  }
  return found;
}

export function serviceRecords(log: HistoryLog, service: string): Promise<Stream | undefined> {
  const missing = JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND);
  return openRecords(log.streams.history.bus, "read", service).catch(missing);
}
