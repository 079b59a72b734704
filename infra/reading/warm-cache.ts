import {
  formatKey,
  Informer,
  type Index,
  type Key,
  type Kind,
  type KubeObject,
  type ObjectSource,
} from "../../shared/index.ts";
import { familyOf, wantedWatches } from "../bridge/wanted.ts";
import { valuesOf } from "../indexes/postings.ts";
import type { ApiClient } from "../kube/client.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, onAbort, pause, together } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { guardStreams, openPlatform, type Platform } from "../nats/layout.ts";
import { digest, watchId, withKey } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import { Directory } from "../state/directory.ts";
import { registrationKey, REGISTRY, type Registration } from "../state/registry.ts";
import { stateSource } from "../state/source.ts";
import { Store } from "../state/store.ts";
import { Health } from "../telemetry/health.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

/** A NATS that hangs must not use up the time that the live read needs. */
const PATIENCE_MS = 500;
const SECRETS_EVERY_MS = 5000;
const RENEW_EVERY_MS = 60_000;
const REGISTRATION_LASTS_MS = 600_000;
const FILED = "filed";

/** What an index's informer keeps of an object. */
type Filed = KubeObject & { values: readonly string[] };

/** An informer's positions mean something only in the lineage that it was started in. */
type Views<T extends KubeObject> = Map<string, { informer: Informer<T>; lineage: string }>;

/** The cache, for readers that cannot wait for it: every method answers undefined rather than late or wrongly. */
export class WarmCache {
  /** Undefined while NATS cannot be reached. */
  platform: Platform | undefined;
  #open: { store: Store; directory: Directory } | undefined;
  #kinds = new Map<string, Kind>();
  #shunnedUntil = 0;
  #secrets = new Map<string, readonly string[]>();
  readonly #changed = new Bell();
  readonly #lists: Views<KubeObject> = new Map();
  readonly #indexes: Views<Filed> = new Map();
  #wantedIndexes = new Map<string, Index>();
  readonly #source: ObjectSource;

  constructor(
    private readonly api: ApiClient,
    private readonly telemetry: Telemetry,
    private readonly service: Pick<Service, "name" | "namespaces">,
  ) {
    const open = (): Promise<Store> =>
      this.#open ? Promise.resolve(this.#open.store) : Promise.reject(new Error("NATS is down"));
    this.#source = stateSource(open, service.namespaces);
  }

  /** Says what to keep cached from now on. */
  want(reads: readonly Kind[], indexes: readonly Index[]): void {
    const kinds = new Map([...reads, ...indexes.map(({ kind }) => kind)].map((kind) => [JSON.stringify(kind), kind]));
    if ([...kinds.keys()].sort().join() !== [...this.#kinds.keys()].sort().join()) {
      this.#kinds = kinds;
      this.#changed.ring();
    }
    retain(this.#lists, [...kinds.values()].map(watchId));
    this.#wantedIndexes = new Map(indexes.map((index) => [indexId(index), index]));
    retain(this.#indexes, [...this.#wantedIndexes.keys()]);
    for (const index of indexes) this.#indexView(index);
  }

  /** Keeps the wanted kinds watched until the signal aborts. */
  async run(bus: Bus, signal: AbortSignal): Promise<void> {
    await supervise("admission-cache", this.telemetry, signal, async (working) => {
      const platform = (this.platform = await openPlatform(bus, "create"));
      await together(signal, [
        (scope) => guardStreams([platform.state, platform.control], scope),
        async (scope) => {
          for (; !scope.aborted; await pause(SECRETS_EVERY_MS, scope)) {
            const registry = await platform.control.entries<Registration>(REGISTRY, scope);
            const watched = wantedWatches([...registry.values()].map(({ value }) => value));
            this.#secrets = new Map([...watched.values()].map((kind) => [familyOf(kind), kind.secret]));
          }
        },
        async (scope) => {
          while (!scope.aborted) await this.#follow(platform, scope, working);
        },
      ]).finally(() => (this.#open = this.platform = undefined));
    });
  }

  /** The fields of a kind that any service has declared secret, as last heard. */
  secretPaths(kind: Kind): readonly string[] {
    return this.#secrets.get(familyOf(kind)) ?? [];
  }

  /** The checkpoint of a watch that is working now. */
  checkpoint(kind: Kind): Checkpoint | undefined {
    const { directory } = this.#open ?? {};
    const id = watchId(kind);
    const usable = directory?.available(id) && directory.steadyFor(id) > 0 && performance.now() > this.#shunnedUntil;
    const checkpoint = usable ? directory?.checkpoint(id) : undefined;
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
    const informer = this.#view(this.#lists, watchId(kind), checkpoint, () => new Informer(this.#source, kind));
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

  /** Registers the wanted kinds and follows their watches, until others are wanted. */
  async #follow(platform: Platform, signal: AbortSignal, working: () => void): Promise<void> {
    const kinds = [...this.#kinds.values()];
    const store = new Store(platform.state, () => Promise.resolve(this.api));
    const directory = new Directory(store, platform.control, new Map(kinds.map((kind) => [watchId(kind), { kind }])));
    const outdated = new AbortController();
    const unlink = onAbort(signal, () => outdated.abort());
    void this.#changed.wait(outdated.signal).then(() => outdated.abort());
    this.#open = { store, directory };
    await together(outdated.signal, [
      // A watch that has stopped is the bridge's to report: here it only means live reads.
      (scope) => directory.follow(new Health(), scope, working),
      async (scope) => {
        for (; kinds.length > 0 && !scope.aborted; await pause(RENEW_EVERY_MS, scope)) {
          const registration: Registration = {
            kinds,
            expiresAt: new Date(Date.now() + REGISTRATION_LASTS_MS).toISOString(),
          };
          // With one more token than a dispatcher's, so that dispatchers do not withdraw it.
          const key = registrationKey(this.service.name, `admission.${digest(JSON.stringify(kinds))}`);
          await platform.control.put(key, registration);
        }
      },
    ]).finally(() => {
      unlink();
      outdated.abort();
    });
  }

  #quickly<T>(read: (store: Store) => Promise<T | undefined>): Promise<T | undefined> {
    const { store } = this.#open ?? {};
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

  #indexView(asked: Index): Informer<Filed> | undefined {
    const id = indexId(asked);
    const index = this.#wantedIndexes.get(id);
    const checkpoint = index && this.checkpoint(index.kind);
    return checkpoint && this.#view(this.#indexes, id, checkpoint, () => indexInformer(this.#source, index));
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
    informer.addErrorHandler((error) => this.telemetry.log.debug({ error: error.message }, "informer trouble"));
    informer.start();
    return informer;
  }
}

function indexId({ kind, name }: Index): string {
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
