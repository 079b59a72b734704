import { formatKind, messageOf, type Kind } from "../../shared/index.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { aborted, Bell, createController, onAbort, pause } from "../loops/waiting.ts";
import { textOf } from "../nats/bus.ts";
import type { Delivery } from "../nats/pull.ts";
import { watchId } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import type { Courier, Hours } from "./courier.ts";
import { sieveOf, type ChangeEvent, type Sieve } from "./events.ts";
import type { Place, Track } from "./place.ts";

const SAVE_EVERY_MS = 250;
const SAVE_AT_REST_MS = 3000;
/** With this many objects waiting for retries the sink is taken to be down, and reading waits for it. */
const MOST_TRACKS = 1000;
/** NATS drops a reader that is left alone for a minute. */
const READER_PATIENCE_MS = 20_000;
/** Small, since all sinks share the connection that carries the heartbeat. */
const READ_AHEAD = 32;
const HAND_OVER_MS = 2000;
const BETWEEN_GAPS_MS = 5000;

/**
 * Delivers one kind's events to one sink: one at a time for each object, and objects side by side.
 *
 * An object that falls behind costs one entry in the cursor however many events it has, since they are fetched from
 * EVENTS by its subject when their turn comes. So the cursor moves on past it, and nothing is written for each event.
 */
export class Subscription {
  readonly #kind: Kind;
  /** Of the kind's keys in EVENTS. */
  readonly #prefix: string;
  readonly #sieve: Sieve;
  readonly #room = new Bell();
  readonly #closing = createController();
  readonly #closed = createController();
  readonly #hours: Hours = { closing: this.#closing.signal, closed: this.#closed.signal };
  readonly #tasks = new Set<Promise<void>>();
  /** Events that have been read, and wait in memory for their first attempt. */
  #carried = 0;
  #failure: Error | undefined;

