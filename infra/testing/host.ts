import { keyOf, type Index, type Key, type Kind, type KubeObject } from "../../shared/index.ts";
import { inScope, useOf, type Declared } from "../host/declarations.ts";
import { copy } from "../host/json.ts";
import type { Host } from "../host/scope.ts";
import { Snapshots } from "../host/snapshots.ts";
import { valuesOf } from "../indexes/postings.ts";
import type { ApiClient } from "../kube/client.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import { redact } from "../secrets/redact.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import type { ObjectStore } from "./memory/store.ts";
import { telemetry } from "./surroundings.ts";

const cachedVersions = new WeakMap<KubeObject, Map<string, KubeObject>>();

/** An object as the cache would hold it. All its readers share that copy. */
export function asCached(object: KubeObject, kind: Kind): KubeObject {
  const versions = cachedVersions.get(object) ?? new Map<string, KubeObject>();
  const view = `${kind.projection} ${kind.secret.join()}`;
  const cached = versions.get(view) ?? redact(copy(object), kind);
  cachedVersions.set(object, versions.set(view, cached));
  return cached;
}

export function keysUnder(
  store: ObjectStore,
  fn: Declared,
  { index, value }: { index: Index; value: string },
  report: (error: unknown) => void,
): Key[] {
  const { kind } = useOf(fn, index.kind);
  return store
    .list(kind)
    .filter((object) => inScope(fn, object.metadata.namespace))
    .filter((object) => valuesOf(index, asCached(object, kind), report).includes(value))
    .map(keyOf);
}

/** A host for one run, whose cache never lags. Shut its informers down after it. */
export function memoryHost(
  store: ObjectStore,
  fn: Declared,
  { api, inquirer, report }: { api: ApiClient; inquirer: Inquirer; report: (error: unknown) => void },
): Host {
  function checkpoint(id: string): Checkpoint {
    const use = [...fn.uses.values()].find((candidate) => candidate.watchId === id);
    const resource = use && store.kinds.find(use.kind);
    return { lineage: "", secret: [], stateSequence: 0, eventsSequence: 0, served: !!resource, resource };
  }

  return {
    api,
    inquirer,
    log: telemetry.log,
    directory: { checkpoint, available: (id) => !!checkpoint(id).served },
    store: {
      async get(kind, id) {
        const object = store.list(kind).find(({ metadata }) => withKey(watchId(kind), metadata) === id);
        return object && asCached(object, kind);
      },
      end: async () => 0,
    },
    indexes: { find: async (_, index, value) => keysUnder(store, fn, { index, value }, report) },
    informers: new Snapshots((kind) => store.list(kind).map((object) => asCached(object, kind)), fn),
  };
}
