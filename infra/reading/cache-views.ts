import {
  formatKey,
  Informer,
  type Index,
  type Key,
  type Kind,
  type KubeObject,
  type ObjectSource,
} from "../../shared/index.ts";
import { familyOf } from "../bridge/wanted.ts";
import { valuesOf } from "../indexes/postings.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import type { Store } from "../state/store.ts";
import type { Logger } from "../telemetry/telemetry.ts";

/** A NATS that hangs must not use up the time that the live read needs. */
const PATIENCE_MS = 500;
const FILED = "filed";

export type CacheStore = Pick<Store, "get" | "checkpoint">;

/** What an index's informer keeps of an object. */
type Filed = KubeObject & { values: readonly string[] };

/** An informer's positions mean something only in the lineage that it was started in. */
type Views<T extends KubeObject> = Map<string, { informer: Informer<T>; lineage: string }>;

/** The cache, for readers that cannot wait for it: every method answers undefined rather than late or wrongly. */
export abstract class CacheViews {
  /** The fields that any service has declared secret, as last heard, by `familyOf`. */
  secrets: Record<string, readonly string[]> = {};
  /** Undefined while it cannot be reached. */
  abstract readonly store: CacheStore | undefined;
  protected abstract readonly source: ObjectSource;
  #shunnedUntil = 0;
  #wantedIndexes: string[] = [];
  readonly #lists: Views<KubeObject> = new Map();
  readonly #indexes: Views<Filed> = new Map();

  constructor(private readonly log: Logger) {}

  /** The checkpoint of a watch that is working now. */
  protected abstract working(watchId: string): Checkpoint | undefined;

  /** Drops the views of all other watches and indexes. */
  keep(watchIds: string[], indexIds: string[]): void {
    this.#wantedIndexes = indexIds;
    retain(this.#lists, watchIds);
    retain(this.#indexes, indexIds);
  }

  /** Starts on these indexes before anyone asks. */
  warm(indexes: readonly Index[]): void {
    for (const index of indexes) this.#indexView(index);
  }

  secretPaths(kind: Kind): readonly string[] {
    const family = familyOf(kind);
    return (Object.hasOwn(this.secrets, family) && this.secrets[family]) || [];
  }

  /** The checkpoint of a kind that can be read from the cache now. */
  checkpoint(kind: Kind): Checkpoint | undefined {
    const checkpoint = performance.now() > this.#shunnedUntil ? this.working(watchId(kind)) : undefined;
    // Until the bridge has heard of a secret field, it stores it.
    return kind.secret.every((path) => checkpoint?.secret.includes(path)) ? checkpoint : undefined;
  }

  async get(kind: Kind, key: Key): Promise<{ object: KubeObject | undefined } | undefined> {
    const lineage = this.checkpoint(kind)?.lineage;
    if (!lineage) return undefined;
    return this.#quickly(async (store) => {
      const object = await store.get(kind, withKey(watchId(kind), key), lineage);
      return object === "unsure" ? undefined : { object };
    });
  }

  /** The first call starts the informer, and is not answered. */
  informer(kind: Kind): Informer | undefined {
    const checkpoint = this.checkpoint(kind);
    if (!checkpoint) return undefined;
    const informer = this.#view(this.#lists, watchId(kind), checkpoint, () => new Informer(this.source, kind));
    return informer.hasSynced && informer.position >= checkpoint.stateSequence ? informer : undefined;
  }

  /** The keys under a value, as of the resourceVersion given or later. */
  async filed(index: Index, value: string): Promise<{ keys: Map<string, Key>; resourceVersion: string } | undefined> {
    const informer = this.#indexView(index);
    if (!informer?.hasSynced) return undefined;
    const started = this.#indexes.get(indexId(index))?.lineage;
    return this.#quickly(async (store) => {
      const { resume, lineage, stateSequence = 0 } = (await store.checkpoint(index.kind)) ?? {};
      if (!resume || lineage !== started) return undefined;
      await informer.waitForPosition(stateSequence, AbortSignal.timeout(PATIENCE_MS));
      const found = informer.lister
        .byIndex(FILED, value)
        .map(({ metadata: { namespace, name } }) => ({ namespace, name }));
      return { keys: new Map(found.map((key) => [formatKey(key), key])), resourceVersion: resume.resourceVersion };
    });
  }

  #quickly<T>(read: (store: CacheStore) => Promise<T | undefined>): Promise<T | undefined> {
    const { store } = this;
    if (!store) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#shunnedUntil = performance.now() + 4 * PATIENCE_MS;
        resolve(undefined);
      }, PATIENCE_MS);
      void read(store)
        .then(resolve, () => resolve(undefined))
        .finally(() => clearTimeout(timer));
    });
  }

  #indexView(index: Index): Informer<Filed> | undefined {
    const id = indexId(index);
    const checkpoint = this.#wantedIndexes.includes(id) ? this.checkpoint(index.kind) : undefined;
    return checkpoint && this.#view(this.#indexes, id, checkpoint, () => indexInformer(this.source, index));
  }

  #view<T extends KubeObject>(
    views: Views<T>,
    id: string,
    { lineage }: Checkpoint,
    create: () => Informer<T>,
  ): Informer<T> {
    const view = views.get(id);
    if (view?.lineage === lineage) return view.informer;
    void view?.informer.stop();
    const informer = create();
    views.set(id, { informer, lineage });
    informer.addErrorHandler((error) => this.log.debug({ error: error.message }, "informer trouble"));
    informer.start();
    return informer;
  }
}

export function indexId({ kind, name }: Pick<Index, "kind" | "name">): string {
  return `${watchId(kind)} ${name}`;
}

/** Keeps only names and values, so that indexing every Pod takes little memory. */
function indexInformer(source: ObjectSource, index: Index): Informer<Filed> {
  return new Informer(source, index.kind as Kind<Filed>, {
    indexers: [{ name: FILED, values: ({ values }) => values }],
    transform(object) {
      const { apiVersion, kind, metadata } = object;
      const { namespace, name, uid, resourceVersion } = metadata;
      return { apiVersion, kind, metadata: { namespace, name, uid, resourceVersion }, values: valuesOf(index, object) };
    },
  });
}

function retain<T extends KubeObject>(views: Views<T>, wanted: string[]): void {
  for (const [id, { informer }] of views) if (!wanted.includes(id) && views.delete(id)) void informer.stop();
}
