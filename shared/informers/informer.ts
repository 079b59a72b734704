import { DeclarationError, KindUnavailableError } from "../errors.ts";
import { formatKind, isKind, type Kind } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";
import { compileFilter, type InformerFilter } from "./filter.ts";
import type { EventHandler, HandlerOptions, HandlerRegistration } from "./handler.ts";
import { createLister, type Lister } from "./lister.ts";
import { Mirror } from "./mirror.ts";
import { checkResyncPeriod } from "./resync.ts";
import type { ObjectSource } from "./source.ts";
import { Store, type Indexer } from "./store.ts";
import { Subscription } from "./subscription.ts";
import { Waits } from "./waits.ts";

export interface InformerOptions<T extends KubeObject = KubeObject> extends InformerFilter {
  /** For handlers that name none, in milliseconds. The default is 0: never. */
  resyncPeriod?: number;
  indexers?: readonly Indexer<T>[];
  /** Reshapes each object after the filter and before it is stored. It gets a copy, which it may edit and return. */
  transform?(this: void, object: T): T;
}

/** An in-memory view of one kind that follows a feed, and tells handlers what changes. Get one from a factory. */
export class Informer<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  readonly lister: Lister<T>;
  readonly #source: ObjectSource;
  readonly #namespace: string | undefined;
  readonly #resyncPeriod: number;
  readonly #store: Store<T>;
  readonly #mirror: Mirror<T>;
  readonly #subscriptions = new Set<Subscription<T>>();
  readonly #errorHandlers = new Set<(error: Error) => unknown>();
  readonly #waits = new Waits();
  readonly #lifetime = new AbortController();
  #following: Promise<void> | undefined;
  #lastFeedError: Error | undefined;

  constructor(source: ObjectSource, kind: Kind<T>, options: InformerOptions<T> = {}) {
    if (!isKind(kind)) throw new DeclarationError("an informer needs a kind from defineKind");
    this.kind = kind;
    this.#source = source;
    this.#namespace = options.namespace || undefined;
    this.#resyncPeriod = checkResyncPeriod(options.resyncPeriod ?? 0);
    this.#store = new Store(this.#reportFailure);
    this.#mirror = new Mirror({
      store: this.#store,
      matches: compileFilter(options),
      transform: options.transform,
      report: this.#reportFailure,
      onSynced: () => this.#subscriptions.forEach((subscription) => subscription.begin()),
      notify: (key, notice) => this.#subscriptions.forEach((subscription) => subscription.notify(key, notice)),
    });
    this.lister = createLister(kind, this.#namespace, () => this.#syncedStore());
    for (const indexer of options.indexers ?? []) this.addIndexer(indexer);
  }

  /** Whether the first listing is in the store. It stays true, so it says nothing about freshness. */
  get hasSynced(): boolean {
    return this.#mirror.hasSynced;
  }

  /** How far into its source the store has got. */
  get position(): number {
    return this.#mirror.position;
  }

  get state(): "new" | "running" | "stopped" {
    if (this.#lifetime.signal.aborted) return "stopped";
    return this.#following ? "running" : "new";
  }

  /** Opens the feed and returns at once. It does nothing if running, and throws if stopped. */
  start(): void {
    if (this.state === "stopped") throw this.#unavailable("has stopped");
    this.#following ??= this.#follow();
  }

  /** Stops for good, for everyone who shares it. Resolves once the feed has closed; the last state stays readable. */
  async stop(): Promise<void> {
    this.#halt();
    await this.#following;
  }

  /** Rejects with the signal's reason, or with KindUnavailableError if the informer stops first. */
  waitForSync(signal?: AbortSignal): Promise<void> {
    return this.#waits.until(() => this.hasSynced, signal);
  }

  /** Like `waitForSync`, and also until the store shows everything up to this position in the source. */
  waitForPosition(position: number, signal?: AbortSignal): Promise<void> {
    return this.#waits.until(() => this.#mirror.hasReached(position), signal);
  }

  /** Adds a handler, which first gets an add for each stored object. */
  addEventHandler(handler: EventHandler<T>, options: HandlerOptions = {}): HandlerRegistration {
    if (this.state === "stopped") throw this.#unavailable("has stopped");
    const subscription: Subscription<T> = new Subscription(
      {
        objects: this.#store.objects,
        report: this.#reportFailure,
        unsubscribe: () => this.#subscriptions.delete(subscription),
      },
      handler,
      { ...options, resyncPeriod: options.resyncPeriod ?? this.#resyncPeriod },
    );
    this.#subscriptions.add(subscription);
    if (this.hasSynced) subscription.begin();
    return subscription;
  }

  /**
   * Hears of trouble in the feed, and of a handler, indexer or transform that threw (as the error's `cause`). With no
   * error handler, these become process warnings. Returns a function that removes it.
   */
  addErrorHandler(handler: (error: Error) => unknown): () => void {
    this.#errorHandlers.add(handler);
    return () => void this.#errorHandlers.delete(handler);
  }

  /** Adds an index, at any time. Adding the same indexer again does nothing; another of the same name is an error. */
  addIndexer(indexer: Indexer<T>): void {
    this.#store.addIndexer(indexer);
  }

  async #follow(): Promise<void> {
    const { signal } = this.#lifetime;
    try {
      for await (const steps of this.#source.feed(this.kind, this.#namespace, signal)) {
        for (const step of steps) {
          if (signal.aborted) return;
          if (step.type === "error") this.#reportFeedError(step.error);
          else this.#mirror.apply(step);
        }
        this.#waits.recheck();
      }
      if (!signal.aborted) this.#reportFeedError(this.#unavailable("lost its feed"));
    } catch (cause) {
      if (!signal.aborted) this.#reportFeedError(this.#unavailable("lost its feed", cause));
    } finally {
      this.#halt();
    }
  }

  #halt(): void {
    this.#lifetime.abort();
    for (const subscription of this.#subscriptions) subscription.remove();
    this.#waits.close(this.#unavailable("has stopped"));
  }

  #syncedStore(): Store<T> {
    if (this.hasSynced) return this.#store;
    throw this.#unavailable(this.state === "new" ? "has not been started" : "has not synced");
  }

  #unavailable(problem: string, cause: unknown = this.#lastFeedError): KindUnavailableError {
    return new KindUnavailableError(`the informer for ${formatKind(this.kind)} ${problem}`, { cause });
  }

  #reportFeedError(error: Error): void {
    this.#lastFeedError = error;
    this.#report(error);
  }

  readonly #reportFailure = (what: string, cause: unknown): void => {
    const reason = cause instanceof Error ? `: ${cause.message}` : "";
    this.#report(new Error(`${formatKind(this.kind)}: ${what}${reason}`, { cause }));
  };

  #report(error: Error): void {
    if (this.#errorHandlers.size === 0) process.emitWarning(error);
    for (const handler of this.#errorHandlers) {
      // Deferred, so that it cannot see or disturb a store that is being changed.
      Promise.resolve(error)
        .then(handler)
        .catch(() => process.emitWarning(error));
    }
  }
}
