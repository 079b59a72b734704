import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { formatKind, type Kind, type KubeObject } from "../../shared/index.ts";
import { ENVELOPE_BYTES, STRUCTURED } from "../events/cloud-event.ts";
import {
  abridgedIfTooDeep,
  CREATED,
  DELETED,
  encodeObjectEvent,
  isAbridged,
  UPDATED,
  versionOf,
  withEarlier,
  withStateSequence,
  type ObjectEvent,
  type Origin,
  type StoredEvent,
  type Version,
} from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { JetStreamError } from "../nats/bus.ts";
import type { Platform } from "../nats/layout.ts";
import { expecting, type Stored } from "../nats/stream.ts";
import { clusterId } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import { TOMBSTONE_HEADER } from "../state/checkpoint.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { eventSpan } from "../telemetry/spans.ts";
import { beginTrace } from "../telemetry/tracing.ts";
import type { Batch, Progress } from "./progress.ts";

const TOMBSTONE = { [TOMBSTONE_HEADER]: "true" };
const IF_TAKEN = JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE);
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

interface Change {
  type: ObjectEvent["type"];
  object: KubeObject;
  over: Entry | undefined;
  earlier?: Announcing;
}

/** A change that STATE has, and that is on its way to EVENTS. */
export interface Announcing {
  entry: Entry;
  body: string;
  done: Promise<void>;
}

/** Where a change comes from. */
export interface Source {
  origin: Origin;
  batch: Batch;
}

/**
 * Compares what is seen of an object with STATE, and writes the change there and then to EVENTS.
 *
 * The STATE message is the whole event, previous version included, so the next bridge can finish what a crash between
 * the two writes left; if it replaces an event that EVENTS has yet to acknowledge, it carries that too. It is written
 * only over the very message that it was compared with, and only under a valid lease, which fences a bridge that has
 * been replaced.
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

  /** Resolves once STATE has the change. If that is before EVENTS has, pass the result on with the object's next. */
  async record(id: string, sighting: Sighting, source: Source, earlier?: Announcing): Promise<Announcing | undefined> {
    const { type } = sighting;
    const object = redact(abridgedIfTooDeep(sighting.object), this.kind);
    const { uid, resourceVersion } = object.metadata;
    let entry = type === "LISTED" ? undefined : this.#recent.get(id);
    if (type === "MODIFIED" && entry?.uid === uid && entry.resourceVersion !== resourceVersion) {
      return this.#store(id, { type: UPDATED, object, over: entry, earlier }, source);
    }
    await earlier?.done;
    const write = (as: ObjectEvent["type"], what = object): Promise<Entry> =>
      this.#write(id, { type: as, object: what, over: entry }, source);
    // A new name is the usual case, and needs no read.
    if (type === "ADDED" && !entry && (await write(CREATED).catch(IF_TAKEN))) return undefined;
    entry ??= await this.#read(id);
    if (entry && !entry.deleted && entry.uid !== uid) entry = await write(DELETED, this.#objectIn(entry));
    if (type === "DELETED") await write(DELETED);
    else if (!entry || entry.deleted) await write(CREATED);
    else if (entry.exposes || !isSame(entry, object)) await write(UPDATED);
    else if (entry.sequence > this.settled) {
      // A write that was given up for lost, or that a former bridge left in flight, has landed since the recovery.
      const stored = await this.platform.state.get<StoredEvent>(id);
      if (stored) await this.announceStored(id, stored, source.batch);
    }
    return undefined;
  }

  /** For an object that a complete list lacked. */
  async recordAbsence(id: string, source: Source): Promise<void> {
    const entry = await this.#read(id);
    if (entry && !entry.deleted)
      await this.#write(id, { type: DELETED, object: this.#objectIn(entry), over: entry }, source);
  }

  /** Finishes what a crash between the two writes may have left. */
  async announceStored(id: string, { value, sequence }: Stored<StoredEvent>, batch: Batch): Promise<void> {
    const { earlier, ...data } = value.data;
    // NATS forgets ids after a while, and a repeat must not come behind a later event.
    if (earlier && (await this.platform.events.last(OBJECT_KEYS + id))?.header("Nats-Msg-Id") !== value.id) {
      await this.#announce(id, earlier.id, JSON.stringify(earlier), Number(earlier.statesequence), batch);
    }
    const body = withStateSequence(JSON.stringify({ ...value, data }), sequence);
    await this.#announce(id, value.id, body, sequence, batch);
  }

  likelySize(id: string): number {
    return this.#recent.peek(id)?.json.length ?? ASSUMED_CHARACTERS;
  }

  /** What was stored earlier may hold fields that have since been declared secret. */
  #objectIn({ json }: Entry): KubeObject {
    return redact(JSON.parse(json) as KubeObject, this.kind);
  }

  async #read(id: string): Promise<Entry | undefined> {
    const stored = await this.platform.state.get<StoredEvent>(id);
    if (!stored) return undefined;
    const { type, data } = stored.value;
    const isClean = (version: KubeObject | undefined): boolean =>
      !version || isDeepStrictEqual(redact(structuredClone(version), this.kind), version);
    const versions = [data.object, data.previous, data.earlier?.data.previous];
    const exposes = this.kind.secret.length > 0 && !versions.every(isClean);
    return { ...versionOf(data.object), sequence: stored.sequence, deleted: type === DELETED, exposes };
  }

  async #write(id: string, change: Change, source: Source): Promise<Entry> {
    const { entry, done } = await this.#store(id, change, source);
    await done;
    return entry;
  }

  async #store(id: string, { type, object, over, earlier }: Change, { origin, batch }: Source): Promise<Announcing> {
    const { state } = this.platform;
    const deleted = type === DELETED;
    const current = versionOf(object);
    const previous = type === CREATED ? undefined : over?.exposes ? versionOf(this.#objectIn(over)) : over;
    // Replaying a change repeats its id, while a restored etcd that reuses a resourceVersion has a new list.
    const eventId = `${this.listId}.${markOf(object, deleted)}`;
    const traceparent = origin === "list" ? undefined : beginTrace(() => eventSpan(eventId, type, object));
    const change = { id: eventId, type, origin, traceparent, object, current, previous, cluster: this.#cluster };
    const encoded = encodeObjectEvent(change, state.bus.maxPayload);
    const both = earlier && withEarlier(encoded, earlier.body);
    const fits = !!both && Buffer.byteLength(both) < state.bus.maxPayload - ENVELOPE_BYTES;
    if (earlier && !fits) await earlier.done;
    const headers = Object.assign(expecting(over?.sequence ?? 0), STRUCTURED, deleted && TOMBSTONE);
    await this.confirmLease();
    const entry = { sequence: await state.publish(id, fits ? both : encoded, headers), deleted, ...current };
    if (deleted) this.#recent.delete(id);
    else this.#recent.set(id, entry);
    if (earlier) await earlier.done;
    const body = withStateSequence(encoded, entry.sequence);
    const done = this.#announce(id, eventId, body, entry.sequence, batch);
    this.metrics.events.inc({ kind: this.#label, type });
    return { entry, body, done };
  }

  async #announce(id: string, eventId: string, body: string, stateSequence: number, batch: Batch): Promise<void> {
    const headers = { "Nats-Msg-Id": eventId, ...STRUCTURED };
    const sequence = await this.platform.events.publish(OBJECT_KEYS + id, body, headers);
    this.progress.note(batch, id, stateSequence);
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
