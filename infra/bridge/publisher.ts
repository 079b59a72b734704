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
import { JetStreamError } from "../nats/bus.ts";
import type { Platform } from "../nats/layout.ts";
import { expecting } from "../nats/stream.ts";
import { clusterId, watchId, withKey } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import { objectsOf, TOMBSTONE_HEADER } from "../state/checkpoint.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { eventSpan } from "../telemetry/spans.ts";
import { beginTrace } from "../telemetry/tracing.ts";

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

const RECENT_CHARACTERS = 2_000_000;

/**
 * Writes one kind's changes to STATE and then to EVENTS, in order for each object.
 *
 * The STATE message is the whole event, previous version included, so `recover` can finish what a crash between
 * the two writes left. It is written only over the very message that it was compared with, and only under a valid
 * lease, which fences a bridge that has been replaced.
 */
export class Publisher {
  stateSequence = 0;
  eventsSequence = 0;
  /** Goes into event ids. */
  listId = "";
  readonly #watchId: string;
  readonly #cluster: string;
  readonly #label: string;
  /** Saves a read for objects that change again soon. */
  readonly #recent = new LRUCache<string, Entry>({
    maxSize: RECENT_CHARACTERS,
    sizeCalculation: ({ json }) => json.length,
  });
  /** Objects that STATE holds at a version beyond the resume point, which the watch has yet to reach again. */
  readonly #ahead = new Map<string, ObjectEvent["id"]>();
  /** The STATE sequence up to which all had been announced when the present watch or list began. */
  #settled = 0;

  constructor(
    private readonly kind: Kind,
    private readonly platform: Platform,
    private readonly metrics: Metrics,
    private readonly confirmLease: () => Promise<void>,
  ) {
    this.#watchId = watchId(kind);
    this.#cluster = clusterId(kind.cluster);
    this.#label = formatKind(kind);
  }

  get replaying(): boolean {
    return this.#ahead.size > 0;
  }

  /** Announces again all that was stored behind a checkpoint, and prepares to skip it when the watch repeats it. */
  async recover(after: number, signal: AbortSignal): Promise<void> {
    const { state } = this.platform;
    this.stateSequence = after;
    for await (const batch of state.scan(`${this.#watchId}.>`, signal, { after })) {
      await allSettled(
        batch.map(async (delivery) => {
          const event = delivery.json<Partial<ObjectEvent>>();
          if (!event.id || !event.data) return;
          this.#ahead.set(state.keyOf(delivery), markOf(event.data.object, event.type === DELETED));
          await this.#announce(state.keyOf(delivery), event.id, JSON.stringify(event), delivery.sequence);
        }),
      );
    }
    this.#settled = this.stateSequence;
  }

  /** A list starts from the present, so nothing is repeated. */
  forgetReplay(): void {
    this.#ahead.clear();
    this.#settled = this.stateSequence;
  }

  idOf(object: KubeObject): string {
    return withKey(this.#watchId, object.metadata);
  }

  /** Resolves when all are acknowledged by both streams. Different objects are written side by side. */
  async publish(sightings: Sighting[], origin: Origin): Promise<void> {
    const turns = new Map<string, Promise<void>>();
    for (const { object, type } of sightings) {
      const id = this.idOf(object);
      const record = (): Promise<void> =>
        this.#record(id, { type, object: redact(abridgedIfTooDeep(object), this.kind) }, origin);
      turns.set(id, turns.get(id)?.then(record) ?? record());
    }
    await allSettled([...turns.values()]);
  }

  /** After a complete list: every stored object that it lacked was deleted during the gap. */
  async deleteUnlisted(listed: ReadonlySet<string>, origin: Origin, signal: AbortSignal): Promise<void> {
    const { state } = this.platform;
    for await (const batch of state.scan(objectsOf(this.#watchId), signal, { headersOnly: true })) {
      const missing = batch.filter((entry) => !listed.has(state.keyOf(entry)) && !entry.header(TOMBSTONE_HEADER));
      await allSettled(
        missing.map(async (delivery) => {
          const id = state.keyOf(delivery);
          const entry = await this.#read(id);
          if (entry && !entry.deleted)
            await this.#write(id, DELETED, JSON.parse(entry.json) as KubeObject, entry, origin);
        }),
      );
    }
  }

  async #record(id: string, { object, type }: Sighting, origin: Origin): Promise<void> {
    if (this.#ahead.has(id)) {
      if (this.#ahead.get(id) === markOf(object, type === "DELETED")) this.#ahead.delete(id);
      return;
    }
    let entry = type === "LISTED" ? undefined : this.#recent.get(id);
    if (type === "ADDED" && (!entry || entry.deleted)) {
      // A new name is the usual case, and needs no read. A tombstone that we remember may have been tidied away.
      const wasNew = await this.#write(id, CREATED, object, entry, origin).catch(
        JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE),
      );
      if (wasNew) return;
      entry = undefined;
    }
    entry ??= await this.#read(id);
    if (entry && !entry.deleted && entry.uid !== object.metadata.uid) {
      entry = await this.#write(id, DELETED, JSON.parse(entry.json) as KubeObject, entry, origin);
    }
    if (type === "DELETED") await this.#write(id, DELETED, object, entry, origin);
    else if (!entry || entry.deleted) await this.#write(id, CREATED, object, entry, origin);
    else if (entry.exposes || !isSame(entry, object)) await this.#write(id, UPDATED, object, entry, origin);
    else if (entry.sequence > this.#settled) await this.#announceStored(id);
  }

  /** For a write that was given up for lost, or that a former bridge left in flight, and that landed after `recover`. */
  async #announceStored(id: string): Promise<void> {
    const stored = await this.platform.state.get<ObjectEvent>(id);
    if (stored) await this.#announce(id, stored.value.id, JSON.stringify(stored.value), stored.sequence);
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
    origin: Origin,
  ): Promise<Entry> {
    const { state } = this.platform;
    const deleted = type === DELETED;
    // What was stored earlier may hold fields that have since been declared secret.
    const current = versionOf(redact(object, this.kind));
    let previous: Version | undefined = type === CREATED ? undefined : over;
    if (previous && over?.exposes) {
      previous = versionOf(redact(JSON.parse(previous.json) as KubeObject, this.kind));
    }
    // Replaying a change repeats its id, while a restored etcd that reuses a resourceVersion has a new list.
    const eventId = `${this.listId}.${markOf(object, deleted)}`;
    const traceparent = origin === "list" ? undefined : beginTrace(() => eventSpan(eventId, type, object));
    const change = { id: eventId, type, origin, traceparent, object, current, previous, cluster: this.#cluster };
    const encoded = encodeObjectEvent(change, state.bus.maxPayload);
    const headers = {
      ...STRUCTURED,
      ...expecting(over?.sequence ?? 0),
      ...(deleted && { [TOMBSTONE_HEADER]: "true" }),
    };
    await this.confirmLease();
    const entry = { ...current, deleted, sequence: await state.publish(id, encoded, headers) };
    this.#recent.set(id, entry);
    await this.#announce(id, eventId, encoded, entry.sequence);
    this.metrics.events.inc({ kind: this.#label, type });
    return entry;
  }

  async #announce(objectId: string, eventId: string, encoded: string, stateSequence: number): Promise<void> {
    const headers = { ...STRUCTURED, "Nats-Msg-Id": eventId };
    const body = withStateSequence(encoded, stateSequence);
    const sequence = await this.platform.events.publish(`object.${objectId}`, body, headers);
    this.stateSequence = Math.max(this.stateSequence, stateSequence);
    this.eventsSequence = Math.max(this.eventsSequence, sequence);
  }
}

/** Tells the changes to one name apart. A deletion may repeat the resourceVersion of the change before it. */
function markOf({ metadata }: KubeObject, deleted: boolean): string {
  return `${metadata.uid}.${metadata.resourceVersion}${deleted ? ".deleted" : ""}`;
}

/** Equal resourceVersions are not enough: a restored etcd hands them out again. */
function isSame(entry: Entry, object: KubeObject): boolean {
  if (entry.resourceVersion !== object.metadata.resourceVersion) return false;
  const stored = JSON.parse(entry.json) as KubeObject;
  return isAbridged(stored) || isDeepStrictEqual(stored, object);
}

/** Like Promise.all, but leaves no write in flight when it throws. */
async function allSettled(writes: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(writes)) if (result.status === "rejected") throw result.reason;
}
