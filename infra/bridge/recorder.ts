import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { formatKind, type Kind, type KubeObject } from "../../shared/index.ts";
import { STRUCTURED } from "../events/cloud-event.ts";
import {
  abridgedIfTooDeep,
  CREATED,
  DELETED,
  encodeObjectEvent,
  isAbridged,
  UPDATED,
  versionOf,
  withStateSequence,
  type ObjectEvent,
  type Origin,
  type Version,
} from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { JetStreamError } from "../nats/bus.ts";
import type { Platform } from "../nats/layout.ts";
import { expecting } from "../nats/stream.ts";
import { clusterId } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import { TOMBSTONE_HEADER } from "../state/checkpoint.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { eventSpan } from "../telemetry/spans.ts";
import { beginTrace } from "../telemetry/tracing.ts";
import type { Batch, Progress } from "./progress.ts";

const TOMBSTONE = { [TOMBSTONE_HEADER]: "true" };
const RECENT_CHARACTERS = 2_000_000;
const ASSUMED_CHARACTERS = 32_000;

/** What STATE holds for an object. */
interface Entry extends Version {
  sequence: number;
  deleted: boolean;
  /** It holds something that has since been declared secret. */
  exposes?: boolean;
}

export interface Sighting {
  object: KubeObject;
  type: "ADDED" | "MODIFIED" | "DELETED" | "LISTED";
}

/** Where a change comes from. */
interface Source {
  origin: Origin;
  batch: Batch;
}

/**
 * Compares what is seen of an object with STATE, and writes the change there and then to EVENTS.
 *
 * The STATE message is the whole event, previous version included, so the next bridge can finish what a crash between
 * the two writes left. It is written only over the very message that it was compared with, and only under a valid
 * lease, which fences a bridge that has been replaced.
 */
export class Recorder {
  /** Goes into event ids. */
  listId = "";
  /** The STATE sequence up to which all had been announced when the present watch or list began. */
  settled = 0;
  /** The highest sequence in EVENTS that has been acknowledged. */
  eventsSequence = 0;
  readonly #cluster: string;
  readonly #label: string;
  /** Saves a read for objects that change again soon. */
  readonly #recent = new LRUCache<string, Entry>({
    maxSize: RECENT_CHARACTERS,
    sizeCalculation: ({ json }) => json.length,
  });

  constructor(
    private readonly kind: Kind,
    private readonly platform: Platform,
    private readonly progress: Progress,
    private readonly metrics: Metrics,
    private readonly confirmLease: () => Promise<void>,
  ) {
    this.#cluster = clusterId(kind.cluster);
    this.#label = formatKind(kind);
  }

  async record(id: string, { type, object: seen }: Sighting, source: Source): Promise<void> {
    const object = redact(abridgedIfTooDeep(seen), this.kind);
    let entry = type === "LISTED" ? undefined : this.#recent.get(id);
    if (type === "ADDED" && !entry) {
      // A new name is the usual case, and needs no read.
      const wasNew = await this.#write(id, CREATED, object, entry, source).catch(
        JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE),
      );
      if (wasNew) return;
    }
    entry ??= await this.#read(id);
    if (entry && !entry.deleted && entry.uid !== object.metadata.uid) {
      entry = await this.#write(id, DELETED, this.#objectIn(entry), entry, source);
    }
    if (type === "DELETED") await this.#write(id, DELETED, object, entry, source);
    else if (!entry || entry.deleted) await this.#write(id, CREATED, object, entry, source);
    else if (entry.exposes || !isSame(entry, object)) await this.#write(id, UPDATED, object, entry, source);
    else if (entry.sequence > this.settled) await this.#announceStored(id, source.batch);
  }

  /** For an object that a complete list lacked. */
  async recordAbsence(id: string, source: Source): Promise<void> {
    const entry = await this.#read(id);
    if (entry && !entry.deleted) await this.#write(id, DELETED, this.#objectIn(entry), entry, source);
  }

  likelySize(id: string): number {
    return this.#recent.peek(id)?.json.length ?? ASSUMED_CHARACTERS;
  }

  /** What was stored earlier may hold fields that have since been declared secret. */
  #objectIn({ json }: Entry): KubeObject {
    return redact(JSON.parse(json) as KubeObject, this.kind);
  }

  /** For a write that was given up for lost, or that a former bridge left in flight, and that landed after recovery. */
  async #announceStored(id: string, batch: Batch): Promise<void> {
    const stored = await this.platform.state.get<ObjectEvent>(id);
    if (stored) await this.announce(id, stored.value.id, JSON.stringify(stored.value), stored.sequence, batch);
  }

  async #read(id: string): Promise<Entry | undefined> {
    const stored = await this.platform.state.get<ObjectEvent>(id);
    if (!stored) return undefined;
    const { type, data } = stored.value;
    const exposes =
      this.kind.secret.length > 0 &&
      Object.values(data).some((version) => !isDeepStrictEqual(redact(structuredClone(version), this.kind), version));
    return { ...versionOf(data.object), sequence: stored.sequence, deleted: type === DELETED, exposes };
  }

  async #write(
    id: string,
    type: ObjectEvent["type"],
    object: KubeObject,
    over: Entry | undefined,
    { origin, batch }: Source,
  ): Promise<Entry> {
    const { state } = this.platform;
    const deleted = type === DELETED;
    const current = versionOf(object);
    const previous = type === CREATED ? undefined : over?.exposes ? versionOf(this.#objectIn(over)) : over;
    // Replaying a change repeats its id, while a restored etcd that reuses a resourceVersion has a new list.
    const eventId = `${this.listId}.${markOf(object, deleted)}`;
    const traceparent = origin === "list" ? undefined : beginTrace(() => eventSpan(eventId, type, object));
    const change = { id: eventId, type, origin, traceparent, object, current, previous, cluster: this.#cluster };
    const encoded = encodeObjectEvent(change, state.bus.maxPayload);
    const headers = Object.assign(expecting(over?.sequence ?? 0), STRUCTURED, deleted && TOMBSTONE);
    await this.confirmLease();
    const entry = { sequence: await state.publish(id, encoded, headers), deleted, ...current };
    if (deleted) this.#recent.delete(id);
    else this.#recent.set(id, entry);
    await this.announce(id, eventId, encoded, entry.sequence, batch);
    this.metrics.events.inc({ kind: this.#label, type });
    return entry;
  }

  async announce(
    objectId: string,
    eventId: string,
    encoded: string,
    stateSequence: number,
    batch: Batch,
  ): Promise<void> {
    const headers = { "Nats-Msg-Id": eventId, ...STRUCTURED };
    const body = withStateSequence(encoded, stateSequence);
    const sequence = await this.platform.events.publish(OBJECT_KEYS + objectId, body, headers);
    this.progress.note(batch, objectId, stateSequence);
    this.eventsSequence = Math.max(this.eventsSequence, sequence);
  }
}

/** Tells the changes to one name apart. A deletion may repeat the resourceVersion of the change before it. */
export function markOf({ metadata }: KubeObject, deleted: boolean): string {
  return `${metadata.uid}.${metadata.resourceVersion}${deleted ? ".deleted" : ""}`;
}

/** Equal resourceVersions are not enough: a restored etcd hands them out again. */
function isSame(entry: Entry, object: KubeObject): boolean {
  if (entry.resourceVersion !== object.metadata.resourceVersion) return false;
  const stored = JSON.parse(entry.json) as KubeObject;
  return isAbridged(stored) || isDeepStrictEqual(stored, object);
}
