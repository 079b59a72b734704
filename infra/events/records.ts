import type { Key } from "../../shared/index.ts";
import type { Resource } from "../kube/resources.ts";
import { CLUSTER, withKey } from "../nats/subjects.ts";
import { cloudEvent, type CloudEvent } from "./cloud-event.ts";

export const RUN_FINISHED = "dev.watchbill.run.finished";
export const RUN_WROTE = "dev.watchbill.run.wrote";
export const LISTED = "dev.watchbill.watch.listed";
export const SYNCED = "dev.watchbill.watch.synced";
const GAP = "dev.watchbill.history.gap";
export const AMENDED = "dev.watchbill.history.amended";
export const REDACTION = "dev.watchbill.history.redacted";

export const OBJECT_KEYS = "object.";
export const LIST_KEYS = "list.";
export const GAP_KEY = "gap";
export const REDACTION_KEY = "redaction";
/** In EVENTS only. The audit log files such a message under the rest of its key, where no enqueuer sees it. */
export const AMEND_KEYS = "amend.";

/** Leads from an object to a run, under another key, that wrote it. */
export type WroteEvent = CloudEvent<
  typeof RUN_WROTE,
  { run: string; runKey: string; uid?: string; from?: string; to?: string }
>;

/** `synced` ends the first list into a cache that was begun at `since`. */
export type ListEvent =
  | CloudEvent<typeof LISTED, Resource & { origin: "list" | "relist"; secret: readonly string[] }>
  | CloudEvent<typeof SYNCED, { since: string }>;

export type GapEvent = CloudEvent<typeof GAP, { reason: string; missed?: number }>;

/** All that the chain needs to know of a record that has been erased. */
export interface Erased {
  sequence: number;
  storedAtMs: number;
  source: string;
  trail: string;
  digest: string;
  link: string;
}

/** Stands in for `erased[0]`. Any further ones are earlier stand-ins for the same record. */
export type AmendedEvent = CloudEvent<typeof AMENDED, { redaction: string; erased: Erased[]; event: unknown }>;

/** Closes a redaction, whose stand-ins lie between the sequence `after` and this record. */
export type RedactionEvent = CloudEvent<
  typeof REDACTION,
  { reason?: string; by: string; records: number; after: number }
>;

export function gapEvent(id: string, reason: string, missed?: number): GapEvent {
  return cloudEvent(GAP, `/clusters/${CLUSTER}`, id, { reason, missed });
}

/** `fn` is `<service>.<function>`. */
export function runKey(fn: string, key: Key): string {
  return withKey(`run.${fn}`, key);
}

/** An object's id without version and projection, which is equal in every watch of it. */
export function identityOf(objectId: string): string {
  const [cluster, group, , kind, , ...key] = objectId.split(".");
  return [cluster, group, kind, ...key].join(".");
}

export function wroteKey(objectId: string): string {
  return `wrote.${identityOf(objectId)}`;
}
