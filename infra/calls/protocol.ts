import type { Change, Hook, Key, Kind, KubeObject } from "../../shared/index.ts";
import type { RecordedVerdict } from "../admission/recorded-verdict.ts";
import type { Review, Verdict } from "../admission/review.ts";
import type { RunRequest, RunResult } from "../host/protocol.ts";
import type { Versions } from "../host/scope.ts";
import type { Outgoing } from "../sinks/events.ts";
import type { Checkpoint } from "../state/checkpoint.ts";

// The types of the CloudEvents that call a function, and their data. docs/protocol.md says what each means.
export const PING = "dev.watchbill.function.ping";
export const RUN = "dev.watchbill.run.requested";
export const RECONCILE = "dev.watchbill.reconcile.requested";
export const ENQUEUE = "dev.watchbill.enqueue.requested";
export const PLAN = "dev.watchbill.plan.requested";
export const ADMISSION = "dev.watchbill.admission.requested";
export const DELIVER = "dev.watchbill.delivery.requested";

/** How far the clocks of a function and its caller may differ, with the time that a reply takes. */
export const CLOCK_MARGIN_MS = 2000;

export interface Call {
  function: string;
  version: string;
  /** In milliseconds since 1970. */
  deadline: number;
  /** What was left until the deadline when the call was sent. */
  timeoutMs: number;
}

/** Where a function reads the cache: from its caller, which holds it to what it has declared. */
export interface CacheAccess {
  url: string;
  token: string;
  /** The watches that it may read, as they stand now. */
  watches: Record<string, Checkpoint | undefined>;
}

/** A checkpoint without the parts that are the bridge's own, and grow with its load. */
export function forCall(checkpoint: Checkpoint | undefined): Checkpoint | undefined {
  return checkpoint && { ...checkpoint, resume: undefined, passed: undefined, servers: undefined };
}

export interface RunCall extends RunRequest {
  cache: CacheAccess;
  /** Objects that the run is likely to read, by id. Null: there is none. */
  objects: Record<string, KubeObject | null>;
  /** The key has written lately, so the dispatcher wants to see whether someone keeps undoing that. */
  wantsVersions: boolean;
}

export interface RunReply extends RunResult {
  /** For each write, if they were wanted, and without secret data. */
  versions: (Versions | null)[];
}

export interface EnqueueCall {
  kind: Pick<Kind, "apiVersion" | "kind">;
  watch: string;
  /** Whether the kind that the function reconciles is namespaced. */
  namespaced: boolean;
  changes: Change[];
}

export interface EnqueueReply {
  /** For each change. */
  keys: Key[][];
}

export interface PlanCall {
  cache: CacheAccess & {
    /** The secret paths that services have declared, by `familyOf`. */
    secrets: Record<string, readonly string[]>;
    /** The ids of the indexes to keep. */
    indexes: string[];
  };
}

/** A plan without its code. */
export interface PlanReply {
  hooks: readonly Hook[];
  reads: readonly Kind[];
  indexes: readonly { kind: Kind; name: string }[];
}

export interface AdmissionCall extends PlanCall {
  review: Review;
  failOpen: boolean;
}

export interface AdmissionReply {
  verdict: Verdict;
  record: RecordedVerdict;
}

export interface DeliveryCall {
  event: Outgoing;
}

/** Without `failure`, the event is delivered. */
export interface DeliveryReply {
  failure?: { error: string; final?: boolean };
}

/** A function's requests to its caller's cache, by path. */
export interface CacheRequests {
  object: { watch: string; object: string; lineage: string; floor?: number };
  checkpoint: { watch: string };
  end: { watch: string };
  index: { watch: string; name: string; value: string };
  feed: { watch: string; namespace?: string };
}
