import { keyOf, type Key, type KubeObject } from "../../shared/index.ts";
import { CREATED, DELETED, isAbridged, type ObjectEvent, type Origin } from "../events/object-event.ts";
import { OBJECT_KEYS, REDACTION, type GapEvent, type RedactionEvent } from "../events/records.ts";
import { contentOf, differences, type FieldChange } from "./differences.ts";
import type { HistoryLog } from "./log.ts";
import { managersOf } from "./managers.ts";
import type { LogRecord } from "./record.ts";
import { authorOf } from "./runs.ts";
import { secretsOf } from "./secrets.ts";
import { operationOf, userOf, wasJudged } from "./users.ts";

/** Only what the records prove. All of it may be missing. */
export interface Writer {
  /** Field managers. A function's is `watchbill/<service>/<function>`, and for a patch or status has a further part. */
  managers: string[];
  /** From an admission verdict on this very change. */
  user?: string;
  /** The function that deleted the object, which leaves no field manager: `<service>/<function>`. */
  function?: string;
}

export interface VersionEntry {
  /** `listed`: it was there when its kind was first listed, and was made at some earlier time. */
  type: "created" | "listed" | "updated" | "deleted";
  /** The event's id. */
  id: string;
  /** Its place in HISTORY; missing if it is known only from the cache or the baseline. */
  sequence?: number;
  /** When the bridge saw it. */
  time: string;
  objectId: string;
  apiVersion: string;
  kind: string;
  key: Key;
  uid: string;
  resourceVersion: string;
  /** Unless it is `watch`, this may be several changes, made earlier. */
  origin: Origin;
  changes: FieldChange[];
  writer: Writer;
  /** `changes` covers only metadata: the object was too large, or is watched that way. */
  partial?: true;
  /** A value was erased from this record. */
  redacted?: true;
}

export interface GapEntry {
  type: "gap";
  time: string;
  /** `behind`: the cache has changes that have not reached the log yet. */
  reason: "retention" | "relist" | "missing" | "unwatched" | "behind";
  message: string;
}

export interface RedactionEntry {
  type: "redaction";
  time: string;
  message: string;
}

export type Entry = VersionEntry | GapEntry | RedactionEntry;

/** An object's event, from wherever it was found. */
export interface Sighting {
  objectId: string;
  event: ObjectEvent;
  sequence?: number;
  redacted?: boolean;
}

export function sightingOf(record: LogRecord): Sighting {
  const { key, sequence, redacted } = record;
  return { objectId: key.slice(OBJECT_KEYS.length), event: record.event(), sequence, redacted };
}

/** `earlier` is the version before, for an event that does not hold it. */
export async function versionEntry(log: HistoryLog, sighting: Sighting, earlier?: KubeObject): Promise<VersionEntry> {
  const { objectId, event, sequence, redacted } = sighting;
  const { object, previous = earlier } = event.data;
  const isDeleted = event.type === DELETED;
  // Without the version before, an update can only be shown as what it left.
  const isListed = previous ? false : event.type === CREATED ? event.origin === "list" : !isDeleted;
  const isCut = isAbridged(object) || isAbridged(previous);
  const secrets = await secretsOf(log);
  const shown = (stored: KubeObject | undefined): unknown => {
    const version = stored && secrets.object(objectId, stored);
    return contentOf(isCut && version ? { apiVersion: "", kind: "", metadata: version.metadata } : version);
  };
  const changes = isDeleted ? [] : differences(shown(previous), shown(object));

  const managers = isDeleted || isListed || isCut ? [] : managersOf(object, previous);
  const isJudged = sequence !== undefined && wasJudged(event, managers, isCut ? [] : changes);
  const [user, run] = await Promise.all([
    isJudged ? userOf(log, objectId, event) : undefined,
    operationOf(event) === "DELETE" ? authorOf(log, objectId, event) : undefined,
  ]);
  return {
    type: isDeleted ? "deleted" : isListed ? "listed" : previous ? "updated" : "created",
    id: event.id,
    sequence,
    time: event.time,
    objectId,
    apiVersion: object.apiVersion,
    kind: object.kind,
    key: keyOf(object),
    uid: event.uid,
    resourceVersion: event.resourceversion,
    origin: event.origin,
    changes,
    writer: {
      managers: [...new Set(managers.flatMap(({ manager }) => manager ?? []))],
      user,
      function: run && `${run.service}/${run.function}`,
    },
    ...((isCut || objectId.split(".")[4] === "metadata") && { partial: true }),
    ...(redacted && { redacted }),
  };
}

/** For a record of a gap or of a redaction. */
export function noticeEntry(record: LogRecord): GapEntry | RedactionEntry {
  const event = record.event<GapEvent | RedactionEvent>();
  const { time } = event;
  if (event.type === REDACTION) {
    const { by, records, reason } = event.data;
    const message = `${by} erased a value from ${count(records, "record")}${reason ? `: ${reason}` : ""}`;
    return { type: "redaction", time, message };
  }
  const { reason, missed } = event.data;
  const lost = missed ? `${count(missed, "record")} of any kind` : "records of any kind may be";
  return { type: "gap", time, reason: "missing", message: `${lost} missing: ${reason}` };
}

export function retentionGap(log: HistoryLog): GapEntry {
  return {
    type: "gap",
    time: log.since,
    reason: "retention",
    message: "retention has removed the records before this",
  };
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}
