import type { Change, KubeObject } from "../../shared/index.ts";
import { isNestedTooDeep } from "../../shared/untrusted.ts";
import { CLUSTER } from "../nats/subjects.ts";
import { REDACTED } from "../secrets/redact.ts";
import { ENVELOPE_BYTES, type CloudEvent } from "./cloud-event.ts";

const ABRIDGED = "watchbill.dev/abridged";
const LONGEST_NAME = 512;

export const CREATED = "dev.watchbill.object.created";
export const UPDATED = "dev.watchbill.object.updated";
export const DELETED = "dev.watchbill.object.deleted";

/** `list` is a kind's first list. `relist` is a difference found after a gap, and may fold several changes. */
export type Origin = "watch" | "list" | "relist";

/** A change to an object. STATE holds the latest for each object, and EVENTS all of them for a while. */
export interface ObjectEvent extends CloudEvent<
  typeof CREATED | typeof UPDATED | typeof DELETED,
  { object: KubeObject; previous?: KubeObject }
> {
  cluster: string;
  apiversion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
  resourceversion: string;
  /** The resourceVersion that this change replaced. */
  previousversion?: string;
  origin: Origin;
  /** Where STATE holds this change. Only the copy in EVENTS has it. */
  statesequence?: string;
}

/** An object as JSON text, so that it is serialised once however many events it appears in. */
export interface Version {
  uid: string;
  resourceVersion: string;
  json: string;
}

export function versionOf(object: KubeObject): Version {
  const { uid, resourceVersion } = object.metadata;
  return { uid, resourceVersion, json: JSON.stringify(object) };
}

/** Serialises an event. If it would not fit, the previous version and then the object shrink to their metadata. */
export function encodeObjectEvent(
  change: Pick<ObjectEvent, "id" | "type" | "origin" | "traceparent"> & {
    object: KubeObject;
    current: Version;
    previous?: Version;
    cluster?: string;
  },
  maxPayload: number,
): string {
  const { id, type, origin, traceparent, object, current, previous, cluster = CLUSTER } = change;
  const { namespace, uid, resourceVersion } = object.metadata;
  // RBAC names have no limit, but attributes must fit the envelope and hold no control characters.
  const name = object.metadata.name.slice(0, LONGEST_NAME).replace(/[\p{Cc}\p{Cs}]/gu, "\uFFFD");
  const attributes: Omit<ObjectEvent, "data"> = {
    specversion: "1.0",
    id,
    source: `/clusters/${cluster}/${object.apiVersion}/${object.kind}`,
    type,
    time: new Date().toISOString(),
    subject: namespace ? `${namespace}/${name}` : name,
    cluster,
    apiversion: object.apiVersion,
    kind: object.kind,
    namespace,
    name,
    uid,
    resourceversion: resourceVersion,
    previousversion: previous?.resourceVersion,
    origin,
    traceparent,
  };
  const room = maxPayload - ENVELOPE_BYTES;
  let now = current.json;
  let before = type === UPDATED ? previous?.json : undefined;
  const overflows = (): boolean => Buffer.byteLength(now) + Buffer.byteLength(before ?? "") > room;
  if (overflows()) {
    if (Buffer.byteLength(now) > room) now = abridge(now, room / 2);
    if (before && overflows()) before = abridge(before, room / 2);
    if (overflows()) now = abridge(now, room / 2);
  }
  const data = before ? `{"object":${now},"previous":${before}}` : `{"object":${now}}`;
  return `${JSON.stringify(attributes).slice(0, -1)},"data":${data}}`;
}

/** An event as STATE holds it. It may carry the one before, which may not have reached EVENTS. */
export type StoredEvent = ObjectEvent & { data: { earlier?: ObjectEvent } };

export function withEarlier(encoded: string, earlier: string): string {
  return `${encoded.slice(0, -2)},"earlier":${earlier}}}`;
}

export function withStateSequence(encoded: string, sequence: number): string {
  return `{"statesequence":"${sequence}",${encoded.slice(1)}`;
}

/** Whether only the object's metadata is here, so that the rest must be read from the API server. */
export function isAbridged(object: KubeObject | undefined): boolean {
  return object?.metadata.annotations?.[ABRIDGED] === REDACTED;
}

export function toChange({ type, data: { object, previous } }: ObjectEvent): Change {
  return previous ? { type: "updated", object, previous } : { type: type === DELETED ? "deleted" : "created", object };
}

/** An object that is too deep to serialise would stop its kind's watch, so it is treated as one that is too large. */
export function abridgedIfTooDeep(object: KubeObject): KubeObject {
  return isNestedTooDeep(object) ? abridged(object, object.metadata) : object;
}

function abridged({ apiVersion, kind }: KubeObject, kept: KubeObject["metadata"]): KubeObject {
  const metadata = { ...kept, annotations: { ...kept.annotations, [ABRIDGED]: REDACTED } };
  delete metadata.managedFields;
  return { apiVersion, kind, metadata };
}

function abridge(json: string, room: number): string {
  const object = JSON.parse(json) as KubeObject;
  const { metadata } = object;
  const { namespace, name, uid, resourceVersion } = metadata;
  const identity = { namespace, name, uid, resourceVersion } as KubeObject["metadata"];
  // Owners and labels say whom to wake, so they outlast the annotations.
  for (const kept of [metadata, { ...metadata, annotations: undefined }, identity]) {
    const text = JSON.stringify(abridged(object, kept));
    if (Buffer.byteLength(text) <= room) return text;
  }
  return JSON.stringify(abridged(object, { ...identity, name: name.slice(0, LONGEST_NAME) }));
}
