import { randomUUID } from "node:crypto";
import { pause } from "../loops/waiting.ts";
import { JetStreamError, type Bus } from "./bus.ts";
import { NANOS_PER_MS } from "./pull.ts";
import { Stream, type StreamInfo } from "./stream.ts";

/** The version of every subject and message layout. Each stream's description carries it. */
const FORMAT = 1;

const HOUR_MS = 3_600_000;
const MIB = 1024 * 1024;
const CHECK_EVERY_MS = 2000;

export interface Retention {
  maxAgeMs?: number;
  maxBytes?: number;
}

/** The streams that all services of a cluster share, but for HISTORY, which only the audit log opens. */
export interface Platform {
  state: Stream;
  events: Stream;
  /** The registry and the leases. */
  control: Stream;
}

export interface ServiceStreams {
  work: Stream;
  /** Timers, failures, cursors and indexes. */
  records: Stream;
}

/** Stored data that this version must not touch. */
export class FormatError extends Error {}

/** `read` never creates a stream: a missing one is a JetStreamError. */
export type OpenMode = "create" | "read";

const LATEST_ONLY = { max_msgs_per_subject: 1, allow_direct: true };

export async function openPlatform(bus: Bus, mode: OpenMode): Promise<Platform> {
  const [state, events, control] = await Promise.all([
    openState(bus, mode),
    openEvents(bus, mode),
    open(bus, mode, "KV_watchbill", "$KV.watchbill.", LATEST_ONLY),
  ]);
  return { state, events, control };
}

export async function openService(bus: Bus, mode: OpenMode, service: string): Promise<ServiceStreams> {
  // See the dispatcher's work reader for why a cluster has no work queue.
  const retention = bus.clustered ? "limits" : "workqueue";
  const [work, records] = await Promise.all([
    open(bus, mode, `WATCHBILL_WORK_${service}`, `watchbill.work.${service}.`, { retention }),
    openRecords(bus, mode, service),
  ]);
  return { work, records };
}

export function openState(bus: Bus, mode: OpenMode): Promise<Stream> {
  return open(bus, mode, "WATCHBILL_STATE", "watchbill.state.", LATEST_ONLY);
}

export function openEvents(bus: Bus, mode: OpenMode): Promise<Stream> {
  return open(
    bus,
    mode,
    "WATCHBILL_EVENTS",
    "watchbill.events.",
    limits({ maxAgeMs: 6 * HOUR_MS, maxBytes: 512 * MIB }),
  );
}

export function openRecords(bus: Bus, mode: OpenMode, service: string): Promise<Stream> {
  return open(bus, mode, `KV_watchbill-${service}`, `$KV.watchbill-${service}.`, LATEST_ONLY);
}

/** Limits that are given replace those of an existing stream; the others stay as they are. */
export async function openHistory(bus: Bus, mode: OpenMode, retention: Retention = {}): Promise<Stream> {
  const { maxAgeMs = 30 * 24 * HOUR_MS, maxBytes = 2048 * MIB } = retention;
  const settings = { ...limits({ maxAgeMs, maxBytes }), deny_purge: true, allow_direct: true };
  const history = await open(bus, mode, "WATCHBILL_HISTORY", "watchbill.history.", settings);
  if (retention.maxAgeMs !== undefined || retention.maxBytes !== undefined) {
    const { config } = await history.info();
    const kept = { maxAgeMs: config.max_age / NANOS_PER_MS, maxBytes: config.max_bytes };
    const changed = limits({
      maxAgeMs: retention.maxAgeMs ?? kept.maxAgeMs,
      maxBytes: retention.maxBytes ?? kept.maxBytes,
    });
    await bus.api(`STREAM.UPDATE.${history.name}`, { ...config, ...changed });
  }
  return history;
}

/** When it is full it refuses new letters, and drops no old one. */
export function openDeadLetters(bus: Bus, mode: OpenMode, service: string): Promise<Stream> {
  const settings = { max_bytes: 256 * MIB, discard: "new" };
  return open(bus, mode, `WATCHBILL_DEAD_${service}`, `watchbill.dead.${service}.`, settings);
}

/** What the audit log keeps beyond retention: its catalogue, and the last expired version of each object. */
export function openBaseline(bus: Bus, mode: OpenMode): Promise<Stream> {
  return open(bus, mode, "WATCHBILL_BASELINE", "watchbill.baseline.", LATEST_ONLY);
}

/** Throws once one of the streams has been deleted or replaced, since all that was learnt from it is then void. */
export async function guardStreams(streams: Stream[], signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await pause(CHECK_EVERY_MS, signal);
    for (const stream of streams) {
      if (signal.aborted) return;
      if (stream.bus.closed) throw new Error("the connection to NATS is closed");
      const intact = await stream.info().then(
        (info) => epochOf(stream.name, info) === stream.epoch,
        (error: unknown) => !(error instanceof JetStreamError && error.code === JetStreamError.STREAM_NOT_FOUND),
      );
      if (!intact) throw new Error(`the stream ${stream.name} has been deleted or replaced; rebuilding`);
    }
  }
}

function limits({ maxAgeMs, maxBytes }: Required<Retention>): object {
  const duplicateWindowMs = Math.min(maxAgeMs || Infinity, 120_000);
  return { max_age: maxAgeMs * NANOS_PER_MS, max_bytes: maxBytes, duplicate_window: duplicateWindowMs * NANOS_PER_MS };
}

async function open(bus: Bus, mode: OpenMode, name: string, prefix: string, settings: object): Promise<Stream> {
  const read = (): Promise<StreamInfo> => bus.api(`STREAM.INFO.${name}`);
  const create = (): Promise<StreamInfo | undefined> =>
    bus
      .api<StreamInfo>(`STREAM.CREATE.${name}`, {
        name,
        subjects: [`${prefix}>`],
        description: JSON.stringify({ format: FORMAT, epoch: randomUUID() }),
        storage: "file",
        num_replicas: bus.clustered ? 3 : 1,
        ...settings,
      })
      .catch(JetStreamError.tolerate(JetStreamError.STREAM_NAME_TAKEN));
  const info =
    mode === "read"
      ? await read()
      : ((await read().catch(JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND))) ??
        (await create()) ??
        (await read()));
  return new Stream(bus, name, prefix, epochOf(name, info), info.config.num_replicas);
}

function epochOf(name: string, { config }: StreamInfo): string {
  const [, format, epoch] = /^\{"format":(\d+)(?:,"epoch":"([^"]+)")?/.exec(config.description ?? "") ?? [];
  if (!format) throw new FormatError(`the NATS stream ${name} was not made by Watchbill; use another NATS account`);
  if (Number(format) !== FORMAT || !epoch) {
    throw new FormatError(`the NATS stream ${name} has format ${format}, and this version reads ${FORMAT}; upgrade`);
  }
  return epoch;
}
