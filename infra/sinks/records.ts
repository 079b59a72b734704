import type { Kind } from "../../shared/index.ts";
import type { Stream } from "../nats/stream.ts";
import { digest, watchId } from "../nats/subjects.ts";
import type { GapEvent } from "./events.ts";

/** Replicas share a service's sinks in this many lots. */
export const SINK_SLOTS = 16;

/** How the delivery of one event has gone so far. */
export interface Progress {
  failures?: number;
  /** When to try again, in milliseconds since 1970. */
  due?: number;
  error?: string;
  /** Attempts that were under way when their process died. */
  strikes?: number;
}

/** An object whose events from `next` onwards have yet to be delivered. They wait in EVENTS. */
export interface Straggler extends Progress {
  next: number;
}

/** A sink's place in one kind's events. */
export interface SinkCursor {
  /** Of EVENTS. */
  epoch: string;
  /** Of the kind's watch, once it has one. */
  lineage?: string;
  /** When the subscription began, in milliseconds since 1970. */
  since: number;
  /** Every event up to this sequence is dealt with, but for those of the stragglers. */
  position: number;
  /** By the `namespace.name` of their subjects. */
  stragglers: Record<string, Straggler>;
  /** Crashes in a row that an event up to the sequence `until` may have caused. */
  crashes?: { count: number; until: number };
  gaps?: { count: number; last: GapEvent; announced: boolean };
}

export const ALL_CURSORS = "sink.*.cursor.>";

export function sinkCursorKey(sink: string, watch: string): string {
  return `sink.${sink}.cursor.${watch}`;
}

export function parseCursorKey(key: string): { sink: string; watch: string } {
  const [, sink = "", , ...watch] = key.split(".");
  return { sink, watch: watch.join(".") };
}

/** Holds the sequence of the last dead letter that a user wants tried again. */
export function redeliveryKey(sink: string): string {
  return `sink.${sink}.redeliver`;
}

export function sinksJob(service: string): string {
  return `sinks.${service}`;
}

export function slotOf(sink: string): number {
  return parseInt(digest(sink, 4), 16) % SINK_SLOTS;
}

/** Begins a subscription at the present end of EVENTS, unless it has begun already. */
export async function subscribe(
  { events, records }: { events: Stream; records: Stream },
  sink: string,
  kind: Kind,
): Promise<void> {
  const key = sinkCursorKey(sink, watchId(kind));
  if (await records.get(key)) return;
  const position = (await events.info()).state.last_seq;
  await records.swap(key, 0, { epoch: events.epoch, since: Date.now(), position, stragglers: {} } satisfies SinkCursor);
}
