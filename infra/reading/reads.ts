import {
  DeclarationError,
  formatKey,
  formatKind,
  formatSelector,
  isApiError,
  keyOf,
  metadataOf,
  type Index,
  type Key,
  type Kind,
  type KubeObject,
  type LabelSelector,
  type Log,
  type ReadContext,
} from "../../shared/index.ts";
import { inScope } from "../host/declarations.ts";
import { valuesOf } from "../indexes/postings.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { asMetadata, getObject, listPages, notServed, type Resource } from "../kube/resources.ts";
import type { Mask } from "../secrets/mask.ts";
import { redact, secretValues } from "../secrets/redact.ts";
import type { CacheViews } from "./cache-views.ts";
import { changesSince } from "./recent-changes.ts";

const IMPOSSIBLE_NAME = /^\.{0,2}$|[/%]/;

export interface ReadScope {
  inquirer: Inquirer;
  cache?: CacheViews;
  /** The kinds that may be read, by `formatKind`; undefined for any. */
  declared?: ReadonlySet<string>;
  namespaces: readonly string[] | undefined;
  settings: unknown;
  log: Log;
  mask: Mask;
  signal: AbortSignal;
}

/** Reads from the cache where it is certain, and from the API server otherwise. */
export function createReadContext(scope: ReadScope): ReadContext {
  const { inquirer, cache, declared, namespaces, settings, log, mask, signal } = scope;
  const { api } = inquirer;

  const secretsOf = (kind: Kind): string[] => [...kind.secret, ...(cache?.secretPaths(kind) ?? [])];
  const asCached = (object: KubeObject, kind: Kind): KubeObject => redact(object, { ...kind, secret: secretsOf(kind) });

  async function serve(kind: Kind, namespace: string | undefined): Promise<{ resource: Resource; within?: string }> {
    if (declared && !declared.has(formatKind(kind))) {
      throw new DeclarationError(`${formatKind(kind)} has not been declared; add it to "reads"`);
    }
    const resource = cache?.checkpoint(kind)?.resource ?? (await inquirer.resource(kind, signal));
    const within = resource.namespaced ? namespace : undefined;
    if (!inScope(scope, within)) {
      throw new DeclarationError(`the namespace "${within}" is not among the service's "namespaces"`);
    }
    return { resource, within };
  }

  async function read(
    kind: Kind,
    { namespace, name }: Key,
    live: boolean,
    whole: boolean,
  ): Promise<KubeObject | undefined> {
    const { resource, within } = await serve(kind, namespace);
    if (resource.namespaced && !within) throw new DeclarationError(`${kind.kind} "${name}" needs a namespace`);
    // Names come from users' specs. One that no object can have is a miss, from the cache or not.
    if (IMPOSSIBLE_NAME.test(name) || IMPOSSIBLE_NAME.test(within ?? "-")) return undefined;
    const key = { namespace: within, name };
    const cached = live ? undefined : await cache?.get(kind, key);
    if (cached) return cached.object;
    const object = await getObject(api, resource, key, {
      signal,
      accept: whole ? undefined : asMetadata("PartialObjectMetadata"),
    });
    if (!object) return undefined;
    mask.learn(secretValues(object, secretsOf(kind)));
    return live && whole ? object : asCached(object, kind);
  }

  async function* pages(
    kind: Kind,
    namespace: string | undefined,
    selector?: LabelSelector,
  ): AsyncGenerator<KubeObject[]> {
    const { resource, within } = await serve(kind, namespace);
    const accept = kind.projection === "metadata" ? asMetadata("PartialObjectMetadataList") : undefined;
    const query = { labelSelector: selector && formatSelector(selector) };
    try {
      for (const each of (!within && resource.namespaced && namespaces) || [within]) {
        for await (const { items } of listPages(api, resource, { signal, accept, query, namespace: each })) yield items;
      }
    } catch (error) {
      throw isApiError(error, 404) ? notServed(kind) : error;
    }
  }

  async function list(
    kind: Kind,
    { namespace, selector, live }: Parameters<ReadContext["list"]>[1] = {},
  ): Promise<KubeObject[]> {
    const { within } = await serve(kind, namespace);
    const informer = live ? undefined : cache?.informer(kind);
    if (informer) return informer.lister.list({ namespace: within, selector });
    const objects: KubeObject[] = [];
    for await (const items of pages(kind, within, selector)) objects.push(...items);
    for (const object of objects) mask.learn(secretValues(object, secretsOf(kind)));
    // Metadata can hold a copy of secret data that the mask has had no chance to learn.
    return live && kind.projection === "whole" ? objects : objects.map((object) => asCached(object, kind));
  }

  async function find(index: Index, value: string, { namespace }: { namespace?: string } = {}): Promise<Key[]> {
    const { resource, within } = await serve(index.kind, namespace);
    const matches = (object: KubeObject): boolean => valuesOf(index, asCached(object, index.kind)).includes(value);
    const filed = await cache?.filed(index, value);
    const changes = filed && (await changesSince(api, resource, index.kind.projection, filed.resourceVersion, signal));
    const keys = (changes && filed.keys) || new Map<string, Key>();
    for (const { type, object } of changes ?? []) {
      if (type !== "DELETED" && matches(object)) keys.set(formatKey(object.metadata), keyOf(object));
      else keys.delete(formatKey(object.metadata));
    }
    if (!changes) {
      for await (const items of pages(index.kind, within)) {
        for (const object of items.filter(matches)) keys.set(formatKey(object.metadata), keyOf(object));
      }
    }
    return [...keys.values()].filter((key) => inScope(scope, key.namespace) && (!within || key.namespace === within));
  }

  // The casts are safe because a `Kind<T>` is the caller's own word for what its objects look like.
  return {
    ...inquirer.inquiries(signal),
    settings,
    log,
    signal,
    namespaces,
    get: (kind, key, { live = false } = {}) => read(kind, key, live, live || kind.projection === "whole") as never,
    exists: async (kind, key, { live = false } = {}) =>
      !!(await read(cache?.checkpoint(kind) ? kind : metadataOf(kind), key, live, false)),
    list: (kind, options) => list(kind, options) as never,
    find,
  };
}
