import { DeclarationError, KindUnavailableError } from "../errors.ts";
import type { KubeObject } from "../kinds/object.ts";
import { Backlog, type Notice } from "./backlog.ts";
import type { EventHandler, HandlerOptions, HandlerRegistration } from "./handler.ts";
import { checkResyncPeriod } from "./resync.ts";
import { Waits } from "./waits.ts";

/** What a subscription needs of its informer. */
interface Publisher<T extends KubeObject> {
  objects: ReadonlyMap<string, T>;
  report(what: string, cause: unknown): void;
  unsubscribe(): void;
}

/**
 * Runs one handler from its own backlog. Calls never overlap, and never start within the task that changes the store,
 * so a handler sees no half-applied listing.
 */
export class Subscription<T extends KubeObject> implements HandlerRegistration {
  readonly #publisher: Publisher<T>;
  readonly #handler: EventHandler<T>;
  readonly #backlog: Backlog<T>;
  readonly #resyncPeriod: number;
  readonly #waits = new Waits();
  #resyncTimer: NodeJS.Timeout | undefined;
  #begun = false;
  #delivering = false;
  #removed = false;

  constructor(publisher: Publisher<T>, handler: EventHandler<T>, options: HandlerOptions) {
    const { resyncPeriod = 0, bufferSize = 1024 } = options;
    if (!handler.onAdd && !handler.onUpdate && !handler.onDelete) {
      throw new DeclarationError("an event handler needs one of onAdd, onUpdate and onDelete");
    }
    if (!Number.isInteger(bufferSize) || bufferSize < 0) {
      throw new DeclarationError(`bufferSize must be a whole number, not ${String(bufferSize)}`);
    }
    this.#publisher = publisher;
    this.#handler = handler;
    this.#backlog = new Backlog(bufferSize);
    this.#resyncPeriod = checkResyncPeriod(resyncPeriod);
  }

  get hasSynced(): boolean {
    return this.#begun && !this.#backlog.hasInitialAdds;
  }

  waitForSync(signal?: AbortSignal): Promise<void> {
    return this.#waits.until(() => this.hasSynced, signal);
  }

  remove(): void {
    this.#removed = true;
    clearInterval(this.#resyncTimer);
    this.#publisher.unsubscribe();
    this.#waits.close(new KindUnavailableError("the handler was removed, or its informer stopped, before it synced"));
  }

  /** Sends the store as initial adds and starts resyncing. Call once, when the store is synced. */
  begin(): void {
    const { objects } = this.#publisher;
    for (const [key, object] of objects) this.notify(key, { type: "add", object, initial: true });
    this.#begun = true;
    this.#waits.recheck();
    if (this.#resyncPeriod === 0) return;
    this.#resyncTimer = setInterval(() => {
      for (const [key, object] of objects) this.notify(key, { type: "update", object, previous: object });
    }, this.#resyncPeriod).unref();
  }

  notify(key: string, notice: Notice<T>): void {
    this.#backlog.push(key, notice);
    if (this.#delivering) return;
    this.#delivering = true;
    queueMicrotask(() => void this.#deliver());
  }

  async #deliver(): Promise<void> {
    for (const [key, notice] of this.#backlog.drain()) {
      if (this.#removed) return;
      this.#waits.recheck();
      try {
        await this.#call(notice);
      } catch (cause) {
        this.#publisher.report(`a handler failed on the ${notice.type} of ${key}`, cause);
      }
    }
    this.#delivering = false;
    this.#waits.recheck();
  }

  #call(notice: Notice<T>): unknown {
    switch (notice.type) {
      case "add":
        return this.#handler.onAdd?.(notice.object, { initial: notice.initial });
      case "update":
        return this.#handler.onUpdate?.(notice.previous, notice.object);
      case "delete":
        return this.#handler.onDelete?.(notice.object, { tombstone: notice.tombstone });
    }
  }
}
