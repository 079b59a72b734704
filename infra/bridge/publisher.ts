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
import { Bell } from "../loops/waiting.ts";
import type { Platform } from "../nats/layout.ts";
import { expecting } from "../nats/stream.ts";
import { clusterId, watchId, withKey } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import { objectsOf, TOMBSTONE_HEADER } from "../state/checkpoint.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { eventSpan } from "../telemetry/spans.ts";
import { beginTrace } from "../telemetry/tracing.ts";
import { Gathering } from "./gathering.ts";
import { Progress, type Batch, type Cut } from "./progress.ts";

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

/** How far both streams have got. Undefined while the watch repeats changes that STATE already has. */
export type Position = (Cut & { eventsSequence: number }) | undefined;

const TOMBSTONE = { [TOMBSTONE_HEADER]: "true" };
const RECENT_CHARACTERS = 2_000_000;
/** The watch is read no further while so many objects are being written, or so much is not behind a checkpoint. */
const MOST_OBJECTS = 100;
const MOST_CHARACTERS = 16_000_000;
const ASSUMED_CHARACTERS = 32_000;

/**
 * Writes one kind's changes to STATE and then to EVENTS, in order for each object.
 *
 * The STATE message is the whole event, previous version included, so `recover` can finish what a crash between
 * the two writes left. It is written only over the very message that it was compared with, and only under a valid
 * lease, which fences a bridge that has been replaced.
 */
export class Publisher {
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
  #eventsSequence = 0;
  readonly #progress = new Progress();
  readonly #gathering = new Gathering();
  /** The last write of each object that has some under way. One that has failed stays, and fails those after it. */
  readonly #turns = new Map<string, Promise<void>>();
  #characters = 0;
  /** Settles once all batches so far have, and never recovers from a failure. */
  #finished: Promise<unknown> = Promise.resolve();
  #hasFailed = false;
  readonly #eased = new Bell();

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

  /** Announces again all that was stored behind a checkpoint, and prepares to skip it when the watch repeats it. */
  async recover({ stateSequence: after, passed = [] }: Cut, signal: AbortSignal): Promise<void> {
    const { state } = this.platform;
    const done = new Set(passed);
    const batch = this.#progress.begin();
    this.#progress.sequence = Math.max(after, ...passed);
    for await (const deliveries of state.scan(`${this.#watchId}.>`, signal, { after })) {
      await allSettled(
        deliveries.map(async (delivery) => {
          const event = delivery.json<Partial<ObjectEvent>>();
          if (!event.id || !event.data || done.has(delivery.sequence)) return;
          const id = state.keyOf(delivery);
          this.#ahead.set(id, markOf(event.data.object, event.type === DELETED));
          await this.#announce(id, event.id, JSON.stringify(event), delivery.sequence, batch);
        }),
      );
    }
    this.#settled = this.#progress.finish().stateSequence;
  }

  /** A list starts from the present, so nothing is repeated. */
  forgetReplay(): void {
    this.#ahead.clear();
    this.#settled = this.#progress.sequence;
  }

