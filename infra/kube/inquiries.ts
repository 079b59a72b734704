import {
  isApiError,
  KindUnavailableError,
  parseApiVersion,
  type Inquiries,
  type Key,
  type Kind,
  type User,
} from "../../shared/index.ts";
import { LRUCache } from "lru-cache";
import { clusterId } from "../nats/subjects.ts";
import type { ApiClient } from "./client.ts";
import { apiFor } from "./clusters.ts";
import { discover, type Resource } from "./resources.ts";

const REMEMBER_KINDS_MS = 30_000;
/** Kubernetes itself remembers an authorising webhook's yes for five minutes. A no is never remembered. */
const REMEMBER_RIGHTS_MS = 5000;

type Named = Pick<Kind, "apiVersion" | "kind" | "cluster">;

/** Discovery and access reviews, with recent positive answers remembered. */
export class Inquirer {
  readonly #resources = new LRUCache<string, Resource>({ max: 1000, ttl: REMEMBER_KINDS_MS });
  readonly #granted = new LRUCache<string, true>({ max: 10_000, ttl: REMEMBER_RIGHTS_MS });

  constructor(readonly api: ApiClient) {}

  /** Throws KindUnavailableError if the kind is not served. */
  async resource(kind: Named, signal?: AbortSignal): Promise<Resource> {
    const id = `${clusterId(kind.cluster)} ${kind.apiVersion} ${kind.kind}`;
    const known = this.#resources.get(id);
    if (known) return known;
    const resource = await discover(this.api, kind, signal);
    this.#resources.set(id, resource);
    return resource;
  }

  /** Without a user, it asks about this process. */
  async may(
    user: User | undefined,
    verb: string,
    kind: Kind,
    key: Partial<Key>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { plural, namespaced } = await this.resource(kind, signal).catch((error: unknown) => {
      if (!(error instanceof KindUnavailableError) || !kind.plural) throw error;
      return { plural: kind.plural, namespaced: true };
    });
    const namespace = namespaced ? key.namespace : undefined;
    const resourceAttributes = {
      ...parseApiVersion(kind.apiVersion),
      resource: plural,
      verb,
      namespace,
      name: key.name,
    };
    const spec = { resourceAttributes, user: user?.username, uid: user?.uid, groups: user?.groups, extra: user?.extra };
    const body = JSON.stringify({ spec });
    const question = clusterId(kind.cluster) + body;
    if (this.#granted.has(question)) return true;
    const path = `/apis/authorization.k8s.io/v1/${user ? "" : "self"}subjectaccessreviews`;
    const api = await apiFor(this.api, kind.cluster);
    const { status } = await api.json<{ status: { allowed: boolean } }>({ method: "POST", path, body, signal });
    if (status.allowed) this.#granted.set(question, true);
    return status.allowed;
  }

  /** The part of a function's context that asks these questions. */
  inquiries(signal: AbortSignal): Inquiries {
    return {
      may: (verb, kind, key = {}) => this.may(undefined, verb, kind, key, signal),
      discover: async ({ apiVersion, kind, cluster }: Named, { anyVersion = false } = {}) => {
        const group = parseApiVersion(apiVersion)?.group;
        if (group === undefined) return undefined;
        for (const version of anyVersion && group ? await this.#versionsOf(group, cluster, signal) : [apiVersion]) {
          try {
            return { ...(await this.resource({ apiVersion: version, kind, cluster }, signal)) };
          } catch (error) {
            if (!(error instanceof KindUnavailableError)) throw error;
          }
        }
        return undefined;
      },
    };
  }

  async #versionsOf(group: string, cluster: Named["cluster"], signal: AbortSignal): Promise<string[]> {
    const api = await apiFor(this.api, cluster);
    try {
      const { versions } = await api.json<{ versions: { groupVersion: string }[] }>({
        path: `/apis/${group}`,
        signal,
      });
      return versions.map(({ groupVersion }) => groupVersion);
    } catch (error) {
      if (isApiError(error, 404)) return [];
      throw error;
    }
  }
}
