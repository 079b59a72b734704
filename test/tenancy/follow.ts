import { discover, listPages } from "../../infra/kube/resources.ts";
import { watchEvents, type WatchEvent } from "../../infra/kube/watch.ts";
import type { Kind, KubeObject } from "../../shared/index.ts";
import type { Kube } from "../support/kube.ts";

type Look<T> = (all: T[], event: { type: WatchEvent["type"]; object: T; previous?: T }) => void;

/** Shows every version of a kind from now on, in the API server's order, with all its objects as they then stood. */
export async function follow<T extends KubeObject>({ api }: Kube, kind: Kind<T>, look: Look<T>) {
  const resource = await discover(api, kind);
  const objects = new Map<string, T>();
  let resourceVersion = "";
  for await (const page of listPages(api, resource, {})) {
    for (const object of page.items) objects.set(object.metadata.uid, object as T);
    resourceVersion = page.resourceVersion;
  }
  const stop = new AbortController();
  const watching = (async () => {
    while (!stop.signal.aborted) {
      for await (const events of watchEvents(api, resource, {
        resourceVersion,
        silenceMs: 600_000,
        signal: stop.signal,
      })) {
        for (const { type, object } of events) {
          ({ resourceVersion } = object.metadata);
          if (type === "BOOKMARK") continue;
          const previous = objects.get(object.metadata.uid);
          if (type === "DELETED") objects.delete(object.metadata.uid);
          else objects.set(object.metadata.uid, object as T);
          look([...objects.values()], { type, object: object as T, previous });
        }
      }
    }
  })().catch((error: unknown) => {
    if (!stop.signal.aborted) throw error;
  });
  return { stop: () => (stop.abort(), watching) };
}
