import { expect, test } from "vitest";
import { Deployment, Namespace, Secret, StatefulSet, type Kind } from "watchbill";
import { checkConvergence, fixture, type ConvergenceOptions, type Functions } from "watchbill/testing";
import adapter from "./ai/gpu/adapter.ts";
import { ClusterPolicy, GpuPolicyAdapter } from "./ai/gpu/kinds.ts";
import nodes from "./ai/gpu/nodes.ts";
import discovery from "./ai/node-feature-discovery/index.ts";
import { NodeFeatureDiscovery } from "./ai/node-feature-discovery/kind.ts";
import model from "./ai/pretrained-model/index.ts";
import { PretrainedModel } from "./ai/pretrained-model/kind.ts";
import { ClusterIssuer } from "./cert-manager.ts";
import nats from "./core/nats-cluster/index.ts";
import prepper, { DataPrepper } from "./logging/data-prepper.ts";
import logAdapter from "./logging/log-adapter/index.ts";
import { LogAdapter } from "./logging/log-adapter/kind.ts";
import logging from "./logging/logging/index.ts";
import { Logging } from "./logging/logging/kind.ts";
import { NatsCluster } from "./nats.ts";

const SLOW = { timeout: 120_000 };
const opni = { name: "opni" };
const metadata = { namespace: "opni", ...opni };
const secret = (name: string, stringData: Record<string, string>) =>
  fixture(Secret, { metadata: { ...metadata, name }, stringData });

/** Gives the names of the objects of a kind that the functions have made. */
async function check(part: string, functions: Functions, options: ConvergenceOptions) {
  const crds = [new URL(`${part}/crds`, import.meta.url)];
  const simulation = await checkConvergence(functions, { crds, clusterScoped: [ClusterIssuer], ...options });
  return async (kind: Kind) => (await simulation.list(kind)).map((object) => object.metadata.name);
}

test("a NatsCluster keeps its credentials, also when it changes to an nkey", SLOW, async () => {
  const made = await check("core", nats, {
    objects: [fixture(NatsCluster, { metadata, spec: {} })],
    async scenario(simulation) {
      await simulation.settle();
      await simulation.patch(NatsCluster, metadata, { spec: { authMethod: "nkey" } });
    },
  });
  expect(await made(StatefulSet)).toEqual(["opni-nats"]);
});

test("a model, a GPU adapter and node feature discovery", SLOW, async () => {
  const made = await check(
    "ai",
    { model, adapter, nodes, discovery },
    {
      settings: { nfdNamespaces: ["opni"] },
      objects: [
        fixture(PretrainedModel, { metadata, spec: { source: { container: { image: "model" } } } }),
        fixture(GpuPolicyAdapter, { metadata, spec: {} }),
        fixture(NodeFeatureDiscovery, { metadata, spec: { operand: { image: "nfd" } } }),
      ],
    },
  );
  expect(await made(ClusterPolicy)).toEqual(["opni"]);
});

test("a DataPrepper", SLOW, async () => {
  const spec = {
    opensearch: { endpoint: "https://opensearch:9200" },
    passwordFrom: { name: "shipper", key: "password" },
  };
  const objects = [secret("shipper", { password: "hush-shipper" }), fixture(DataPrepper, { metadata, spec })];
  expect(await (await check("logging", prepper, { objects }))(Deployment)).toHaveLength(1);
});

test("a LogAdapter, and its Loggings as far as they get without pods", SLOW, async () => {
  const objects = [
    fixture(Namespace, { metadata: opni }),
    fixture(LogAdapter, { metadata, spec: { provider: "k3s", controlNamespace: "opni" } }),
  ];
  const made = await check("logging", { adapter: logAdapter, logging }, { objects, allowFailures: true });
  expect(await made(Logging)).toContain("opni-opni");
});
