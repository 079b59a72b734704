import { expect, test } from "vitest";
import { parse } from "yaml";
import { Gateway } from "../../../functions/observability/core/gateway/kind.ts";
import { Grafana, GrafanaDashboard, GrafanaDataSource } from "../../../functions/observability/core/grafana/kinds.ts";
import { MonitoringCluster } from "../../../functions/observability/core/monitoring-cluster/kind.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import { CONFIG_HASH, ConfigMap, Deployment, Secret, Service, StatefulSet } from "../../../shared/index.ts";
import { sidecar } from "./scene.ts";
import { poll, type Space } from "../pack.ts";
import type { World } from "./world.ts";

const ofCortex = <T extends { metadata: { name: string } }>(objects: T[]) =>
  objects.filter(({ metadata }) => metadata.name.startsWith("cortex"));
const configOf = async (space: Space) => parse((await space.secret("cortex"))["cortex.yaml"]!, { version: "1.1" });

export function monitoringScenarios({ pack, grafana, web }: World) {
  test("Cortex follows its mode and its storage, and goes when it is off", async () => {
    const space = await pack.space("cortex");
    const change = (cortex: object) => space.patch(MonitoringCluster, "m", { spec: { cortex } });
    const workloads = async () => ofCortex([...(await space.list(Deployment)), ...(await space.list(StatefulSet))]);
    await space.create(MonitoringCluster, "m", { spec: { gateway: { name: "cortex" }, cortex: { enabled: true } } });
    await space.reaches(MonitoringCluster, "m", { state: "Working", message: "waiting for Gateway cortex" });
    await space.create(Gateway, "cortex", { spec: { auth: { provider: "noauth" }, alerting: { webPort: 9000 } } });
    await space.reaches(MonitoringCluster, "m", { state: "Ready", cortex: { workloadsReady: false } });
    const claims = [{ spec: { resources: { requests: { storage: "64Gi" } } } }];
    expect(await workloads()).toMatchObject([
      { metadata: { name: "cortex-all" }, spec: { volumeClaimTemplates: claims } },
    ]);
    await space.until(Service, "cortex-distributor", { spec: { selector: { "app.kubernetes.io/component": "all" } } });
    expect((await configOf(space)).distributor.ring.kvstore.store).toBe("inmemory");
    expect((await configOf(space)).ruler.alertmanager_url).toBe("http://opni-alerting-controller:9000");
    expect(ofCortex(await space.list(ServiceMonitor))).toHaveLength(9);
    await space.until(ConfigMap, "cortex-runtime-config", { data: { "runtime_config.yaml": "{}" } });
    await space.patch(ConfigMap, "cortex-runtime-config", { data: { "runtime_config.yaml": "overrides: {}" } });

    const storeGateway = {
      extraArgs: ["-x"],
      extraEnvVars: [{ name: "A", value: "hush-cortex" }],
      deploymentStrategy: {},
      sidecarContainers: [sidecar],
    };
    await change({ deploymentMode: "HighlyAvailable", workloads: { ingester: { replicas: 5 }, storeGateway } });
    await space.reaches(MonitoringCluster, "m", {
      unsupported: ["deploymentStrategy", "sidecarContainers[0].livenessProbe.httpGet.httpHeaders"].map(
        (path) => `spec.cortex.workloads.storeGateway.${path}`,
      ),
    });
    const spread = await workloads();
    expect(spread.map(({ kind, metadata, spec }) => `${kind} ${metadata.name.slice(7)} ${spec?.replicas}`)).toEqual([
      ...["distributor 1", "purger 1", "query-frontend 1", "ruler 3"].map((rest) => `Deployment ${rest}`),
      ...["alertmanager 3", "compactor 3", "ingester 5", "querier 3", "store-gateway 3"].map(
        (rest) => `StatefulSet ${rest}`,
      ),
    ]);
    expect(spread.at(-1)?.spec?.template.spec?.containers[0]).toMatchObject({
      args: expect.arrayContaining(["-x"]),
      env: [{ name: "A", valueFrom: { secretKeyRef: { name: "cortex-store-gateway-env" } } }],
    });
    expect((await configOf(space)).ingester.lifecycler.ring).toEqual({
      kvstore: { store: "memberlist" },
      replication_factor: 3,
    });
    for (const { kind, metadata } of spread.slice(1))
      await space.rollOut(kind === "Deployment" ? Deployment : StatefulSet, metadata.name);
    const conditions = ["Deployment cortex-distributor has 0 of 1 pods ready"];
    await space.reaches(MonitoringCluster, "m", { cortex: { workloadsReady: false, conditions } });
    await space.rollOut(Deployment, "cortex-distributor");
    await space.reaches(MonitoringCluster, "m", { cortex: { workloadsReady: true, conditions: [] } });

    const s3 = {
      bucketName: "metrics",
      accessKeyID: "no",
      secretAccessKey: "hush-s3\n: #",
      http: { idleConnTimeout: { seconds: 9 } },
    };
    await change({ storage: { backend: "s3", s3, retentionPeriod: { seconds: 604_800 } } });
    await space.reaches(MonitoringCluster, "m", { state: "Ready", cortex: { workloadsReady: false } });
    const config = await configOf(space);
    const bucket = {
      bucket_name: "metrics",
      access_key_id: "no",
      secret_access_key: s3.secretAccessKey,
      http: { idle_conn_timeout: "9s" },
    };
    for (const section of ["blocks", "ruler", "alertmanager"]) expect(config[`${section}_storage`].s3).toEqual(bucket);
    expect(config.limits.compactor_blocks_retention_period).toBe("7d");
    const hashes = (list: typeof spread) => list.map(({ spec }) => spec?.template.metadata?.annotations?.[CONFIG_HASH]);
    expect(hashes(await workloads())).not.toContain(hashes(spread)[0]);
    await space.until(ConfigMap, "cortex-runtime-config", { data: { "runtime_config.yaml": "overrides: {}" } });

    await change({ enabled: false, workloads: null, storage: { backend: null, retentionPeriod: { seconds: 60 } } });
    await space.reaches(MonitoringCluster, "m", {
      unsupported: ["spec.cortex.storage.retentionPeriod", "spec.cortex.storage.s3"],
    });
    const left = () => space.versions(Secret, ConfigMap, Service, Deployment, StatefulSet, ServiceMonitor);
    await poll(async () => (await left()).filter((name) => name.includes("/cortex"))).toEqual([]);
  });

  test("Grafana signs in where the issuer says, gets 22 dashboards, and goes when it is off", async () => {
    const space = await pack.space("monitoring");
    const issuer = web().url("/realm");
    const endpoints = {
      authorization_endpoint: `${issuer}/a`,
      token_endpoint: `${issuer}/t`,
      userinfo_endpoint: `${issuer}/u`,
      jwks_uri: `${issuer}/k`,
    };
    const publish = (named: string) =>
      web().pages.set("/realm/.well-known/openid-configuration", JSON.stringify({ issuer: named, ...endpoints }));
    publish("https://another.example");
    const openid = {
      discovery: { issuer },
      clientID: "opni",
      clientSecret: "hush-oauth",
      tlsClientKey: "hush-tls",
      scopes: ["openid", "groups"],
    };
    await space.create(Gateway, "oidc", {
      spec: { hostname: "opni.example.com", auth: { provider: "openid", openid } },
    });
    const own = {
      enabled: true,
      secrets: ["mine"],
      ingress: { enabled: true },
      config: { auth: { disable_login_form: false } },
    };
    await space.create(MonitoringCluster, "m", { spec: { gateway: { name: "oidc" }, grafana: own } });
    await space.reaches(MonitoringCluster, "m", { state: "Error", message: expect.stringContaining("another issuer") });
    publish(issuer);
    await space.rerun(MonitoringCluster, "m");
    await space.reaches(MonitoringCluster, "m", { state: "Ready" });
    expect((await space.until(Grafana, "opni")).spec).toMatchObject({
      secrets: ["grafana-datasource-cert", "mine"],
      ingress: { hostname: "grafana.opni.example.com" },
      config: {
        auth: { disable_login_form: false },
        "auth.generic_oauth": { token_url: `${issuer}/t`, scopes: "openid groups", client_secret: "hush-oauth" },
      },
    });
    expect(await space.names(GrafanaDashboard)).toHaveLength(22);
    await space.reaches(GrafanaDataSource, "opni", { message: "success" });
    await poll(
      async () => (await space.rollOut(Deployment, "grafana-deployment"), grafana().of("monitoring").dashboards.size),
    ).toBe(22);
    await poll(() => grafana().of("monitoring").preferences).toEqual({ homeDashboardUID: "opni-home" });

    await space.patch(MonitoringCluster, "m", { spec: { grafana: { enabled: false } } });
    await poll(() => space.versions(Grafana, GrafanaDataSource, GrafanaDashboard)).toEqual([]);
  });
}
