import { ApiError, formatKey, isApiError, messageOf, type Cluster } from "../../shared/index.ts";
import { ApiClient, ConnectionError, type ApiRequest } from "./client.ts";

const READ_SECRET_EVERY_MS = 30_000;
const SILENCE_MS = 10_000;
const SHUN_MS = 2000;

/** Gives up sooner than the client of our own cluster, so that a cluster that hangs fills nobody's slots. */
class RemoteApi extends ApiClient {
  /** Its last request got no answer, or was refused for its credentials: the Secret may hold better ones. */
  doubted = false;
  #failure: ConnectionError | undefined;
  #shunnedUntil = 0;

  override async open(request: ApiRequest): ReturnType<ApiClient["open"]> {
    if (this.#failure) {
      if (performance.now() < this.#shunnedUntil) throw this.#failure;
      // This request tries again for all.
      this.#shunnedUntil = performance.now() + SILENCE_MS;
    }
    try {
      const body = await super.open({ ...request, silenceMs: request.silenceMs ?? SILENCE_MS });
      this.#failure = undefined;
      return body;
    } catch (error) {
      if (error instanceof ApiError) this.#failure = undefined;
      else if (error instanceof ConnectionError && !request.signal?.aborted) this.#failure = error;
      this.#shunnedUntil = performance.now() + SHUN_MS;
      this.doubted = !!this.#failure || isApiError(error, 401);
      throw error;
    }
  }
}

interface Link {
  kubeconfig?: string;
  api?: RemoteApi;
  readAt: number;
  reading?: Promise<RemoteApi>;
}

const links = new WeakMap<ApiClient, Map<string, Link>>();

/**
 * The client for a cluster: `home` itself, or one made from a Secret that `home` reads with its own rights.
 * Whatever keeps that from working is a ConnectionError, and never quotes the Secret.
 */
export async function apiFor(home: ApiClient, cluster: Cluster | undefined): Promise<ApiClient> {
  if (!cluster) return home;
  const known = links.get(home) ?? new Map<string, Link>();
  const id = JSON.stringify(cluster);
  const link = known.get(id) ?? { readAt: 0 };
  links.set(home, known.set(id, link));
  if (link.api && !link.api.doubted && performance.now() - link.readAt < READ_SECRET_EVERY_MS) return link.api;
  return (link.reading ??= renew(home, cluster, link)
    .catch((cause: unknown) => {
      const secret = `the Secret ${formatKey(cluster.kubeconfig)}`;
      throw new ConnectionError(`cannot use ${secret} for the cluster ${cluster.name}: ${messageOf(cause)}`);
    })
    .finally(() => (link.reading = undefined)));
}

async function renew(
  home: ApiClient,
  { kubeconfig: { namespace, name, key } }: Cluster,
  link: Link,
): Promise<RemoteApi> {
  const { data = {} } = await home.json<{ data?: Record<string, string> }>({
    path: `/api/v1/namespaces/${namespace}/secrets/${name}`,
  });
  const kubeconfig = Object.hasOwn(data, key) ? data[key] : undefined;
  if (!kubeconfig) throw new Error(`it has no key "${key}"`);
  if (!link.api || kubeconfig !== link.kubeconfig) {
    // Only a process that uses another cluster pays for the parser.
    const { parseInlineAccess } = await import("./kubeconfig.ts");
    // The old client's requests finish, and its idle connections time out.
    link.api = new RemoteApi(await parseInlineAccess(Buffer.from(kubeconfig, "base64").toString()));
  }
  Object.assign(link, { kubeconfig, readAt: performance.now() });
  link.api.doubted = false;
  return link.api;
}
