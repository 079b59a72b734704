import { Certificate, ClusterIssuer, Issuer } from "../../../functions/observability/cert-manager.ts";
import { Gateway } from "../../../functions/observability/core/gateway/kind.ts";
import {
  ADMIN,
  Grafana,
  GrafanaDashboard,
  GrafanaDataSource,
} from "../../../functions/observability/core/grafana/kinds.ts";
import { MonitoringCluster } from "../../../functions/observability/core/monitoring-cluster/kind.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import { Deployment, Secret, type Kind } from "../../../shared/index.ts";
import type { Kube } from "../../support/kube.ts";
import { eventually, markRolledOut, type PartScene } from "../project.ts";
import { startFakeGrafana } from "./fake-grafana.ts";

export const pem = (label: string) => `-----BEGIN CERTIFICATE-----\n${label}\n-----END CERTIFICATE-----`;

/** A user's container, with a credential in each place that can hold one. */
export const sidecar = {
  name: "sidecar",
  image: "sidecar",
  env: [{ name: "KEY", value: "hush-sidecar" }],
  livenessProbe: { httpGet: { port: 80, httpHeaders: [{ name: "Authorization", value: "hush-probe" }] } },
};

/** Plays cert-manager, as far as a Gateway looks. */
export async function issueCertificates(kube: Kube, namespace: string) {
  const serving = { "tls.key": "key", "tls.crt": pem("serving") };
  const root = { "ca.crt": pem("ca"), "tls.crt": pem("root") };
  await kube.create(Secret, { namespace, name: "opni-gateway-serving-cert" }, { stringData: serving });
  await kube.create(Secret, { namespace, name: "opni-gateway-ca-keys" }, { stringData: root });
}

export async function adminLogin(kube: Kube, namespace: string) {
  const { data } = (await kube.get(Secret, { namespace, name: ADMIN.secret }))!;
  return [ADMIN.user, ADMIN.password].map((key) => Buffer.from(data![key]!, "base64").toString()).join(":");
}

let cluster: Kube;

export const coreScene: PartScene = {
  part: "core",
  foreign: [Certificate, Issuer, [ClusterIssuer, "Cluster"], ServiceMonitor],
  rechecking: ["grafana-dashboard"],
  async start() {
    const { address, close } = await startFakeGrafana((namespace) => adminLogin(cluster, namespace));
    return { settings: { serviceAddresses: { "*:3000": address } }, close };
  },
  async converge(kube, namespace) {
    cluster = kube;
    const opni = { namespace, name: "opni" };
    await kube.create(NatsCluster, opni, { spec: {} });
    await kube.create(Gateway, opni, { spec: { auth: { provider: "noauth" }, natsCluster: { name: "opni" } } });
    const spec = { gateway: { name: "opni" }, cortex: { enabled: true }, grafana: { enabled: true } };
    await kube.create(MonitoringCluster, opni, { spec });
    await issueCertificates(kube, namespace);
    const kinds: Kind<any>[] = [NatsCluster, Gateway, MonitoringCluster, Grafana, GrafanaDataSource, GrafanaDashboard];
    await eventually("the core part", async () => {
      const grafana = await kube.get(Deployment, { namespace, name: "grafana-deployment" });
      if (grafana) await markRolledOut(kube, Deployment, grafana);
      const objects = (await Promise.all(kinds.map((kind) => kube.list(kind, namespace)))).flat();
      return objects.every(({ status }) => status?.state === "Ready" || status?.phase === "reconciling");
    });
  },
};
