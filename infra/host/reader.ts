import {
  compileSelector,
  DeclarationError,
  formatKind,
  formatSelector,
  isApiError,
  NotFoundError,
  Secret,
  type Index,
  type Informer,
  type Key,
  type Kind,
  type KubeObject,
  type LabelSelector,
} from "../../shared/index.ts";
import { valuesOf } from "../indexes/postings.ts";
import { asMetadata, getObject, listPages, notServed } from "../kube/resources.ts";
import { inChunks, pause } from "../loops/waiting.ts";
import { watchOf, withKey } from "../nats/subjects.ts";
import { redact, secretValues } from "../secrets/redact.ts";
import { inScope } from "./declarations.ts";
import { copy } from "./json.ts";
import type { RunScope, Served, Target } from "./scope.ts";

const LOOKUPS_AT_ONCE = 64;

/** `whole`: it came from the API server, with nothing left out. */
interface Known {
  object: KubeObject | undefined;
  whole: boolean;
}

/** A run's reads. Whatever the key has written and the cache may not show yet is read from the API server. */
export class Reader {
  /** The latest that this run has read or written. Functions get copies, so these stay as the server has them. */
  readonly #known = new Map<string, Known>();
  readonly #written: Map<string, Key>;

  constructor(private readonly scope: RunScope) {
    this.#written = new Map(scope.request.unconfirmed.map(({ object, key }) => [object, key]));
  }

