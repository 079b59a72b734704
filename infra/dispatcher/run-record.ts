import { randomUUID } from "node:crypto";
import { formatKey, messageOf, type Key } from "../../shared/index.ts";
import { cloudEvent, ENVELOPE_BYTES, STRUCTURED, type CloudEvent } from "../events/cloud-event.ts";
import { GAP_KEY, gapEvent, RUN_FINISHED, RUN_WROTE, runKey, wroteKey, type WroteEvent } from "../events/records.ts";
import { hasEffect, type RunResult } from "../host/protocol.ts";
import { inChunks, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import type { Cause } from "./work.ts";

const LONGEST_RETRY_MS = 8000;
const GATHER_MS = 25;
const KEPT_WHEN_TRUNCATED = 100;

export interface RunRecord extends RunResult {
  service: string;
  function: string;
  /** Of the function's code and settings. */
  version: string;
  key: Key;
  replica: string;
  startedAt: string;
  durationMs: number;
  causes: Cause[];
  /** Bodies, and perhaps reads and writes, were left out to fit a message. */
  truncated?: true;
}

export type RunEvent = CloudEvent<typeof RUN_FINISHED, RunRecord>;

/** Records that come close together leave together, in one system call. */
let gathering: Promise<undefined> | undefined;
/** How many runs were given up on, by service. */
const unrecorded = new Map<string, number>();

/** Hands a run to the audit log. It outlasts a NATS election, and never throws: history must not hold up work. */
export async function recordRun(
  { platform: { events }, telemetry }: ServiceSession,
  id: string,
  record: RunRecord,
): Promise<void> {
  const source = `/clusters/${CLUSTER}/services/${record.service}/functions/${record.function}`;
  const subject = formatKey(record.key);
  const encode = (data: RunRecord): Buffer =>
    Buffer.from(JSON.stringify(Object.assign(cloudEvent(RUN_FINISHED, source, id, data), { subject })));
  const fits = (body: Buffer): boolean => body.length <= events.bus.maxPayload - ENVELOPE_BYTES;
  const without = (most: number): RunRecord => ({
    ...record,
    truncated: true,
    reads: record.reads.slice(0, most),
    writes: record.writes.slice(0, most).map((write) => ({ ...write, body: undefined })),
  });
  let body = encode(record);
  for (const most of [Infinity, KEPT_WHEN_TRUNCATED]) if (!fits(body)) body = encode(without(most));

  const key = runKey(`${record.service}.${record.function}`, record.key);
  const messages = [{ key, id, body }];
  // A run is found under its own key, so only what it wrote under other names needs a pointer.
  for (const [at, { object, key: written, effect, uid, from, to }] of record.writes.entries()) {
    if (!hasEffect({ effect }) || formatKey(written) === formatKey(record.key)) continue;
    const pointer: WroteEvent = cloudEvent(RUN_WROTE, source, `${id}.${at}`, { run: id, runKey: key, uid, from, to });
    messages.push({ key: wroteKey(object), id: pointer.id, body: Buffer.from(JSON.stringify(pointer)) });
  }

  await (gathering ??= pause(GATHER_MS).then(() => (gathering = undefined)));
  for (let delay = 250; ; delay *= 2) {
    try {
      await inChunks(messages, (one) => events.publish(one.key, one.body, { "Nats-Msg-Id": one.id, ...STRUCTURED }));
      return await markUnrecorded(events, record.service);
    } catch (error) {
      if (delay <= LONGEST_RETRY_MS) {
        await pause(delay);
        continue;
      }
      unrecorded.set(record.service, (unrecorded.get(record.service) ?? 0) + 1);
      telemetry.metrics.historyGaps.inc();
      return telemetry.log.error(
        { function: record.function, run: id, error: messageOf(error) },
        "a run went unrecorded",
      );
    }
  }
}

/** Once NATS takes records again, the log itself says that some are missing. */
async function markUnrecorded(events: Stream, service: string): Promise<void> {
  const missed = unrecorded.get(service);
  if (!missed) return;
  unrecorded.delete(service);
  const gap = gapEvent(randomUUID(), `runs of ${service} could not be stored in time`, missed);
  await events
    .publish(GAP_KEY, JSON.stringify(gap), STRUCTURED)
    .catch(() => unrecorded.set(service, (unrecorded.get(service) ?? 0) + missed));
}
