import { formatKey, type KubeObject } from "../kinds/object.ts";
import type { Notice } from "./backlog.ts";
import { deepFreeze } from "./freeze.ts";
import type { FeedStep } from "./source.ts";
import type { Store } from "./store.ts";

interface MirrorOptions<T extends KubeObject> {
  store: Store<T>;
  matches: (object: KubeObject) => boolean;
  transform?(this: void, object: T): T;
  report: (what: string, cause: unknown) => void;
  /** Called once, when the first listing is in the store. Nothing is notified before that. */
  onSynced: () => void;
  notify(key: string, notice: Notice<T>): void;
}

/**
 * Keeps a store in step with a feed, and works out what each step means to handlers. A listing is collected aside and
 * takes effect all at once when it is complete, so one that breaks off changes nothing.
 */
export class Mirror<T extends KubeObject> {
  readonly #options: MirrorOptions<T>;
  #listing: Map<string, T> | undefined;
  #synced = false;
  #position = 0;

  constructor(options: MirrorOptions<T>) {
    this.#options = options;
  }

  get hasSynced(): boolean {
    return this.#synced;
  }

  get position(): number {
    return this.#listing ? 0 : this.#position;
  }

  /** Whether the store shows everything up to a position in the source. */
  hasReached(position: number): boolean {
    return this.#synced && !this.#listing && this.#position >= position;
  }

  apply(step: Exclude<FeedStep, { type: "error" }>): void {
    switch (step.type) {
      case "listing":
        this.#listing = new Map();
        // A source that was wiped counts from the start again.
        this.#position = 0;
        return;
      case "listed":
        return this.#finishListing();
      case "position":
        this.#position = step.position;
        return;
      case "upsert":
        return this.#upsert(formatKey(step.object.metadata), step.object);
      case "delete":
        return this.#remove(formatKey(step.object.metadata), step.object);
    }
  }

  #upsert(key: string, received: KubeObject): void {
    if (!this.#options.matches(received)) return this.#remove(key, received);
    // A failed transform must not look like a deletion, so the version before stays.
    const object = this.#prepare(key, received) ?? this.#listing?.get(key) ?? this.#options.store.objects.get(key);
    if (!object) return;
    if (this.#listing) this.#listing.set(key, object);
    else this.#put(key, object);
  }

  #remove(key: string, received: KubeObject): void {
    if (this.#listing) return void this.#listing.delete(key);
    const stored = this.#options.store.objects.get(key);
    if (!stored) return;
    const tombstone = stored.metadata.uid !== received.metadata.uid;
    // Handlers only ever get objects that pass the filter.
    const final = !tombstone && this.#options.matches(received) ? this.#prepare(key, received) : undefined;
    this.#drop(key, final ?? stored, tombstone);
  }

  #finishListing(): void {
    const listing = this.#listing;
    if (!listing) return;
    this.#listing = undefined;
    for (const [key, stored] of this.#options.store.objects) {
      if (!listing.has(key)) this.#drop(key, stored, true);
    }
    for (const [key, object] of listing) this.#put(key, object);
    if (this.#synced) return;
    this.#synced = true;
    this.#options.onSynced();
  }

  #put(key: string, object: T): void {
    const previous = this.#options.store.objects.get(key);
    this.#options.store.set(key, object);
    if (previous && previous.metadata.uid === object.metadata.uid) {
      return this.#notify(key, { type: "update", object, previous });
    }
    if (previous) this.#notify(key, { type: "delete", object: previous, tombstone: true });
    this.#notify(key, { type: "add", object, initial: false });
  }

  #drop(key: string, object: T, tombstone: boolean): void {
    this.#options.store.delete(key);
    this.#notify(key, { type: "delete", object, tombstone });
  }

  #notify(key: string, notice: Notice<T>): void {
    if (this.#synced) this.#options.notify(key, notice);
  }

  /** The object as it is stored, or undefined if the transform failed. */
  #prepare(key: string, received: KubeObject): T | undefined {
    const { transform, report } = this.#options;
    if (!transform) return deepFreeze(received as T);
    try {
      // The source may hand the same object to other informers.
      const object = transform(structuredClone(received) as T);
      if (!object?.metadata) throw new TypeError("it must return the object, with its metadata");
      return deepFreeze(object);
    } catch (cause) {
      report(`the transform failed on ${key}`, cause);
      return undefined;
    }
  }
}
