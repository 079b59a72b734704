import { formatKind, KindUnavailableError, type FeedStep, type Kind, type ObjectSource } from "../../shared/index.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { pause } from "../loops/waiting.ts";
import type { Delivery } from "../nats/pull.ts";
import { token, watchId } from "../nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "./checkpoint.ts";
import type { Store } from "./store.ts";

const RETRY_MS = 500;
const SYNC_POLL_MS = 100;

/**
 * Feeds informers from STATE. `open` is called before each listing, and may ask the bridge for the kind.
 * With `namespaces`, objects in any other are left out.
 */
export function stateSource(open: (kind: Kind) => Promise<Store>, namespaces?: readonly string[]): ObjectSource {
  return {
    async *feed(kind, namespace, signal) {
      while (!signal.aborted) {
        try {
          yield* listAndFollow(await open(kind), kind, namespace ? [namespace] : namespaces, signal);
        } catch (error) {
          if (!signal.aborted) yield [{ type: "error", error: error as Error }];
          await pause(RETRY_MS, signal);
        }
      }
    },
  };
}

async function* listAndFollow(
  store: Store,
  kind: Kind,
  namespaces: readonly string[] | undefined,
  signal: AbortSignal,
): AsyncGenerator<FeedStep[]> {
  const { stream } = store;
  const id = watchId(kind);
  const { lineage, resource, problem } = (await store.checkpoint(kind)) ?? {};
  if (!resource && problem) throw new KindUnavailableError(problem);
  if (!resource) return pause(SYNC_POLL_MS, signal);
  const wanted = (resource.namespaced && namespaces?.map((namespace) => `${id}.${token(namespace)}.`)) || [id];
  const rebuilding = (): Error => new KindUnavailableError(`the cache of ${formatKind(kind)} is being rebuilt`);
  let position = 0;

  async function toSteps(batch: Delivery[]): Promise<FeedStep[]> {
    const steps: FeedStep[] = [];
    for (const delivery of batch) {
      const key = stream.keyOf(delivery);
      position = delivery.sequence;
      if (key === checkpointKey(id)) {
        const latest = delivery.json<Checkpoint>();
        // What went while the kind was out of the cache has left no tombstone.
        if (latest.lineage !== lineage) throw rebuilding();
        if (latest.problem) steps.push({ type: "error", error: new KindUnavailableError(latest.problem) });
      } else if (wanted.some((prefix) => key.startsWith(prefix))) {
        const { type, data } = delivery.json<ObjectEvent>();
        const object = type === DELETED ? undefined : await store.complete(kind, data.object);
        steps.push(object ? { type: "upsert", object } : { type: "delete", object: data.object });
      }
    }
    return steps;
  }

  yield [{ type: "listing" }];
  for await (const batch of stream.scan(`${id}.>`, signal)) yield await toSteps(batch);
  if ((await store.checkpoint(kind))?.lineage !== lineage) throw rebuilding();
  yield [{ type: "listed" }, { type: "position", position }];
  for await (const batch of stream.tail(`${id}.>`, signal, { after: position })) {
    if (batch.length > 0) yield [...(await toSteps(batch)), { type: "position", position }];
  }
}
