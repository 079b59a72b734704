import type { ApiClient } from "../kube/client.ts";
import { collectionPath, typed, type Resource } from "../kube/resources.ts";
import { watchEvents, type WatchEvent } from "../kube/watch.ts";
import { onAbort } from "../loops/waiting.ts";

/** The API server sends a watch's backlog at once. This is how long a pause is taken for its end. */
const QUIET_MS = 50;
const MOST_CHANGES = 2000;

/**
 * The changes to a kind since a resourceVersion, at a cost that depends on their number and not on the kind's size.
 * Throws if there are too many, or the API server no longer has them.
 */
export async function changesSince(
  api: ApiClient,
  resource: Resource,
  resourceVersion: string,
  signal: AbortSignal,
): Promise<WatchEvent[]> {
  // A list of one name, from the API server's own cache, says where that cache stands.
  const query = { resourceVersion: "0", fieldSelector: "metadata.name=-" };
  const path = collectionPath(resource, "default");
  const latest = (await api.json<{ metadata: { resourceVersion: string } }>({ path, query, signal })).metadata;
  const changes: WatchEvent[] = [];
  if (latest.resourceVersion === resourceVersion) return changes;

  const quiet = new AbortController();
  const unlink = onAbort(signal, () => quiet.abort());
  let timer: NodeJS.Timeout | undefined;
  try {
    for await (const events of watchEvents(api, resource, {
      resourceVersion,
      silenceMs: 10_000,
      signal: quiet.signal,
    })) {
      for (const { type, object } of events)
        if (type !== "BOOKMARK") changes.push({ type, object: typed(resource, object) });
      if (events.some(({ object }) => object.metadata.resourceVersion === latest.resourceVersion)) return changes;
      if (changes.length > MOST_CHANGES) break;
      // That version need not belong to an event of this kind. Waiting for I/O first forgives a busy event loop.
      clearTimeout(timer);
      const armed: NodeJS.Timeout = setTimeout(() => setImmediate(() => timer === armed && quiet.abort()), QUIET_MS);
      timer = armed;
    }
  } catch (error) {
    if (signal.aborted || !quiet.signal.aborted) throw error;
    return changes;
  } finally {
    clearTimeout(timer);
    unlink();
  }
  throw new Error("the watch did not reach the present");
}
