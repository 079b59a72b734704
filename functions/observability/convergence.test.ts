import { expect, test } from "vitest";
import { Deployment, Secret, StatefulSet, type Kind } from "watchbill";
import { checkConvergence, fixture, type ConvergenceOptions, type Functions } from "watchbill/testing";
import adapter from "./ai/gpu/adapter.ts";
import { ClusterPolicy, GpuPolicyAdapter } from "./ai/gpu/kinds.ts";
import nodes from "./ai/gpu/nodes.ts";
import discovery from "./ai/node-feature-discovery/index.ts";
import { NodeFeatureDiscovery } from "./ai/node-feature-discovery/kind.ts";
import model from "./ai/pretrained-model/index.ts";
import { PretrainedModel } from "./ai/pretrained-model/kind.ts";
import { ClusterIssuer } from "./cert-manager.ts";
import gateway from "./core/gateway/index.ts";
import { Gateway } from "./core/gateway/kind.ts";
import selection from "./core/grafana-selection.ts";
import grafana from "./core/grafana/index.ts";
import { Grafana } from "./core/grafana/kinds.ts";
import monitoring from "./core/monitoring-cluster/index.ts";
import { MonitoringCluster } from "./core/monitoring-cluster/kind.ts";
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
const pem = (label: string) => `-----BEGIN CERTIFICATE-----\n${label}\n-----END CERTIFICATE-----`;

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

const gatewaySpec = { auth: { provider: "noauth" }, natsCluster: opni } as const;
const forGateway = [
  fixture(NatsCluster, {
    metadata,
    spec: {},
    status: { authSecretKeyRef: { name: "nats", key: "password" }, authHash: "1", observedGeneration: 1 },
  }),
  fixture(Gateway, { metadata, spec: gatewaySpec }),
  secret("opni-gateway-serving-cert", { "tls.key": "key", "tls.crt": pem("serving") }),
  secret("opni-gateway-ca-keys", { "ca.crt": pem("ca"), "tls.crt": pem("root") }),
];

test("a Gateway", SLOW, async () => {
  expect(await (await check("core", gateway, { objects: forGateway }))(Deployment)).toEqual(["opni-gateway"]);
});

test("a MonitoringCluster", SLOW, async () => {
  const spec = { gateway: opni, cortex: { enabled: true }, grafana: { enabled: true } };
  const made = await check("core", monitoring, {
    objects: [...forGateway, fixture(MonitoringCluster, { metadata, spec })],
  });
  expect(await made(Grafana)).toHaveLength(1);
});

test("a Grafana", SLOW, async () => {
  const made = await check("core", { grafana, selection }, { objects: [fixture(Grafana, { metadata, spec: {} })] });
  expect(await made(Deployment)).toEqual(["grafana-deployment"]);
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

test("a LogAdapter and its Loggings", SLOW, async () => {
  const objects = [fixture(LogAdapter, { metadata, spec: { provider: "k3s", controlNamespace: "opni" } })];
  expect(await (await check("logging", { adapter: logAdapter, logging }, { objects }))(Logging)).toContain("opni-opni");
});
