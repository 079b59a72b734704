import { DeclarationError, KindUnavailableError } from "../errors.ts";
import { formatKind, isKind, type Kind } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";
import { formatFilter, type InformerFilter } from "./filter.ts";
import { Informer, type InformerOptions } from "./informer.ts";
import type { Lister } from "./lister.ts";
import type { ObjectSource } from "./source.ts";

/** What every informer of a factory gets, unless its request says otherwise. */
export interface InformerDefaults extends InformerFilter {
  resyncPeriod?: number;
  transform?<T extends KubeObject>(this: void, object: T): T;
  /** An error handler for every informer. */
  onError?(this: void, error: Error, kind: Kind): unknown;
}

export interface InformerRequest<T extends KubeObject = KubeObject> extends InformerOptions<T> {
  /** With false, the informer is the caller's alone. The factory still starts it and shuts it down. */
  shared?: boolean;
}

/**
 * Hands out informers, one for all requests with the same kind and filter.
 *
 * @example
 * const pods = informers.lister(Pod, { selector: "app=shop" });
 * informers.start();
 * await informers.waitForCacheSync();
 * pods.list({ namespace: "shop" });
 */
export class InformerFactory {
  readonly #source: ObjectSource;
  readonly #defaults: InformerDefaults;
  readonly #registered = new Map<string | symbol, { informer: Informer; options: InformerOptions }>();
  #isShutDown = false;

  constructor(source: ObjectSource, defaults: InformerDefaults = {}) {
    this.#source = source;
    this.#defaults = defaults;
  }

  /**
   * Registers an informer, or gives the one that is registered. The first request settles `transform` and
   * `resyncPeriod`: a later one may leave them out, but not differ.
   */
  informer<T extends KubeObject>(kind: Kind<T>, request: InformerRequest<NoInfer<T>> = {}): Informer<T> {
    this.#checkOpen();
    if (!isKind(kind)) throw new DeclarationError("an informer needs a kind from defineKind");
    for (const [identity, { informer }] of this.#registered) {
      if (informer.state === "stopped") this.#registered.delete(identity);
    }

    const options = this.#withDefaults(request);
    const identity = request.shared === false ? Symbol() : identify(kind, options);
    const existing = this.#registered.get(identity);
    if (existing) {
      checkAgreement(kind, request, existing.options);
      const informer = existing.informer as Informer<T>;
      for (const indexer of request.indexers ?? []) informer.addIndexer(indexer);
      return informer;
    }

    const informer = new Informer(this.#source, kind, options);
    const { onError } = this.#defaults;
    if (onError) informer.addErrorHandler((error) => onError(error, kind));
    this.#registered.set(identity, { informer, options });
    return informer;
  }

  /** The lister of `informer(kind, request)`. */
  lister<T extends KubeObject>(kind: Kind<T>, request?: InformerRequest<NoInfer<T>>): Lister<T> {
    return this.informer(kind, request).lister;
  }

  /** Starts the informers registered so far, and returns at once. Call it again after registering more. */
  start(): void {
    this.#checkOpen();
    for (const informer of this.#informers()) if (informer.state === "new") informer.start();
  }

  /** Waits for the started informers and tells of each whether it synced: false if it stopped or the signal aborted. */
  async waitForCacheSync(signal?: AbortSignal): Promise<Map<Informer, boolean>> {
    const started = this.#informers().filter(({ state }) => state !== "new");
    // In turn, so that the signal has one listener however many informers there are.
    for (const informer of started) await informer.waitForSync(signal).catch(() => undefined);
    return new Map(started.map((informer) => [informer, informer.hasSynced]));
  }

  /** Stops every informer, resolves once their feeds have closed, and refuses further use. */
  async shutdown(): Promise<void> {
    this.#isShutDown = true;
    await Promise.all(this.#informers().map((informer) => informer.stop()));
  }

  #informers(): Informer[] {
    return [...this.#registered.values()].map(({ informer }) => informer);
  }

  #withDefaults<T extends KubeObject>(request: InformerRequest<T>): InformerOptions<T> {
    const defaults = this.#defaults;
    return {
      namespace: request.namespace ?? defaults.namespace,
      selector: request.selector ?? defaults.selector,
      fieldSelector: request.fieldSelector ?? defaults.fieldSelector,
      resyncPeriod: request.resyncPeriod ?? defaults.resyncPeriod ?? 0,
      transform: request.transform ?? defaults.transform,
      indexers: request.indexers,
    };
  }

  #checkOpen(): void {
    if (this.#isShutDown) throw new KindUnavailableError("the informer factory has been shut down");
  }
}

function identify(kind: Kind, filter: InformerFilter): string {
  return JSON.stringify([formatKind(kind), kind.projection, kind.secret.toSorted(), formatFilter(filter)]);
}

function checkAgreement<T extends KubeObject>(kind: Kind, request: InformerOptions<T>, settled: InformerOptions): void {
  for (const option of ["transform", "resyncPeriod"] as const) {
    if (request[option] === undefined || request[option] === settled[option]) continue;
    throw new DeclarationError(
      `the shared informer for ${formatKind(kind)} was created with another ${option}: ask with shared: false`,
    );
  }
}
