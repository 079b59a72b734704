import {
  formatKind,
  isApiError,
  KindNotServedError,
  TerminalError,
  type Cluster,
  type Key,
  type Kind,
  type KubeObject,
} from "../../shared/index.ts";
import type { ApiClient, ApiRequest } from "./client.ts";
import { apiFor } from "./clusters.ts";

const PAGE_SIZE = "500";

/** Where and how an API server serves a kind. What takes one also takes the client of our own cluster. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  hasStatus: boolean;
  shortNames?: string[];
  unwatchable?: true;
  cluster?: Cluster;
}

export interface Page {
  items: KubeObject[];
  resourceVersion: string;
}

function groupPath(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;
}

export async function discover(
  home: ApiClient,
  { apiVersion, kind, cluster }: Pick<Kind, "apiVersion" | "kind" | "cluster">,
  signal?: AbortSignal,
): Promise<Resource> {
  const api = await apiFor(home, cluster);
  const { resources } = await api
    .json<{
      resources: { name: string; kind: string; namespaced: boolean; verbs?: string[]; shortNames?: string[] }[];
    }>({
      path: groupPath(apiVersion),
      signal,
    })
    .catch((error: unknown) => (isApiError(error, 404) ? { resources: [] } : Promise.reject(error as Error)));
  const found = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  if (!found) throw notServed({ apiVersion, kind, cluster });
  const hasStatus = resources.some(({ name }) => name === `${found.name}/status`);
  const { name: plural, namespaced, shortNames } = found;
  const resource = {
    apiVersion,
    kind,
    plural,
    namespaced,
    hasStatus,
    ...(shortNames && { shortNames }),
    ...(cluster && { cluster }),
  };
  return found.verbs?.includes("watch") === false ? { ...resource, unwatchable: true } : resource;
}

export function notServed(kind: Pick<Kind, "apiVersion" | "kind" | "cluster">): KindNotServedError {
  return new KindNotServedError(`the API server does not serve ${formatKind(kind)}; is its CRD installed?`);
}

export function collectionPath({ apiVersion, plural, namespaced }: Resource, namespace?: string): string {
  return `${groupPath(apiVersion)}${namespaced && namespace ? `/namespaces/${segment(namespace)}` : ""}/${plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Key): string {
  return `${collectionPath(resource, namespace)}/${segment(name)}`;
}

/** Names often come from users' specs, and must not be able to reach another path. */
function segment(name: string): string {
  if (typeof name !== "string" || /^\.{0,2}$|[/%]/.test(name)) {
    throw new TerminalError(`${JSON.stringify(name)} cannot be the name of a Kubernetes object`);
  }
  return encodeURIComponent(name);
}

/** The Accept header that asks for metadata only. */
export function asMetadata(shape: "PartialObjectMetadata" | "PartialObjectMetadataList"): string {
  return `application/json;as=${shape};g=meta.k8s.io;v=v1`;
}

/** Items of built-in lists lack their type, and metadata-only ones have another. */
export function typed(resource: Resource, object: KubeObject): KubeObject {
  object.apiVersion = resource.apiVersion;
  object.kind = resource.kind;
  return object;
}

/** Undefined only if the API server says that this object is missing, not if the whole kind is. */
export async function getObject(
  home: ApiClient,
  resource: Resource,
  key: Key,
  options: Partial<ApiRequest> = {},
): Promise<KubeObject | undefined> {
  const api = await apiFor(home, resource.cluster);
  try {
    return typed(resource, await api.json({ ...options, path: objectPath(resource, key) }));
  } catch (error) {
    if (!isApiError(error, 404)) throw error;
    if (isMissingObject(error)) return undefined;
    throw notServed(resource);
  }
}

/** A 404 for an object names it in quotes; one for an unknown path does not. */
export function isMissingObject(error: unknown): boolean {
  return isApiError(error, 404) && error.reason === "NotFound" && error.message.endsWith('" not found');
}

/** A consistent list, page by page. */
export async function* listPages(
  home: ApiClient,
  resource: Resource,
  { namespace, ...options }: Partial<ApiRequest> & { namespace?: string },
): AsyncGenerator<Page> {
  const api = await apiFor(home, resource.cluster);
  let next: string | undefined;
  do {
    const { items, metadata } = await api.json<{
      items: KubeObject[] | null;
      metadata: { resourceVersion: string; continue?: string };
    }>({
      ...options,
      path: collectionPath(resource, namespace),
      query: { ...options.query, limit: PAGE_SIZE, continue: next },
    });
    yield { items: (items ?? []).map((item) => typed(resource, item)), resourceVersion: metadata.resourceVersion };
    next = metadata.continue;
  } while (next);
}
