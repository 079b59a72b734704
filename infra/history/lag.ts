import { CREATED, DELETED, type ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import type { GapEntry } from "./entries.ts";
import { latestOf, type HistoryLog } from "./log.ts";
import { isoTime } from "./time.ts";

/** A change takes up to this long to reach a log that is keeping up. */
const USUAL_LAG_MS = 1000;
const OBJECTS_SAMPLED = 20;

/** Whether an event is the step right after another. */
export function follows(event: ObjectEvent, before: ObjectEvent): boolean {
  if (before.type === DELETED) return event.type === CREATED;
  const replaced = event.type === CREATED ? event.resourceversion : event.previousversion;
  return before.uid === event.uid && before.resourceversion === replaced;
}

/** A notice, if the cache shows that the log lacks changes to an object that may lie before a time. */
export async function lagOf(log: HistoryLog, objectId: string, untilMs = Infinity): Promise<GapEntry | undefined> {
  const cached = await latestOf<ObjectEvent>(log.streams.state, objectId);
  if (!cached) return undefined;
  const latest = (await log.around(OBJECT_KEYS + objectId, Infinity)).before?.event<ObjectEvent>();
  const cachedMs = Date.parse(cached.time);
  const latestMs = Date.parse(latest?.time ?? log.since);
  if (cachedMs <= latestMs || untilMs <= latestMs) return undefined;
  const isFresh = (timeMs: number): boolean => timeMs > log.openedAtMs - USUAL_LAG_MS;
  const isNext = latest ? follows(cached, latest) : cached.type === CREATED;
  if (isFresh(latestMs) || (isNext && (isFresh(cachedMs) || cachedMs > untilMs))) return undefined;
  const message = `the audit log is behind, and lacks a change of ${cached.time}; see "watchbill status"`;
  return { type: "gap", time: isoTime(Math.min(cachedMs, untilMs)), reason: "behind", message };
}

/** The same for all objects under a filter, judged by the first to have changed since the log's last record. */
export async function lagUnder(
  log: HistoryLog,
  filter: string,
  untilMs: number | undefined,
  signal: AbortSignal,
): Promise<GapEntry | undefined> {
  const { state } = log.streams;
  const sinceMs = (await log.at(log.last))?.timeMs ?? Date.parse(log.since);
  if (!state) return undefined;
  for await (const batch of state.range(filter, (await state.info()).state.last_seq, signal, {
    sinceMs,
    headersOnly: true,
  })) {
    const sample = batch.slice(0, OBJECTS_SAMPLED);
    return (await Promise.all(sample.map((one) => lagOf(log, state.keyOf(one), untilMs)))).find(Boolean);
  }
  return undefined;
}
