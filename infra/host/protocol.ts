import type { Key } from "../../shared/index.ts";

/** What the dispatcher asks of a function. Plain JSON, as is the result, so that either can cross a network. */
export interface RunRequest {
  id: string;
  function: string;
  key: Key;
  /** No write starts after this time, in milliseconds since 1970. */
  deadline: number;
  /** The least STATE sequence that reads must reach, by object id and by watch id. */
  floors: Record<string, number>;
  /** Objects that this key has written, which the cache may not show yet. */
  unconfirmed: { object: string; key: Key }[];
  /** The key's last writes are unknown, because the replica that made them died. */
  live: boolean;
  /** The scheduled time that the run is for, in milliseconds since 1970. */
  tick?: number;
}

/**
 * `gone`: there was no object to reconcile. Only over HTTP: `postponed`, the function could not take the call and
 * nothing ran; `lost`, no reply came, and the run may go on until its deadline.
 */
export type Outcome = "done" | "gone" | "conflict" | "error" | "terminal" | "timeout" | "postponed" | "lost";

export interface RunResult {
  outcome: Outcome;
  requeueAfter?: number;
  error?: string;
  reads: ReadRecord[];
  writes: WriteRecord[];
  apiCalls: number;
}

export type ReadRecord = { live?: true } & (
  | { object: string; uid?: string; resourceVersion?: string }
  | { list: string; namespace?: string; selector?: string; stateSequence?: number }
  | { index: string; value: string }
);

export interface WriteRecord {
  verb: "create" | "apply" | "patch" | "status" | "delete";
  object: string;
  key: Key;
  uid?: string;
  /** The resourceVersion that was the write's precondition. */
  from?: string;
  /** The resourceVersion that it made. */
  to?: string;
  /** `unknown`: no answer came. `terminating`: it began or continued a deletion. */
  effect: "changed" | "deleted" | "terminating" | "none" | "refused" | "unknown";
  /** Why the API server refused it. */
  refusal?: { code: number; reason: string; message: string };
  /** What was sent. Left out if the run handled secret data. */
  body?: unknown;
}

/** Whether a write has changed something, or may have. */
export function hasEffect({ effect }: Pick<WriteRecord, "effect">): boolean {
  return effect !== "none" && effect !== "refused";
}
