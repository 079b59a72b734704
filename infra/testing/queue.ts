import { formatKey, formatKind, messageOf, type Change, type Key } from "../../shared/index.ts";
import { OwnWrites } from "../dispatcher/own-writes.ts";
import type { Schedule } from "../dispatcher/schedule.ts";
import type { Ticks } from "../dispatcher/ticks.ts";
import { keyId, transitionOf } from "../dispatcher/work.ts";
import { routesOf, type Route } from "../enqueue/routes.ts";
import type { Declared } from "../host/declarations.ts";
import { withKey } from "../nats/subjects.ts";
import { asCached, keysUnder } from "./host.ts";
import type { ObjectStore } from "./memory/store.ts";

/** One key of one function. */
export interface Slot {
  fn: Declared;
  key: Key;
  schedule: Schedule;
  ticks?: Ticks;
  own: OwnWrites;
  /** Its last run crashed, so it reads live. */
  suspect?: boolean;
}

/** The enqueuer's and the dispatcher's part in a simulation: which keys are woken, and which are due. */
export class Queue {
  /** Every key that has ever been woken or run. */
  readonly slots = new Map<string, Slot>();
  /** In the order in which they run. */
  readonly woken = new Set<Slot>();
  readonly #routes: { fn: Declared; route: Route }[];
  readonly #mistakes: Error[] = [];

  constructor(
    private readonly store: ObjectStore,
    functions: readonly Declared[],
  ) {
    this.#routes = functions.flatMap((fn) => {
      const isNamespaced = (): boolean => !!fn.definition.for && !!store.kinds.find(fn.definition.for)?.namespaced;
      return routesOf(fn, isNamespaced, this.reporterFor(fn)).map((route) => ({ fn, route }));
    });
  }

  /** A cluster would log these and carry on. A test had better hear of them. */
  reporterFor({ name }: Declared): (error: unknown) => void {
    return (cause) =>
      void this.#mistakes.push(
        new Error(`a predicate, mapper or index of ${name} failed: ${messageOf(cause)}`, { cause }),
      );
  }

  slotOf(fn: Declared, key: Key): Slot {
    const id = keyId(fn.name, key);
    const slot = this.slots.get(id) ?? { fn, key, schedule: {}, own: new OwnWrites(() => {}) };
    this.slots.set(id, slot);
    return slot;
  }

  /** Wakes the keys of all that exists, as the start of a service does. */
  sweep(): void {
    this.store.changes.length = 0;
    for (const { fn, route } of this.#routes) {
      if (route.role !== (fn.definition.for ? "for" : "map")) continue;
      for (const object of this.store.list(route.kind)) {
        const keys = route.keys({ type: "generic", object: asCached(object, route.kind) });
        for (const key of keys) this.woken.add(this.slotOf(fn, key));
      }
    }
  }

  /** Turns the changes so far into woken keys, but for each key's own writes. */
  follow(): void {
    for (const change of this.store.changes.splice(0)) {
      const { uid, resourceVersion } = change.object.metadata;
      const transition =
        change.type === "deleted"
          ? transitionOf(uid, resourceVersion, undefined)
          : transitionOf(uid, change.previous?.metadata.resourceVersion, resourceVersion);
      const reached = new Map<Slot, string>();
      for (const { fn, route } of this.#routes) {
        if (formatKind(route.kind) !== formatKind(change.object)) continue;
        const object = withKey(route.watchId, change.object.metadata);
        for (const key of this.#keysFor(fn, route, change)) reached.set(this.slotOf(fn, key), object);
      }
      for (const [slot, object] of reached) {
        if (!slot.own.absorb({ type: "event", id: "", stateSequence: 0, object, transition })) this.woken.add(slot);
      }
    }
    const [mistake] = this.#mistakes.splice(0);
    if (mistake) throw mistake;
  }

  /** The key whose timer, retry or tick comes first. */
  get earliest(): { slot: Slot; due: number } | undefined {
    const timers = [...this.slots.values()].flatMap((slot) =>
      [slot.schedule.due, slot.ticks?.next].flatMap((due) => (due === undefined ? [] : { slot, due })),
    );
    return timers.sort((a, b) => a.due - b.due)[0];
  }

  #keysFor(fn: Declared, route: Route, { type, object, previous }: Change): Key[] {
    const seen = { type, object: asCached(object, route.kind), previous: previous && asCached(previous, route.kind) };
    const keys = route.keys(seen as Change);
    const index = fn.indexes.find(({ name }) => name === route.index);
    if (!index || !keys[0]) return keys;
    return keysUnder(this.store, fn, { index, value: formatKey(keys[0]) }, this.reporterFor(fn));
  }
}