  idOf(object: KubeObject): string {
    return withKey(this.#watchId, object.metadata);
  }

  /**
   * Resolves when both streams have acknowledged these changes and all earlier ones, and leaves no write in flight when
   * it throws. The next call need not wait for that: a change waits only for those of its own object.
   */
  publish(sightings: Sighting[], origin: Origin): Promise<Position> {
    const source = { origin, batch: this.#progress.begin() };
    const changes = sightings
      .map(({ type, object }) => ({ type, object, id: this.idOf(object), namespace: object.metadata.namespace }))
      .filter((change) => !this.#isRepeated(change.id, change));
    const isReplaying = this.#ahead.size > 0;
    const characters = changes.reduce((sum, { id }) => sum + this.#likelySize(id), 0);
    this.#characters += characters;
    const writes = changes.map(({ type, object, id, namespace }) => {
      const record = (): Promise<void> =>
        this.#record(id, { type, object: redact(abridgedIfTooDeep(object), this.kind) }, source);
      const before = this.#turns.get(id) ?? (origin === "watch" ? this.#gathering.hold(namespace, id) : undefined);
      const turn: Promise<void> = (before ?? Promise.resolve()).then(record).then(() => {
        if (this.#turns.get(id) === turn) this.#turns.delete(id);
        this.#eased.ring();
      });
      this.#turns.set(id, turn);
      return turn;
    });
    if (origin === "watch") this.#gathering.note(changes);
    const finished = allSettled([this.#finished, ...writes]).then(() => {
      this.#characters -= characters;
      const position = this.#finish();
      return isReplaying ? undefined : position;
    });
    this.#finished = finished;
    void finished.catch(() => (this.#hasFailed = true)).then(() => this.#eased.ring());
    return finished;
  }

  /** Resolves when more may be published, and throws once a write has failed. */
  async room(): Promise<void> {
    while (!this.#hasFailed && (this.#turns.size >= MOST_OBJECTS || this.#characters >= MOST_CHARACTERS)) {
      await this.#eased.wait();
    }
    if (this.#hasFailed) await this.#finished;
  }

  /** After a complete list: every stored object that it lacked was deleted during the gap. */
  async deleteUnlisted(listed: ReadonlySet<string>, origin: Origin, signal: AbortSignal): Promise<Position> {
    const { state } = this.platform;
    const source = { origin, batch: this.#progress.begin() };
    for await (const batch of state.scan(objectsOf(this.#watchId), signal, { headersOnly: true })) {
      const missing = batch.filter((entry) => !listed.has(state.keyOf(entry)) && !entry.header(TOMBSTONE_HEADER));
      await allSettled(
        missing.map(async (delivery) => {
          const id = state.keyOf(delivery);
          const entry = await this.#read(id);
          if (entry && !entry.deleted)
            await this.#write(id, DELETED, JSON.parse(entry.json) as KubeObject, entry, source);
        }),
      );
    }
    return this.#finish();
  }

  #finish(): Position {
    return { eventsSequence: this.#eventsSequence, ...this.#progress.finish() };
  }

  #likelySize(id: string): number {
    return this.#recent.peek(id)?.json.length ?? ASSUMED_CHARACTERS;
  }

  #isRepeated(id: string, { object, type }: Sighting): boolean {
    const mark = this.#ahead.get(id);
    if (mark && mark === markOf(object, type === "DELETED")) this.#ahead.delete(id);
    return mark !== undefined;
  }

  async #record(id: string, { object, type }: Sighting, source: Source): Promise<void> {
    let entry = type === "LISTED" ? undefined : this.#recent.get(id);
    if (type === "ADDED" && (!entry || entry.deleted)) {
      // A new name is the usual case, and needs no read. A tombstone that we remember may have been tidied away.
      const wasNew = await this.#write(id, CREATED, object, entry, source).catch(
        JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE),
      );
      if (wasNew) return;
      entry = undefined;
    }
    entry ??= await this.#read(id);
    if (entry && !entry.deleted && entry.uid !== object.metadata.uid) {
      entry = await this.#write(id, DELETED, JSON.parse(entry.json) as KubeObject, entry, source);
    }
    if (type === "DELETED") await this.#write(id, DELETED, object, entry, source);
    else if (!entry || entry.deleted) await this.#write(id, CREATED, object, entry, source);
    else if (entry.exposes || !isSame(entry, object)) await this.#write(id, UPDATED, object, entry, source);
    else if (entry.sequence > this.#settled) await this.#announceStored(id, source.batch);
  }

  /** For a write that was given up for lost, or that a former bridge left in flight, and that landed after `recover`. */
  async #announceStored(id: string, batch: Batch): Promise<void> {
    const stored = await this.platform.state.get<ObjectEvent>(id);
    if (stored) await this.#announce(id, stored.value.id, JSON.stringify(stored.value), stored.sequence, batch);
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
    const headers = Object.assign(expecting(over?.sequence ?? 0), STRUCTURED, deleted && TOMBSTONE);
    await this.confirmLease();
    const entry = { sequence: await state.publish(id, encoded, headers), deleted, ...current };
    this.#recent.set(id, entry);
    await this.#announce(id, eventId, encoded, entry.sequence, batch);
    this.metrics.events.inc({ kind: this.#label, type });
    return entry;
  }

  async #announce(
    objectId: string,
    eventId: string,
    encoded: string,
    stateSequence: number,
    batch: Batch,
  ): Promise<void> {
    const headers = { "Nats-Msg-Id": eventId, ...STRUCTURED };
    const body = withStateSequence(encoded, stateSequence);
    const sequence = await this.platform.events.publish(`object.${objectId}`, body, headers);
    this.#progress.note(batch, objectId, stateSequence);
    this.#eventsSequence = Math.max(this.#eventsSequence, sequence);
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
