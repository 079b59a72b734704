import type { KubeObject } from "../kinds/object.ts";

/** Hears of changes, one call at a time: a promise that it returns is awaited. The store may be ahead of it. */
export interface EventHandler<T extends KubeObject = KubeObject> {
  /** `initial`: the object was already there when the informer synced, or when this handler was added. */
  onAdd?(object: T, details: { initial: boolean }): unknown;
  /** On a resync, both are the same object. */
  onUpdate?(previous: T, object: T): unknown;
  /** `tombstone`: the deletion itself was missed, so the object is the last version known and may be stale. */
  onDelete?(object: T, details: { tombstone: boolean }): unknown;
}

export interface HandlerOptions {
  /** Milliseconds between replays of the store as updates; 0 is never, and 1000 the least. Default: the informer's. */
  resyncPeriod?: number;
  /** How many events may wait before those of one key are folded together. The default is 1024. */
  bufferSize?: number;
}

export interface HandlerRegistration {
  /** Whether the handler has dealt with every initial add. */
  readonly hasSynced: boolean;
  /** Rejects if the signal aborts, the handler is removed or the informer stops first. */
  waitForSync(signal?: AbortSignal): Promise<void>;
  /** Drops waiting events. A call in progress finishes by itself. */
  remove(): void;
}
