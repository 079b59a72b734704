import { expect, test } from "vitest";
import { apply, find, kubectl, namespace } from "../target.ts";
import { useService } from "../use-service.ts";

useService({ config: { service: "opni", packs: { observability: { logging: false, ai: false } } } });

const NAMESPACE = "wb-test-opni";
const metadata = { name: "opni", namespace: NAMESPACE };
const get = (what: string) => find(`--namespace=${NAMESPACE} ${what}`);

test("the core functions make their children, each with its own rights", async () => {
  const [core, grafana] = ["core.opni.io/v1beta1", "grafana.opni.io/v1alpha1"];
  const gateway = { auth: { provider: "noauth" }, natsCluster: { name: "opni" }, serviceType: "ClusterIP" };
  const datasources = [{ name: "metrics", type: "prometheus", url: "http://prometheus:9090" }];
  await apply(
    namespace(NAMESPACE),
    { apiVersion: core, kind: "NatsCluster", metadata, spec: { replicas: 1 } },
    { apiVersion: core, kind: "Gateway", metadata, spec: gateway },
    { apiVersion: grafana, kind: "Grafana", metadata, spec: { config: {} } },
    { apiVersion: grafana, kind: "GrafanaDataSource", metadata, spec: { name: "metrics", datasources } },
  );
  await expect.poll(async () => (await get("natscluster opni")).status).toMatchObject({ state: "Ready" });
  for (const child of [
    "statefulset opni-nats",
    "role opni-crd",
    "deployment opni-gateway",
    "service grafana-service",
  ]) {
    await expect.poll(() => get(child)).toBeDefined();
  }
  await expect
    .poll(async () => (await get("configmap grafana-datasources"))?.data)
    .toHaveProperty([`${NAMESPACE}_opni.yaml`]);

  await kubectl(`delete namespace ${NAMESPACE} --timeout=2m`);
  expect(await kubectl("get clusterrolebindings --output=name")).not.toContain(NAMESPACE);
});
