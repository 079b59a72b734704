import type { Kind, KubeObject } from "../../shared/index.ts";
import { DELETED, type ObjectEvent, type Origin, type StoredEvent } from "../events/object-event.ts";
import { Bell } from "../loops/waiting.ts";
import type { Platform } from "../nats/layout.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import { objectsOf, TOMBSTONE_HEADER } from "../state/checkpoint.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { Gathering } from "./gathering.ts";
import { Progress, type Cut } from "./progress.ts";
import { markOf, Recorder, type Announcing, type Sighting, type Source } from "./recorder.ts";

/** How far both streams have got. Undefined while the watch repeats changes that STATE already has. */
export type Position = (Cut & { eventsSequence: number }) | undefined;

/** The watch is read no further while so many objects are being written, or so much is not behind a checkpoint. */
const MOST_OBJECTS = 100;
const MOST_CHARACTERS = 16_000_000;
/**
 * With so many changes of one object in line, the first is announced while the second is stored. The second then
 * carries the first, and the third sees to it that no such message stays in STATE.
 */
const BACKLOG = 3;

/** Has one kind's changes recorded side by side, but in order for each object, and knows how far they have all got. */
export class Publisher {
  readonly #watchId: string;
  readonly #recorder: Recorder;
  /** Objects that STATE holds at a version beyond the resume point, which the watch has yet to reach again. */
  readonly #ahead = new Map<string, ObjectEvent["id"]>();
  readonly #progress = new Progress();
  readonly #gathering = new Gathering();
  /** Of each object that has changes under way. One that has failed stays, and fails those after it. */
  readonly #lines = new Map<string, { length: number; last: Promise<Announcing | undefined | void> }>();
  #characters = 0;
  /** Settles once all batches so far have, and never recovers from a failure. */
  #finished: Promise<unknown> = Promise.resolve();
  #hasFailed = false;
  readonly #eased = new Bell();

  constructor(
    kind: Kind,
    private readonly platform: Platform,
    metrics: Metrics,
    confirmLease: () => Promise<void>,
  ) {
    this.#watchId = watchId(kind);
    this.#recorder = new Recorder(kind, platform, this.#progress, metrics, confirmLease);
  }

  /** The list that the changes from now on follow. */
  set listId(id: string) {
    this.#recorder.listId = id;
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
          const value = delivery.json<StoredEvent>();
          const { sequence } = delivery;
          // The checkpoint is no event.
          if (!value.data || done.has(sequence)) return;
          const id = state.keyOf(delivery);
          this.#ahead.set(id, markOf(value.data.object, value.type === DELETED));
          await this.#recorder.announceStored(id, { value, sequence }, batch);
        }),
      );
    }
    this.#recorder.settled = this.#progress.finish().stateSequence;
  }

  /** A list starts from the present, so nothing is repeated. */
  forgetReplay(): void {
    this.#ahead.clear();
    this.#recorder.settled = this.#progress.sequence;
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
    const characters = changes.reduce((sum, { id }) => sum + this.#recorder.likelySize(id), 0);
    this.#characters += characters;
    const writes = changes.map((change) => this.#inTurn(change.id, change, source));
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
    while (!this.#hasFailed && (this.#lines.size >= MOST_OBJECTS || this.#characters >= MOST_CHARACTERS)) {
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
      await allSettled(missing.map((entry) => this.#recorder.recordAbsence(state.keyOf(entry), source)));
    }
    return this.#finish();
  }

  async #inTurn(id: string, sighting: Sighting, source: Source): Promise<void> {
    let line = this.#lines.get(id);
    if (!line) {
      const gate = source.origin === "watch" && this.#gathering.hold(sighting.object.metadata.namespace, id);
      this.#lines.set(id, (line = { length: 0, last: gate || Promise.resolve() }));
    }
    line.length++;
    line.last = line.last.then(async (earlier) => {
      const announcing = await this.#recorder.record(id, sighting, source, earlier || undefined);
      const isBacklog = line.length >= BACKLOG;
      if (!isBacklog) await announcing?.done;
      if (--line.length === 0) this.#lines.delete(id);
      this.#eased.ring();
      return isBacklog ? announcing : undefined;
    });
    await (
      await line.last
    )?.done;
  }

  #finish(): Position {
    return { eventsSequence: this.#recorder.eventsSequence, ...this.#progress.finish() };
  }

  #isRepeated(id: string, { object, type }: Sighting): boolean {
    const mark = this.#ahead.get(id);
    if (mark && mark === markOf(object, type === "DELETED")) this.#ahead.delete(id);
    return mark !== undefined;
  }
}

/** Like Promise.all, but leaves no write in flight when it throws. */
async function allSettled(writes: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(writes)) if (result.status === "rejected") throw result.reason;
}
