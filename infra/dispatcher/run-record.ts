import { formatKey, type Key } from "../../shared/index.ts";
import { cloudEvent, ENVELOPE_BYTES, STRUCTURED, type CloudEvent } from "../events/cloud-event.ts";
import type { RunResult } from "../host/protocol.ts";
import { messageOf } from "../loops/supervise.ts";
import { pause } from "../loops/waiting.ts";
import { CLUSTER, withKey } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import type { Cause } from "./work.ts";

const RUN_FINISHED = "dev.watchbill.run.finished";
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

/** Hands a run to the audit log. It outlasts a NATS election, and never throws: history must not hold up work. */
export async function recordRun(
  { platform: { events }, telemetry }: ServiceSession,
  id: string,
  record: RunRecord,
): Promise<void> {
  const source = `/clusters/${CLUSTER}/services/${record.service}/functions/${record.function}`;
  const encode = (data: RunRecord): Buffer =>
    Buffer.from(JSON.stringify({ ...cloudEvent(RUN_FINISHED, source, id, data), subject: formatKey(record.key) }));
  const fits = (body: Buffer): boolean => body.length <= events.bus.maxPayload - ENVELOPE_BYTES;
  const without = (most: number): RunRecord => ({
    ...record,
    truncated: true,
    reads: record.reads.slice(0, most),
    writes: record.writes.slice(0, most).map((write) => ({ ...write, body: undefined })),
  });
  let body = encode(record);
  for (const most of [Infinity, KEPT_WHEN_TRUNCATED]) if (!fits(body)) body = encode(without(most));

  await (gathering ??= pause(GATHER_MS).then(() => (gathering = undefined)));
  const key = withKey(`run.${record.service}.${record.function}`, record.key);
  for (let delay = 250; ; delay *= 2) {
    try {
      return void (await events.publish(key, body, { ...STRUCTURED, "Nats-Msg-Id": id }));
    } catch (error) {
      if (delay <= LONGEST_RETRY_MS) {
        await pause(delay);
        continue;
      }
      telemetry.metrics.historyGaps.inc();
      return telemetry.log.error(
        { function: record.function, run: id, error: messageOf(error) },
        "a run went unrecorded",
      );
    }
  }
}
