import { keyOf } from "../../shared/index.ts";
import type { RunEvent, RunRecord } from "../dispatcher/run-record.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { identityOf, runKey, wroteKey, type WroteEvent } from "../events/records.ts";
import type { WriteRecord } from "../host/protocol.ts";
import { token } from "../nats/subjects.ts";
import { DISORDER_MS, type HistoryLog, type Period } from "./log.ts";
import type { LogRecord } from "./record.ts";
import { secretsOf } from "./secrets.ts";

export interface Run extends RunRecord {
  id: string;
  sequence: number;
  /** When it ended. */
  time: string;
  /** A value was erased from its record. */
  redacted?: true;
}

/** A run mostly ends a moment after its write is seen. The wider looks are for long runs, and for a late bridge. */
const LOOKS_MS = [1000, DISORDER_MS, 24 * 3_600_000];
const MOST_PER_LOOK = 200;

export function runOf(record: LogRecord): Run {
  const { id, time, data } = record.event<RunEvent>();
  return { id, sequence: record.sequence, time, ...data, ...(record.redacted && { redacted: true }) };
}

/** The functions that have runs in the log. */
export async function knownFunctions(log: HistoryLog): Promise<{ service: string; function: string }[]> {
  return (await log.catalogue()).functions.toSorted().map((name) => {
    const [service = "", fn = ""] = name.split(".");
    return { service, function: fn };
  });
}

/** The runs that ended within a period, oldest first and in batches. What is left out of `of` may be anything. */
export async function* runsOf(
  log: HistoryLog,
  of: { service?: string; function?: string; namespace?: string },
  period: Period,
  signal: AbortSignal,
): AsyncGenerator<Run[]> {
  const filter = `run.${of.service ?? "*"}.${of.function ?? "*"}.${of.namespace ? token(of.namespace) : "*"}.*`;
  const secrets = await secretsOf(log);
  for await (const batch of log.scan(filter, signal, period)) yield batch.map((record) => secrets.run(runOf(record)));
}

/** The run whose write an event is. UID and resourceVersions must match, so it is never a guess. */
export async function authorOf(log: HistoryLog, objectId: string, event: ObjectEvent): Promise<Run | undefined> {
  const timeMs = Date.parse(event.time);
  const isStep = ({ uid, from, to }: Pick<WriteRecord, "uid" | "from" | "to">): boolean =>
    uid === event.uid &&
    (event.type === DELETED ? from === event.previousversion : to === event.resourceversion && to !== from);
  const isWrite = (write: WriteRecord): boolean =>
    identityOf(write.object) === identityOf(objectId) &&
    isStep(write) &&
    (event.type !== DELETED || write.effect === "deleted" || write.effect === "terminating");
  const hasWrite = (record: LogRecord): boolean => record.event<RunEvent>().data.writes.some(isWrite);

  async function byPointer(): Promise<LogRecord | undefined> {
    const pointer = await near(log, wroteKey(objectId), timeMs, (record) => isStep(record.event<WroteEvent>().data));
    if (!pointer) return undefined;
    const { data } = pointer.event<WroteEvent>();
    // The pointer also counts where the run's record had no room for all its writes.
    const isRun = (record: LogRecord): boolean => {
      const { id, data: run } = record.event<RunEvent>();
      return id === data.run && (!!run.truncated || hasWrite(record));
    };
    return near(log, data.runKey, pointer.timeMs, isRun);
  }
  const key = keyOf(event.data.object);
  const { functions } = await log.catalogue();
  const found = await Promise.all([
    byPointer(),
    ...functions.map((fn) => near(log, runKey(fn, key), timeMs, hasWrite)),
  ]);
  const record = found.find(Boolean);
  return record && runOf(record);
}

/** Looks among a key's records on both sides of a time, the closest first. */
async function near(
  log: HistoryLog,
  key: string,
  timeMs: number,
  matches: (record: LogRecord) => boolean,
): Promise<LogRecord | undefined> {
  const { before, after } = await log.around(key, timeMs);
  const beside = [after, before].find((record) => record && matches(record));
  if (beside || (!before && !after)) return beside;
  for (const reachMs of LOOKS_MS) {
    let left = MOST_PER_LOOK;
    for await (const record of log.back(key, timeMs + reachMs)) {
      if (matches(record)) return record;
      if (record.timeMs < timeMs - reachMs || --left === 0) break;
    }
  }
  return undefined;
}
