import type { Kind } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { asMetadata, collectionPath, typed, type Resource } from "../kube/resources.ts";
import { watchEvents, type WatchEvent } from "../kube/watch.ts";
import { onAbort } from "../loops/waiting.ts";

/** The API server sends a watch's backlog at once, or, without its watch cache, within 100 ms. */
const QUIET_MS = 200;
const MOST_CHANGES = 2000;

/**
 * The changes to a kind since a resourceVersion, at a cost that depends on their number and not on the kind's size.
 * Undefined unless they are certain to be all. A watch does not mark the end of its backlog, and silence proves
 * nothing, so it must get as far as the API server has.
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
  try {
    // A list of one name, from the API server's own cache, says where that cache stands.
    const query = { resourceVersion: "0", fieldSelector: "metadata.name=-" };
    const path = collectionPath(resource, "default");
    const latest = (await api.json<{ metadata: { resourceVersion: string } }>({ path, query, signal })).metadata;
    // A list from etcd is ahead of that cache until the kind next changes. Versions that are no numbers must be equal.
    const isCurrent = (version?: string): boolean =>
      version === latest.resourceVersion || Number(version) > Number(latest.resourceVersion);
    const changes: WatchEvent[] = [];
    if (isCurrent(resourceVersion)) return changes;

    const accept = projection === "metadata" ? asMetadata("PartialObjectMetadata") : undefined;
    const options = { resourceVersion, accept, silenceMs: 10_000, signal: over.signal };
    for await (const events of watchEvents(api, resource, options)) {
      for (const { type, object } of events) {
        if (type !== "BOOKMARK") changes.push({ type, object: typed(resource, object) });
      }
      if (isCurrent(events.at(-1)?.object.metadata.resourceVersion)) return changes;
      if (changes.length > MOST_CHANGES) break;
      clearTimeout(timer);
      timer = setTimeout(() => over.abort(), QUIET_MS);
    }
  } catch {
    // Expired, forbidden or silent: the caller lists instead, and meets any lasting trouble there.
  } finally {
    clearTimeout(timer);
    unlink();
  }
  return undefined;
}