  constructor(
    private readonly session: ServiceSession,
    private readonly courier: Courier,
    private readonly place: Place,
  ) {
    const { sink } = courier;
    const { metrics, log } = session.telemetry;
    this.#kind = place.kind;
    this.#prefix = `${OBJECT_KEYS}${watchId(place.kind)}.`;
    this.#sieve = sieveOf(session.service, sink, place.kind, {
      since: place.cursor.since,
      report(error) {
        metrics.enqueueErrors.inc({ function: sink.name });
        log.error({ sink: sink.name, error: messageOf(error) }, "a predicate failed");
      },
    });
  }

  /** Runs until `ending` aborts, gives the attempts under way a moment to finish, and stores where it has got to. */
  async run(ending: AbortSignal, report: (problem?: string) => void): Promise<void> {
    const { member } = this.session;
    const unlinkEnding = onAbort(ending, () => this.#closing.abort());
    const unlinkEviction = onAbort(member.evicted, () => this.#closed.abort());
    const { closing } = this.#hours;
    for (const [key, track] of this.place.tracks) this.#spawn(this.#drain(key, track));
    for (const loop of [this.#read(closing), this.#keepSaving(closing, report), this.#announceGaps()])
      this.#spawn(loop);
    await aborted(closing);
    const timer = setTimeout(() => this.#closed.abort(), HAND_OVER_MS);
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
    clearTimeout(timer);
    unlinkEnding();
    unlinkEviction();
    if (member.valid) await this.place.save();
    if (this.#failure) throw this.#failure;
  }

  /** The first task to fail closes the subscription. */
  #spawn(task: Promise<void>): void {
    const tracked = task
      .catch((error: Error) => {
        if (!this.#closing.signal.aborted) this.#failure = error;
        this.#closing.abort();
      })
      .then(() => void this.#tasks.delete(tracked));
    this.#tasks.add(tracked);
  }

  async #read(signal: AbortSignal): Promise<void> {
    const { place } = this;
    const { cursor } = place;
    reopen: while (!signal.aborted) {
      while (!this.#hasRoom() && !signal.aborted) await this.#room.wait(signal);
      let endBefore = 0;
      const options = { after: cursor.position, batch: READ_AHEAD };
      for await (const batch of this.session.platform.events.tail(`${this.#prefix}*.*`, signal, options)) {
        const patience = performance.now() + READER_PATIENCE_MS;
        for (const delivery of batch) {
          while (!this.#hasRoom()) {
            if (signal.aborted || performance.now() > patience) continue reopen;
            await this.#room.wait(signal, READER_PATIENCE_MS);
          }
          this.#take(delivery);
        }
        if (batch.length > 0) continue;
        // A quiet kind moves on too, or the other kinds' events would seem to have pushed it out of retention.
        cursor.position = Math.max(cursor.position, endBefore);
        endBefore = place.end;
      }
    }
  }

  #hasRoom(): boolean {
    return this.#carried < this.courier.sink.concurrency && this.place.tracks.size < MOST_TRACKS;
  }

  #take(delivery: Delivery): void {
    const { place } = this;
    const { sequence } = delivery;
    const key = this.session.platform.events.keyOf(delivery).slice(this.#prefix.length);
    const known = place.tracks.get(key);
    const event = known ? undefined : this.#sieve(textOf(delivery.data), sequence);
    place.cursor.position = sequence;
    place.dirty = true;
    if (known) known.latest = sequence;
    if (!event) return;
    const track = { next: sequence, latest: sequence };
    place.tracks.set(key, track);
    this.#carried++;
    this.#spawn(this.#drain(key, track, event));
  }

  async #drain(key: string, track: Track, carried?: ChangeEvent): Promise<void> {
    const { place } = this;
    while (track.next <= track.latest) {
      let following = track.next + 1;
      const load = async (): Promise<ChangeEvent | undefined> => {
        const event = carried;
        carried = undefined;
        if (event) {
          this.#carried--;
          this.#room.ring();
          return event;
        }
        const { latest } = track;
        const message = await this.session.platform.events.next(this.#prefix + key, track.next);
        following = Math.min(message?.sequence ?? Infinity, latest + 1);
        // Failures belong to the event that had them. If that has expired, the next starts with none.
        if (!message || following > latest || (following > track.next && track.failures)) return undefined;
        track.next = following++;
        return this.#sieve(message.body, message.sequence);
      };
      const persist = place.isSuspect(track.next) ? (): Promise<void> => place.save() : undefined;
      await this.courier.convey({ progress: track, load, persist, changed: () => (place.dirty = true) }, this.#hours);
      track.next = following;
      track.failures = track.due = track.error = track.strikes = undefined;
      place.dirty = true;
    }
    place.tracks.delete(key);
    this.#room.ring();
  }

  async #announceGaps(): Promise<void> {
    const { place, courier } = this;
    const { closing } = this.#hours;
    while (!closing.aborted) {
      const { gaps } = place.cursor;
      if (!gaps || gaps.announced) {
        await place.gapFound.wait(closing);
        continue;
      }
      const load = async (): Promise<typeof gaps.last> => structuredClone(gaps.last);
      if (courier.destination.takesGaps) await courier.convey({ progress: {}, load, changed() {} }, this.#hours);
      gaps.announced = place.dirty = true;
      await pause(BETWEEN_GAPS_MS, closing);
    }
  }

  async #keepSaving(signal: AbortSignal, report: (problem?: string) => void): Promise<void> {
    const { place, courier } = this;
    const { sinkFailing } = this.session.telemetry.metrics;
    const labels = { sink: courier.sink.name, kind: formatKind(this.#kind) };
    try {
      for (let savedAt = performance.now(); !signal.aborted; await pause(SAVE_EVERY_MS, signal)) {
        const [obstacle] = courier.obstacles.values();
        report(obstacle);
        if (!place.dirty && performance.now() - savedAt < SAVE_AT_REST_MS) continue;
        await place.save();
        savedAt = performance.now();
        sinkFailing.set(labels, [...place.tracks.values()].filter(({ failures }) => failures).length);
      }
    } finally {
      sinkFailing.remove(labels);
    }
  }
}
