import { Certificate, ClusterIssuer, Issuer } from "../../../functions/observability/cert-manager.ts";
import {
  LoggingCluster,
  LoggingClusterBinding,
  MulticlusterUser,
} from "../../../functions/observability/logging/access/kinds.ts";
import { DataPrepper } from "../../../functions/observability/logging/data-prepper.ts";
import { ClusterFlow, ClusterOutput, Flow, Output } from "../../../functions/observability/logging/fluentd/kinds.ts";
import { LogAdapter } from "../../../functions/observability/logging/log-adapter/kind.ts";
import { Logging } from "../../../functions/observability/logging/logging/kind.ts";
import { MulticlusterRoleBinding } from "../../../functions/observability/logging/multicluster-role-binding/kind.ts";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { OpniOpensearch } from "../../../functions/observability/logging/opni-opensearch/kind.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import { isApiError, keyOf, Pod, Secret, type Kind } from "../../../shared/index.ts";
import type { Kube } from "../../support/kube.ts";
import { eventually, type PartScene } from "../project.ts";
import { setPhase, startFakeOpenSearch, type FakeOpenSearch } from "./fake-opensearch.ts";

/** Plays the kubelet for the checks that have not ended. */
export async function endChecks(kube: Kube, namespace: string, phase = "Succeeded") {
  for (const pod of await kube.list(Pod, namespace)) {
    if (pod.status?.phase !== "Pending") continue;
    await kube.patch(Pod, keyOf(pod), { status: { phase } }).catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error;
    });
  }
}

let opensearch: FakeOpenSearch;

export const loggingScene: PartScene = {
  part: "logging",
  foreign: [Certificate, Issuer, [ClusterIssuer, "Cluster"], ServiceMonitor, OpenSearchCluster],
  rechecking: ["multicluster-role-binding", "logging-cluster", "multicluster-user", "logging-cluster-binding"],
  async start() {
    opensearch = await startFakeOpenSearch();
    return { settings: { serviceAddresses: opensearch.serviceAddresses }, close: opensearch.close };
  },
  converge: (kube, namespace) => converge(kube, namespace, opensearch),
};

export async function converge(kube: Kube, namespace: string, server: FakeOpenSearch) {
  const opni = { name: "opni" };
  const key = { namespace, ...opni };
  const labels = { "opni.io/cluster-id": "c-1" };
  await server.issue(kube, namespace);
  await kube.create(Secret, { namespace, name: "shipper" }, { stringData: { password: "hush-shipper" } });
  const passwordFrom = { name: "shipper", key: "password" };
  const wanted: [Kind<any>, object, object][] = [
    [OpniOpensearch, { opensearchVersion: "2.4.0", opensearch: { dashboards: { enable: true } } }, { state: "Ready" }],
    [LoggingCluster, { opensearchCluster: opni, indexUser: { name: "shipper" } }, { state: "registered" }],
    [MulticlusterUser, { opensearchClusterRef: opni, password: "hush-reader" }, { state: "Created" }],
    [
      LoggingClusterBinding,
      { opensearchClusterRef: opni, user: opni, loggingCluster: { id: "c-1" } },
      { state: "Ready" },
    ],
    [DataPrepper, { opensearch: { endpoint: "https://opensearch:9200" }, passwordFrom }, { state: "ready" }],
    [LogAdapter, { provider: "k3s", controlNamespace: namespace }, { phase: "Ready" }],
    [Output, { nullout: {} }, { active: true }],
    [ClusterOutput, { nullout: {} }, { active: true }],
    [Flow, { localOutputRefs: ["opni"] }, { active: true }],
    [ClusterFlow, { globalOutputRefs: ["opni"] }, { active: true }],
  ];
  for (const [kind, spec] of wanted) await kube.create(kind, key, { metadata: { labels }, spec });
  await eventually("the OpenSearchCluster", () => kube.get(OpenSearchCluster, key));
  await setPhase(kube, namespace, "RUNNING");
  wanted.push([MulticlusterRoleBinding, {}, { state: "Ready" }]);
  await eventually("the logging part", async () => {
    await endChecks(kube, namespace);
    for (const [kind, , status] of wanted) {
      const object = await kube.get(kind, key);
      if (!Object.entries(status).every(([field, value]) => object?.status?.[field] === value)) return false;
    }
    return (await kube.get(Logging, "opni-opni"))?.status?.state === "Ready";
  });
}
