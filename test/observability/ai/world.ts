import { afterAll } from "vitest";
import { Prometheus, PrometheusRule } from "../../../functions/observability/ai/opni-cluster/metrics.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { startFakeOpenSearch, type FakeOpenSearch } from "../logging/fake-opensearch.ts";
import { usePack } from "../pack.ts";
import { aiScene, runOpenSearch } from "./scene.ts";

export type World = ReturnType<typeof useWorld>;

/** The ai part alone, and a fake OpenSearch. The timer never fires, so changes are noticed by their events. */
export function useWorld() {
  let server: FakeOpenSearch;
  const pack = usePack({
    parts: ["ai"],
    foreign: [...aiScene.foreign, NatsCluster, Prometheus, PrometheusRule],
    async settings() {
      server = await startFakeOpenSearch();
      const nfdNamespaces = ["nfd-a", "nfd-b", "nfd-taken"];
      return { serviceAddresses: server.serviceAddresses, gpuNamespace: "gpus", nfdNamespaces, recheckSeconds: 3600 };
    },
  });
  afterAll(() => server?.close());
  /** The credentials that the pack made. Those that the scenarios write all contain `hush-`. */
  const generated: string[] = [];
  return { pack, generated, openSearchIn: (namespace: string) => runOpenSearch(pack.kube, namespace, server) };
}
