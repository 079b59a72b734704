import { ClusterPolicy, GpuPolicyAdapter } from "../../../functions/observability/ai/gpu/kinds.ts";
import { NodeFeatureDiscovery } from "../../../functions/observability/ai/node-feature-discovery/kind.ts";
import { OpniCluster } from "../../../functions/observability/ai/opni-cluster/kind.ts";
import { PretrainedModel } from "../../../functions/observability/ai/pretrained-model/kind.ts";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import { DaemonSet, Node, type Kind } from "../../../shared/index.ts";
import type { Kube } from "../../support/kube.ts";
import { setPhase, startFakeOpenSearch, type FakeOpenSearch } from "../logging/fake-opensearch.ts";
import { eventually, markRolledOut, type PartScene } from "../project.ts";

const FEATURE = "feature.node.kubernetes.io";
export const GPU_LABELS = {
  [`${FEATURE}/pci-10de.present`]: "true",
  [`${FEATURE}/kernel-version.full`]: "5.4.0",
  [`${FEATURE}/system-os_release.ID`]: "ubuntu",
  [`${FEATURE}/system-os_release.VERSION_ID`]: "20.04",
};

/** Makes a running OpenSearchCluster `opni`, and gives the fake's state of it. */
export async function runOpenSearch(kube: Kube, namespace: string, server: FakeOpenSearch) {
  const cluster = await server.issue(kube, namespace);
  const security = { config: { adminCredentialsSecret: { name: "login" } } };
  const spec = { general: { serviceName: "ai-search" }, security };
  await kube.create(OpenSearchCluster, { namespace, name: "opni" }, { spec });
  await setPhase(kube, namespace, "RUNNING");
  return cluster;
}

let opensearch: FakeOpenSearch;

export const aiScene: PartScene = {
  part: "ai",
  foreign: [OpenSearchCluster, ServiceMonitor],
  rechecking: ["opni-cluster"],
  async start() {
    opensearch = await startFakeOpenSearch();
    // By name, since the logging part has a fake of its own on that port.
    const serviceAddresses = { "ai-search.ai:9200": opensearch.serviceAddresses["*:9200"] };
    return { settings: { serviceAddresses, nfdNamespaces: ["ai"] }, close: opensearch.close };
  },
  async converge(kube, namespace) {
    const opni = { name: "opni" };
    await runOpenSearch(kube, namespace, opensearch);
    await kube.create(Node, "gpu", { metadata: { labels: GPU_LABELS } });
    const services = {
      metrics: { prometheusEndpoint: "http://prom.example" },
      inference: { pretrainedModels: [opni] },
    };
    const specs = new Map<Kind<any>, object>([
      [PretrainedModel, { source: { container: { image: "model" } } }],
      [OpniCluster, { opensearch: opni, s3: { internal: {} }, services }],
      [NodeFeatureDiscovery, { operand: { image: "nfd" } }],
      [GpuPolicyAdapter, {}],
    ]);
    for (const [kind, spec] of specs) await kube.create(kind, { namespace, ...opni }, { spec });
    await eventually("the ai part", async () => {
      for (const daemonSet of await kube.list(DaemonSet)) {
        const { status, metadata } = daemonSet;
        if (status?.observedGeneration !== metadata.generation) await markRolledOut(kube, DaemonSet, daemonSet as any);
      }
      const kinds: Kind<any>[] = [...specs.keys(), ClusterPolicy];
      const objects = await Promise.all(kinds.map((kind) => kube.get(kind, { namespace, ...opni })));
      return objects.every((object) => /^ready$/i.test(object?.status?.state));
    });
  },
};
