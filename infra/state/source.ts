import { formatKind, KindUnavailableError, type FeedStep, type Kind, type ObjectSource } from "../../shared/index.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { pause } from "../loops/waiting.ts";
import type { Delivery } from "../nats/pull.ts";
import { token, watchId } from "../nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "./checkpoint.ts";
import type { Store } from "./store.ts";

const RETRY_MS = 500;
const SYNC_POLL_MS = 100;
/** A bridge that has written nothing for this long has finished repeating what a rewind lost. */
const REPLAYED_MS = 2000;

/** The last message that a feed has passed on. */
interface Reached {
  epoch?: string;
  sequence: number;
  storedAtMs: number;
}

/**
 * Feeds informers from STATE. `open` is called before each listing, and may ask the bridge for the kind.
 * With `namespaces`, objects in any other are left out.
 */
export function stateSource(open: (kind: Kind) => Promise<Store>, namespaces?: readonly string[]): ObjectSource {
  return {
    async *feed(kind, namespace, signal) {
      const reached: Reached = { sequence: 0, storedAtMs: 0 };
      while (!signal.aborted) {
        try {
          yield* listAndFollow(await open(kind), kind, namespace ? [namespace] : namespaces, reached, signal);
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
  reached: Reached,
  signal: AbortSignal,
): AsyncGenerator<FeedStep[]> {
  const { stream } = store;
  const id = watchId(kind);
  const { lineage, resource, problem } = (await store.checkpoint(kind)) ?? {};
  if (!resource && problem) throw new KindUnavailableError(problem);
  if (!resource) return pause(SYNC_POLL_MS, signal);
  const wanted = (resource.namespaced && namespaces?.map((namespace) => `${id}.${token(namespace)}.`)) || [id];
  const rebuilding = (): Error => new KindUnavailableError(`the cache of ${formatKind(kind)} is being rebuilt`);
  if (await isRewound(store, id, reached, signal)) throw rebuilding();
  let position = 0;
  let storedAtMs = 0;
  const progress = (): FeedStep => {
    Object.assign(reached, { epoch: stream.epoch, sequence: position, storedAtMs });
    return { type: "position", position };
  };

  async function toSteps(batch: Delivery[]): Promise<FeedStep[]> {
    const steps: FeedStep[] = [];
    for (const delivery of batch) {
      const key = stream.keyOf(delivery);
      position = delivery.sequence;
      storedAtMs = delivery.storedAtMs;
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
  yield [{ type: "listed" }, progress()];
  for await (const batch of stream.tail(`${id}.>`, signal, { after: position })) {
    if (batch.length > 0) yield [...(await toSteps(batch)), progress()];
  }
}

/** Whether STATE is older than what was passed on, so that listing it would show newer objects as deleted. */
async function isRewound(store: Store, id: string, reached: Reached, signal: AbortSignal): Promise<boolean> {
  const last = reached.epoch === store.stream.epoch ? await store.stream.last(`${id}.>`) : undefined;
  if (!last || last.sequence >= reached.sequence) return false;
  if (last.storedAtMs <= reached.storedAtMs || (JSON.parse(last.body) as Partial<Checkpoint>).problem) return true;
  await pause(REPLAYED_MS, signal);
  return (await store.end(id)) !== last.sequence;
}
