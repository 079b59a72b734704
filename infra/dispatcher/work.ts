import { hash } from "node:crypto";
import { formatKey, type Key } from "../../shared/index.ts";
import type { RunResult, WriteRecord } from "../host/protocol.ts";
import type { Stream } from "../nats/stream.ts";

/** The most dispatchers that can share one service. Each shard costs a consumer. */
export const SHARDS = 16;

export interface EventCause {
  type: "event";
  /** The CloudEvent's id. */
  id: string;
  traceparent?: string;
  object: string;
  stateSequence: number;
  /** See `transitionOf`. */
  transition: string;
  /** The key's own object was created, deleted, or changed in more than status and metadata. */
  edited?: true;
}

/** Why a key runs. `sweep`: the code or settings are new, or events may have been lost. */
export type Cause =
  | EventCause
  | { type: "sweep" | "requeue" | "retry" | "takeover" }
  | { type: "tick"; time: string }
  /** `all`: someone asked for every key of the function. */
  | { type: "trigger"; all?: true };

/** A run that outlasted its shard's hand-over reports to the new holder. */
export interface LateResult {
  run: string;
  /** The sequences of the work that it has served. */
  served: number[];
  tick?: number;
  result: Pick<RunResult, "outcome" | "requeueAfter" | "error"> & { writes: WriteRecord[] };
}

export type Work = { function: string; key: Key } & ({ cause: Cause } | { late: LateResult });

/** Names one step of one object. A write and an event with the same name are the same change, and nothing more. */
export function transitionOf(uid: string | undefined, from: string | undefined, to: string | undefined): string {
  return `${uid}:${from ?? "created"}:${to ?? "deleted"}`;
}

export function keyId(functionName: string, key: Key): string {
  return `${functionName}/${formatKey(key)}`;
}

export function shardOf(functionName: string, key: Key): number {
  return parseInt(hash("sha256", keyId(functionName, key)).slice(0, 4), 16) % SHARDS;
}

/**
 * On one server, work for an event is stored once, even if the event is handled again after a crash. On a cluster it
 * may be repeated: a NATS 2.9 node that restarts forgets the ids of removed messages, so it would store what its peers
 * reject, and from then on number the work differently.
 */
export function publishWork(stream: Stream, work: Work): Promise<number> {
  const eventId = "cause" in work && work.cause.type === "event" ? work.cause.id : undefined;
  const id =
    eventId && stream.replicas === 1 && hash("sha256", `${eventId} ${keyId(work.function, work.key)}`, "base64url");
  const subject = `${shardOf(work.function, work.key)}.${work.function}`;
  return stream.publish(subject, JSON.stringify(work), id ? { "Nats-Msg-Id": id } : undefined);
}
