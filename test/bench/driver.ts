import type { ObjectOf } from "../../shared/index.ts";
import { openApi } from "../../infra/kube/open.ts";
import { collectionPath, discover, listPages } from "../../infra/kube/resources.ts";
import { watchEvents } from "../../infra/kube/watch.ts";
import { Widget } from "../support/kube.ts";

type WidgetObject = ObjectOf<typeof Widget>;

const AT_A_TIME = 32;
const MESSAGE = "x".repeat(1000);
const MERGE = "application/merge-patch+json";

export type Driver = Awaited<ReturnType<typeof startDriver>>;

/**
 * Creates and changes Widgets, and watches until each shows `observedGeneration`. With `ceiling` it also makes the
 * controller's two writes itself.
 */
export async function startDriver(kubeconfig: string, { ceiling = false } = {}) {
  const api = await openApi(kubeconfig);
  const resource = await discover(api, Widget);
  const widgets = collectionPath(resource, "default");
  const stop = new AbortController();
  const waiting = new Map<string, { message: string; resolve: () => void }>();
  let created = 0;
  let changes = 0;

  let { resourceVersion } = (await listPages(api, resource, {}).next()).value as { resourceVersion: string };
  const watching = (async () => {
    while (!stop.signal.aborted) {
      for await (const events of watchEvents(api, resource, {
        resourceVersion,
        silenceMs: 600_000,
        signal: stop.signal,
      })) {
        for (const { object } of events) {
          const { metadata, spec, status } = object as WidgetObject;
          resourceVersion = metadata.resourceVersion;
          const awaited = waiting.get(metadata.name);
          if (!awaited || awaited.message !== spec.message || status?.observedGeneration !== metadata.generation)
            continue;
          waiting.delete(metadata.name);
          awaited.resolve();
        }
      }
    }
  })().catch((error: unknown) => {
    if (!stop.signal.aborted) throw error;
  });

  const reconciled = (name: string, message: string) =>
    new Promise<void>((resolve) => waiting.set(name, { message, resolve }));

  async function createOne() {
    const name = `widget-${created++}`;
    const done = reconciled(name, MESSAGE);
    const { apiVersion, kind } = Widget;
    const body = JSON.stringify({ apiVersion, kind, metadata: { name }, spec: { message: MESSAGE } });
    const { uid, generation } = (await api.json<WidgetObject>({ method: "POST", path: widgets, body })).metadata;
    if (ceiling) {
      const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
      const child = {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name, ownerReferences },
        data: { message: MESSAGE },
      };
      await api.text({ method: "POST", path: "/api/v1/namespaces/default/configmaps", body: JSON.stringify(child) });
      const status = JSON.stringify({ status: { observedGeneration: generation } });
      await api.text({ method: "PATCH", path: `${widgets}/${name}/status`, body: status, contentType: MERGE });
    }
    return { done };
  }

  return {
    api,
    /** Gives Widgets a second. */
    async createMany(count: number) {
      const started = performance.now();
      const all: Promise<void>[] = [];
      let left = count;
      const worker = async () => {
        while (left-- > 0) all.push((await createOne()).done);
      };
      await Promise.all(Array.from({ length: AT_A_TIME }, worker));
      await Promise.all(all);
      return (1000 * count) / (performance.now() - started);
    },
    /** Gives the milliseconds that each took. */
    async createInTurn(count: number) {
      const times: number[] = [];
      while (times.length < count) {
        const started = performance.now();
        await createOne().then(({ done }) => done);
        times.push(performance.now() - started);
      }
      return times;
    },
    /** Changes the first Widgets. `done` resolves when all of them are reconciled. */
    async change(count: number) {
      const message = `change ${++changes}`;
      const names = Array.from({ length: count }, (_, index) => `widget-${index}`);
      const done = Promise.all(names.map((name) => reconciled(name, message)));
      const body = JSON.stringify({ spec: { message } });
      await Promise.all(
        names.map((name) => api.text({ method: "PATCH", path: `${widgets}/${name}`, body, contentType: MERGE })),
      );
      return { done };
    },
    async close() {
      stop.abort();
      await watching;
      await api.close();
    },
  };
}
