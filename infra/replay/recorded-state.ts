import { formatKey, formatKind, keyOf, type Index, type Key, type Kind, type KubeObject } from "../../shared/index.ts";
import { isAbridged } from "../events/object-event.ts";
import { copy } from "../host/json.ts";
import type { ReadRecord } from "../host/protocol.ts";
import { watchId, watchOf, withKey } from "../nats/subjects.ts";
import { redact, REDACTED } from "../secrets/redact.ts";
import type { Doubts } from "./doubts.ts";
import type { Order, Past } from "./protocol.ts";
import type { Timeline } from "./timeline.ts";

/** A change this recent may not have reached the indexes. */
const INDEX_LAG_MS = 2000;
const CLOCK_SKEW_MS = 5000;

type ObjectRead = Extract<ReadRecord, { object: string }>;
type ListRead = Extract<ReadRecord, { list: string }>;

export interface Archive {
  past: Past;
  timeline(watchId: string): Promise<Timeline>;
}

/**
 * The cluster as one run saw it. Reads get the very versions that the run recorded, in their order. What the run did
 * not read comes from history, as of the moment that it began.
 */
export class RecordedState {
  readonly #startedAt: number;
  readonly #reads = new Map<string, ObjectRead[]>();
  readonly #lists: ListRead[] = [];
  /** The latest that the replay has read or written. */
  readonly #seen = new Map<string, KubeObject | undefined>();
  readonly #written = new Set<string>();

