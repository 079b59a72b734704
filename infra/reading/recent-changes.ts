import type { Kind } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { apiFor } from "../kube/clusters.ts";
import { asMetadata, collectionPath, typed, type Resource } from "../kube/resources.ts";
import { watchEvents, type WatchEvent } from "../kube/watch.ts";
import { onAbort } from "../loops/waiting.ts";

/** The API server sends a watch's backlog at once, or, without its watch cache, within 100 ms. */
const QUIET_MS = 250;
/** Silence is counted in ticks, so that a busy event loop, which reads nothing meanwhile, adds only one. */
const TICK_MS = 50;
const MOST_CHANGES = 2000;

/**
 * The changes to a kind since a resourceVersion, at a cost that depends on their number and not on the kind's size.
 * Undefined if they cannot be had. A watch does not mark the end of its backlog, so it is read until it gets as far as
 * the API server has, or falls silent: etcd's progress reports move the API server on without any event.
 */
export async function changesSince(
  api: ApiClient,
  resource: Resource,
  projection: Kind["projection"],
  resourceVersion: string,
  signal: AbortSignal,
): Promise<WatchEvent[] | undefined> {
  const over = new AbortController();
  const unlink = onAbort(signal, () => over.abort());
  let timer: NodeJS.Timeout | undefined;
  const changes: WatchEvent[] = [];
  let quietMs = 0;
  try {
    // A list of one name, from the API server's own cache, says where that cache stands.
    const query = { resourceVersion: "0", fieldSelector: "metadata.name=-" };
    const path = collectionPath(resource, "default");
    const latest = (
      await (
        await apiFor(api, resource.cluster)
      ).json<{ metadata: { resourceVersion: string } }>({ path, query, signal })
    ).metadata;
    // A list from etcd is ahead of that cache until the kind next changes. Versions that are no numbers must be equal.
    const isCurrent = (version?: string): boolean =>
      version === latest.resourceVersion || Number(version) > Number(latest.resourceVersion);
    if (isCurrent(resourceVersion)) return changes;

    const accept = projection === "metadata" ? asMetadata("PartialObjectMetadata") : undefined;
    const options = { resourceVersion, accept, silenceMs: 10_000, signal: over.signal };
    for await (const events of watchEvents(api, resource, options)) {
      for (const { type, object } of events) {
        if (type !== "BOOKMARK") changes.push({ type, object: typed(resource, object) });
      }
      if (isCurrent(events.at(-1)?.object.metadata.resourceVersion)) return changes;
      if (changes.length > MOST_CHANGES) return undefined;
      quietMs = 0;
      clearInterval(timer);
      timer = setInterval(() => {
        quietMs += TICK_MS;
        if (quietMs >= QUIET_MS) over.abort();
      }, TICK_MS);
    }
  } catch {
    // Unless silence ended it, the watch expired, broke or was forbidden: the caller lists instead.
  } finally {
    clearInterval(timer);
    unlink();
  }
  return quietMs >= QUIET_MS ? changes : undefined;
}