  async get(kind: Kind, key: Key, live = false): Promise<KubeObject | undefined> {
    const { definition, uses } = this.scope.fn;
    const metadataOnly = definition.readsAnyMetadata && !definition.writesUndeclared;
    if (live && metadataOnly && !uses.has(formatKind(kind))) return this.#getUndeclared(kind, key);
    const target = this.scope.locate(await this.scope.serve(kind), key);
    const { object } = await (live ? this.#fetch(target) : this.#read(target));
    // However it was obtained, an ordinary read shows what the cache would.
    return object && (live || !target.served.cached ? copy(object) : redact(copy(object), target.served.kind));
  }

  /** The version for a write to compare itself with: complete, or at least in `part`, and with `fresh` live. */
  async base(target: Target, fresh: boolean, part?: "status"): Promise<KubeObject | undefined> {
    const { projection, secret } = target.served.kind;
    const cacheIsPartial = projection === "metadata" || secret.some((path) => !part || path.split(".")[0] === part);
    const mustFetch = fresh || (cacheIsPartial && !this.#known.get(target.id)?.whole);
    return (await (mustFetch ? this.#fetch(target) : this.#read(target))).object;
  }

  /** Whether an ordinary read finds the object. */
  async isKnown(target: Target): Promise<boolean> {
    return !!(await this.#read(target)).object;
  }

  /** The latest that this run has seen, without reading. */
  peek({ id }: Target): KubeObject | undefined {
    return this.#known.get(id)?.object;
  }

  /** Notes the result of a write, or with `"unknown"` that only the API server can tell. */
  wrote({ id, key, served }: Target, object: KubeObject | undefined | "unknown"): void {
    this.#written.set(id, key);
    if (object === "unknown") this.#known.delete(id);
    else this.#known.set(id, { object: this.#guard(served, object), whole: true });
  }

  async list(
    kind: Kind,
    { namespace, selector, live }: { namespace?: string; selector?: LabelSelector; live?: boolean } = {},
  ): Promise<KubeObject[]> {
    const { scope } = this;
    const served = await scope.serve(kind);
    const within = served.resource.namespaced ? namespace : undefined;
    scope.checkNamespace(within);
    const record = { list: served.watchId, namespace: within, selector: selector && formatSelector(selector) };
    if (live || !served.cached || scope.request.live) {
      scope.reads.push({ ...record, live: true });
      const objects = await this.#listLive(served, within, record.selector);
      return live || !served.cached ? objects : objects.map((object) => redact(object, served.kind));
    }
    const informer = await this.#syncedInformer(served);
    scope.reads.push({ ...record, stateSequence: informer.position });
    const cached = informer.lister.list({ namespace: within, selector });
    const written = this.#writtenOf(served).filter((key) => !within || key.namespace === within);
    if (written.length === 0) return cached;
    const matches = compileSelector(selector ?? "");
    const own = (await this.#getAll(kind, written)).filter(({ metadata }) => matches(metadata.labels));
    return [...cached.filter(({ metadata }) => !this.#written.has(withKey(served.watchId, metadata))), ...own];
  }

  async lookup(asked: Index, value: string): Promise<KubeObject[]> {
    const { fn, host, reads } = this.scope;
    const label = formatKind(asked.kind);
    const index = fn.indexes.find(({ name, kind }) => name === asked.name && formatKind(kind) === label);
    if (!index) throw new DeclarationError(`${fn.name} has not declared the index "${asked.name}" of ${label}`);
    const served = await this.scope.serve(index.kind);
    reads.push({ index: `${served.watchId}.${index.name}`, value });
    const candidates = [...(await host.indexes.find(fn, index, value)), ...this.#writtenOf(served)];
    const unique = new Map(candidates.map((key) => [withKey("", key), key]));
    // An index may name objects that have since changed or gone.
    return (await this.#getAll(index.kind, [...unique.values()])).filter((object) =>
      valuesOf(index, object).includes(value),
    );
  }

  async informer(kind: Kind): Promise<Informer<KubeObject>> {
    const served = await this.scope.serve(kind);
    if (!served.cached) throw new DeclarationError(`${formatKind(kind)} is declared live, so it has no informer`);
    const informer = await this.#syncedInformer(served);
    for (const key of this.scope.host.dryRun ? [] : this.#writtenOf(served)) {
      for (let delay = 10; ; delay *= 2) {
        const { object } = await this.#fetch(this.scope.locate(served, key));
        if (versionIn(informer, key) === object?.metadata.resourceVersion) break;
        await pause(delay, this.scope.signal);
      }
    }
    this.scope.reads.push({ list: served.watchId, stateSequence: informer.position });
    return informer;
  }

  async #syncedInformer({ kind, watchId }: Served): Promise<Informer<KubeObject>> {
    const { host, request, signal } = this.scope;
    const informer = host.informers.informer(kind);
    host.informers.start();
    let floor = request.floors[watchId] ?? 0;
    // A floor from before STATE was wiped or rewound might never be reached.
    if (informer.position < floor) floor = Math.min(floor, await host.store.end(watchId));
    await informer.waitForPosition(floor, signal);
    return informer;
  }

  async #listLive(served: Served, within: string | undefined, labelSelector?: string): Promise<KubeObject[]> {
    const { fn, host } = this.scope;
    const objects: KubeObject[] = [];
    for (const namespace of (!within && served.resource.namespaced && fn.namespaces) || [within]) {
      const options = { ...this.scope.call(), namespace, query: { labelSelector } };
      try {
        for await (const { items } of listPages(host.api, served.resource, options)) objects.push(...items);
      } catch (error) {
        throw isApiError(error, 404) ? notServed(served.kind) : error;
      }
    }
    for (const object of objects) this.#guard(served, object);
    return objects;
  }

  async #getUndeclared(kind: Kind, key: Key): Promise<KubeObject | undefined> {
    const { scope } = this;
    const target = scope.locate(await scope.serveUndeclared(kind), key);
    const options = { ...scope.call(), accept: asMetadata("PartialObjectMetadata") };
    const object = await getObject(scope.host.api, target.served.resource, target.key, options);
    this.#note(target.id, { object, whole: true });
    // Nobody has said which of its fields are secret, so annotations that copy them go, as they do for a Secret.
    return object && redact(copy(object), Secret);
  }

  async #getAll(kind: Kind, keys: Key[]): Promise<KubeObject[]> {
    const allowed = keys.filter(({ namespace }) => inScope(this.scope.fn, namespace));
    return (await inChunks(allowed, (key) => this.get(kind, key), LOOKUPS_AT_ONCE)).filter((found) => !!found);
  }

  #writtenOf({ watchId }: Served): Key[] {
    return [...this.#written].filter(([id]) => watchOf(id) === watchId).map(([, key]) => key);
  }

  async #read(target: Target): Promise<Known> {
    const { id, served } = target;
    const { host, request } = this.scope;
    const known = this.#known.get(id);
    if (known) return known;
    if (!served.cached || request.live || this.#written.has(id)) return this.#fetch(target);
    const object = await host.store.get(served.kind, id, served.lineage, request.floors[id]);
    if (object === "unsure") return this.#fetch(target);
    // A write by this run may have overtaken the read.
    return this.#known.get(id) ?? this.#note(id, { object, whole: false });
  }

  async #fetch({ id, key, served }: Target): Promise<Known> {
    const before = this.#known.get(id);
    const object = await getObject(this.scope.host.api, served.resource, key, this.scope.call());
    const overtaking = this.#known.get(id);
    if (overtaking?.whole && overtaking !== before) return overtaking;
    return this.#note(id, { object: this.#guard(served, object), whole: true });
  }

  #note(id: string, known: Known): Known {
    const { uid, resourceVersion } = known.object?.metadata ?? {};
    this.scope.reads.push({ object: id, uid, resourceVersion, live: known.whole || undefined });
    this.#known.set(id, known);
    return known;
  }

  #guard(served: Served, object: KubeObject | undefined): KubeObject | undefined {
    if (object) this.scope.mask.learn(secretValues(object, served.kind.secret));
    return object;
  }
}

function versionIn(informer: Informer, key: Key): string | undefined {
  try {
    return informer.lister.get(key).metadata.resourceVersion;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}