  constructor(
    private readonly archive: Archive,
    private readonly order: Order,
    private readonly doubts: Doubts,
  ) {
    this.#startedAt = Date.parse(order.record.startedAt);
    for (const read of order.record.reads) {
      if ("list" in read) this.#lists.push(read);
      else if ("object" in read && !this.#reads.get(read.object)?.push(read)) this.#reads.set(read.object, [read]);
    }
  }

  /** Whether the run's next read of this object went to the API server. */
  readsLive(id: string): boolean {
    return !!this.#reads.get(id)?.[0]?.live;
  }

  /** A live read would have shown all of the object, and a cached one only what is stored of its kind. */
  async read(kind: Kind, id: string, live: boolean): Promise<KubeObject | undefined> {
    const read = this.#reads.get(id)?.shift();
    const object = read ? await this.#asRead(kind, read) : await this.#unread(kind, id);
    if (object && isAbridged(object)) this.doubts.refuse("unrecorded", `a ${formatKind(kind)} was too large to record`);
    if (object) this.#checkErased(kind, [object]);
    this.#seen.set(id, object);
    return object && (live ? copy(object) : redact(copy(object), kind));
  }

  /** What a write lands on. */
  current(id: string): KubeObject | undefined {
    return this.#seen.get(id);
  }

  /** After a write that the run did not make, what it read of that object later is no guide. */
  wrote(id: string, object: KubeObject | undefined, asRecorded: boolean): void {
    this.#seen.set(id, object);
    this.#written.add(id);
    if (!asRecorded) this.#reads.delete(id);
  }

  /** A version from whichever watch recorded it. */
  async version(kind: Kind, id: string, uid: string, resourceVersion: string): Promise<KubeObject | undefined> {
    for (const candidate of idsOf(kind, id)) {
      const object = await this.archive.past.version(candidate, { uid, resourceVersion, nearMs: this.#startedAt });
      if (object) return object;
    }
    return undefined;
  }

  /** The kind as the run's next list of it saw it, with the replay's own writes. */
  async list(kind: Kind, live: boolean): Promise<KubeObject[]> {
    const id = watchId(kind);
    const at = this.#lists.findIndex(({ list }) => list === id);
    const [recorded] = at < 0 ? [] : this.#lists.splice(at, 1);
    const facts = await this.archive.past.facts(id);
    if (!recorded?.stateSequence && (facts?.recordedSince ?? Infinity) > this.#startedAt) {
      this.doubts.refuse(live ? "live-read" : "unrecorded", `${formatKind(kind)} was not recorded at the time`);
    }
    if (live || recorded?.live) {
      this.doubts.add("live-read", `a live list of ${formatKind(kind)} was answered from history`);
    }
    const sequence = recorded?.stateSequence;
    const listed = (await this.archive.timeline(id)).at(
      sequence
        ? { sequence, time: this.#startedAt + this.order.record.durationMs + CLOCK_SKEW_MS }
        : { time: this.#startedAt },
    );
    if (listed.some(isAbridged)) this.doubts.add("unrecorded", `a ${formatKind(kind)} was too large to record`);
    else this.#checkErased(kind, listed);
    const own = [...this.#written].filter((object) => watchOf(object) === id);
    if (own.length === 0) return listed;
    return [
      ...listed.filter(({ metadata }) => !this.#written.has(withKey(id, metadata))),
      ...own.flatMap((object) => this.#seen.get(object) ?? []).map((object) => redact(copy(object), kind)),
    ];
  }

  /** The keys under an index value. Of changes that the index may not have shown yet, the run's reads tell. */
  async find(kind: Kind, index: Index, value: string): Promise<Key[]> {
    const id = watchId(kind);
    const { reads, durationMs } = this.order.record;
    const wasAsked = reads.some(
      (read) => "index" in read && read.index === `${id}.${index.name}` && read.value === value,
    );
    if (!wasAsked && ((await this.archive.past.facts(id))?.recordedSince ?? Infinity) > this.#startedAt) {
      this.doubts.refuse("unrecorded", `${formatKind(kind)} was not recorded at the time`);
    }
    const timeline = await this.archive.timeline(id);
    const filed = timeline.find(index, value, this.#startedAt);
    if (!wasAsked) return filed.map(({ object }) => keyOf(object));

    const places = new Map(reads.map((read, place) => ["object" in read && read.object, place] as const).reverse());
    const placeOf = (object: KubeObject): number => places.get(withKey(id, object.metadata)) ?? Infinity;
    const earlier = timeline.find(index, value, this.#startedAt - INDEX_LAG_MS);
    const settled = new Set(earlier.map(({ object }) => formatKey(object.metadata)));
    const found = [...filed, ...earlier, ...timeline.find(index, value, this.#startedAt + durationMs)]
      .map(({ object }) => object)
      .filter((object) => placeOf(object) < Infinity || settled.has(formatKey(object.metadata)));
    return found.sort((a, b) => placeOf(a) - placeOf(b) || 0).map(keyOf);
  }

  /** In a kind that has no secret fields, a placeholder is the work of `watchbill redact`. */
  #checkErased(kind: Kind, objects: KubeObject[]): void {
    if (kind.secret.length === 0 && objects.some(hasPlaceholder)) {
      this.doubts.add("redacted", `a value of ${formatKind(kind)} has been erased from history`);
    }
  }

  async #asRead(kind: Kind, { object: id, uid, resourceVersion, live }: ObjectRead): Promise<KubeObject | undefined> {
    if (!uid || !resourceVersion) return undefined;
    const object = await this.version(kind, id, uid, resourceVersion);
    if (object) return object;
    const reason = live ? "live-read" : "unrecorded";
    return this.doubts.refuse(reason, `a version of ${formatKind(kind)} that the run read is not in history`);
  }

  async #unread(kind: Kind, id: string): Promise<KubeObject | undefined> {
    if (this.#seen.has(id)) return this.#seen.get(id);
    for (const candidate of idsOf(kind, id)) {
      const object = await this.archive.past.at(candidate, this.#startedAt);
      if (object !== "unknown") return object;
    }
    return this.doubts.refuse("unrecorded", `${formatKind(kind)} was not recorded at the time`);
  }
}

/** Each run that lists a kind goes through the same objects. */
const placeholders = new WeakMap<KubeObject, boolean>();

function hasPlaceholder(object: KubeObject): boolean {
  const found = placeholders.get(object) ?? JSON.stringify(object).includes(REDACTED);
  placeholders.set(object, found);
  return found;
}

/** A watch of whole objects also answers for their metadata. */
function idsOf(kind: Kind, id: string): string[] {
  const whole = watchId({ ...kind, projection: "whole" }) + id.slice(watchOf(id).length);
  return [...new Set([whole, id])];
}
