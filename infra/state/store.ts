import {
  formatKind,
  keyOf,
  KindUnavailableError,
  type Change,
  type Kind,
  type KubeObject,
} from "../../shared/index.ts";
import { DELETED, isAbridged, type ObjectEvent } from "../events/object-event.ts";
import type { ApiClient } from "../kube/client.ts";
import { getObject } from "../kube/resources.ts";
import { pause } from "../loops/waiting.ts";
import type { Stored, Stream } from "../nats/stream.ts";
import { watchId, watchOf } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import { checkpointKey, objectsOf, type Checkpoint } from "./checkpoint.ts";

const CATCH_UP_ATTEMPTS = 5;

/** Reads STATE, the cache that all functions share. */
export class Store {
  readonly #lineageReads = new Map<string, Promise<string | undefined>>();

  constructor(
    readonly stream: Stream,
    /** Only for objects too large for NATS. */
    private readonly api: () => Promise<ApiClient>,
  ) {}

  async checkpoint(kind: Kind): Promise<Checkpoint | undefined> {
    return (await this.stream.get<Checkpoint>(checkpointKey(watchId(kind))))?.value;
  }

  /** An object's latest change. `floor` is a sequence that it is known to have reached. */
  async latest(objectId: string, floor = 0): Promise<Stored<ObjectEvent> | undefined> {
    for (let attempt = 1; ; attempt++) {
      const stored = await this.stream.get<ObjectEvent>(objectId);
      if ((stored?.sequence ?? 0) >= floor || attempt === CATCH_UP_ATTEMPTS) return stored;
      await pause(10 * attempt);
    }
  }

  /**
   * The object, or undefined if it does not exist. `"unsure"` if the cache cannot tell: it is behind the floor, or
   * it is no longer the cache whose `lineage` the caller saw synced.
   */
  async get(kind: Kind, objectId: string, lineage: string, floor = 0): Promise<KubeObject | undefined | "unsure"> {
    const stored = await this.latest(objectId, floor);
    if ((stored?.sequence ?? 0) < floor) return "unsure";
    if (!stored) return (await this.#lineageNow(kind, watchOf(objectId))) === lineage ? undefined : "unsure";
    return stored.value.type === DELETED ? undefined : this.complete(kind, stored.value.data.object);
  }

  /** The sequence of the last message of a watch. */
  async end(id: string): Promise<number> {
    return (await this.stream.last(`${id}.>`))?.sequence ?? 0;
  }

  /** Goes through a kind, recent deletions included. Each batch ends at a sequence from which to carry on. */
  async *scan(kind: Kind, signal: AbortSignal, after = 0): AsyncGenerator<{ changes: Change[]; sequence: number }> {
    for await (const batch of this.stream.scan(objectsOf(watchId(kind)), signal, { after })) {
      const changes: Change[] = [];
      for (const delivery of batch) {
        const { type, data } = delivery.json<ObjectEvent>();
        const object = type === DELETED ? undefined : await this.complete(kind, data.object);
        changes.push(object ? { type: "generic", object } : { type: "deleted", object: data.object });
      }
      yield { changes, sequence: batch.at(-1)?.sequence ?? after };
    }
  }

  /** An object that was too large to store is read from the API server; any other is returned as it is. */
  async complete(kind: Kind, object: KubeObject): Promise<KubeObject | undefined> {
    if (!isAbridged(object)) return object;
    const { resource, secret } = (await this.checkpoint(kind)) ?? {};
    if (!resource || !secret) throw new KindUnavailableError(`the cache of ${formatKind(kind)} has not synced`);
    const live = await getObject(await this.api(), resource, keyOf(object));
    return live && redact(live, { ...kind, secret });
  }

  /** Misses that are answered together share one read, which starts after all of them. */
  #lineageNow(kind: Kind, id: string): Promise<string | undefined> {
    const read =
      this.#lineageReads.get(id) ??
      Promise.resolve().then(async () => {
        this.#lineageReads.delete(id);
        return (await this.checkpoint(kind))?.lineage;
      });
    this.#lineageReads.set(id, read);
    return read;
  }
}
