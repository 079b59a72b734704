import { expect, test } from "vitest";
import { OpniCluster } from "../../../functions/observability/ai/opni-cluster/kind.ts";
import { Prometheus, PrometheusRule } from "../../../functions/observability/ai/opni-cluster/metrics.ts";
import { PretrainedModel } from "../../../functions/observability/ai/pretrained-model/kind.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import { ConfigMap, Deployment, overlay, Secret, Service, StatefulSet } from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space } from "../pack.ts";
import { annotationsOf, containerOf, podOf, secretKey } from "./pods.ts";
import type { World } from "./world.ts";

const FOUR = ["drain", "opensearch-update", "payload-receiver", "preprocessing"].map((name) => `opni-svc-${name}`);
const BASE = { opensearch: { name: "opni" }, natsCluster: { name: "bus" }, services: { metrics: { enabled: false } } };
const MODEL = {
  metadata: { name: "control-plane" },
  spec: {
    source: { http: { url: "https://models.example/a.zip" } },
    hyperparameters: { modelThreshold: "0.6", minLogTokens: 4 },
  },
};
const naming = (...texts: string[]) => expect.arrayContaining(texts.map((text) => expect.stringContaining(text)));
const model = async () => (hasSamples ? (await sample("opni/_v1beta1_pretrainedmodel.yaml"))[0] : MODEL);
const main = async (space: Space, name: string) => containerOf(await space.until(Deployment, name));

export function modelScenarios({ pack }: World) {
  test("its parameters become a file, which is repaired and follows the spec", async () => {
    const space = await pack.space("models");
    const name = "opni-control-plane-hyperparameters";
    const file = async () => (await space.get(ConfigMap, name))?.data?.["hyperparameters.json"];
    const text = '{\n  "minLogTokens": 4,\n  "modelThreshold": "0.6"\n}';
    await space.apply(PretrainedModel, await model());
    await space.reaches(PretrainedModel, "control-plane", { state: "Ready", configMap: { name } });
    expect(await file()).toBe(text);
    await space.patch(ConfigMap, name, { data: { "hyperparameters.json": "edited" } });
    await poll(file).toBe(text);
    await space.delete(ConfigMap, name);
    await poll(file).toBe(text);
    await space.patch(PretrainedModel, "control-plane", { spec: { hyperparameters: { modelThreshold: null } } });
    await poll(file).toBe('{\n  "minLogTokens": 4\n}');
    await space.patch(PretrainedModel, "control-plane", { spec: { hyperparameters: null } });
    await poll(file).toBe("{}");

    await space.create(PretrainedModel, "nulog", { spec: { source: {} } });
    await space.reaches(PretrainedModel, "nulog", { state: "Error", message: expect.stringContaining("OpniCluster") });
    expect(await space.names(ConfigMap)).toEqual([name]);
  });
}

export function clusterScenarios(world: World) {
  const { pack } = world;
  async function start(namespace: string, spec: object = {}) {
    const space = await pack.space(namespace);
    const server = await world.openSearchIn(namespace);
    await space.create(NatsCluster, "bus", { spec: { authMethod: "nkey" } });
    const status = { observedGeneration: 1, authSecretKeyRef: { name: "bus-nats-client", key: "seed" } };
    await space.patch(NatsCluster, "bus", { status });
    await space.create(OpniCluster, "demo", { spec: overlay<object>(BASE, spec) });
    return { space, server, change: (spec: object) => space.patch(OpniCluster, "demo", { spec }) };
  }

  test("runs the default services with a store and indices, and keeps a rule in the Prometheus's namespace", async () => {
    const { space, server, change } = await start("opni", { version: "v0.8.0", s3: { internal: {} } });
    await space.reaches(OpniCluster, "demo", { state: "Ready", indexState: "Ready" });
    expect(await space.names(Deployment)).toEqual(FOUR);
    expect(await main(space, "opni-svc-drain")).toMatchObject({
      image: "docker.io/rancher/opni-drain-service:v0.8.0",
      env: {
        S3_ENDPOINT: "http://opni-seaweed-s3.opni.svc",
        S3_SECRET_KEY: secretKey("opni-seaweed-config", "secretKey"),
        NATS_SERVER_URL: "nats://bus-nats-client.opni.svc:4222",
        ES_ENDPOINT: "https://ai-search.opni.svc:9200",
        ES_USERNAME: "admin",
        ES_PASSWORD: secretKey("opni-admin-password", "password"),
      },
      mounts: { "/etc/nkey": { secret: { secretName: "bus-nats-client" } } },
    });
    const { accessKey, secretKey: secret, "config.json": config } = await space.secret("opni-seaweed-config");
    world.generated.push(accessKey!, secret!);
    expect(JSON.parse(config!).identities[0].credentials).toEqual([{ accessKey, secretKey: secret }]);
    const holdings = async () => ({
      policies: [...server.policies.keys()],
      templates: server.writes().flatMap((request) => /^PUT \/_index_template\/(.*)/.exec(request)?.[1] ?? []),
      indices: (await server.engine("GET", "/_cat/indices/*"))[1].map(({ index }: any) => index).sort(),
    });
    expect(await holdings()).toEqual({
      policies: ["opni-drain-model-status-policy", "opni-metric-policy"],
      templates: ["opni-drain-model-status_rollover_mapping", "opni-metric_rollover_mapping"],
      indices: [
        "opni-drain-model-status-v0.1.3-000001",
        "opni-metric-v0.3.0-000001",
        "opni-normal-intervals",
        "templates",
      ],
    });
    const [, { index_templates }] = await server.engine("GET", "/_index_template/opni-metric_rollover_mapping");
    expect(index_templates[0].index_template.template.settings.index.number_of_shards).toBe("2");

    const written = async () => [
      await space.versions(Deployment, StatefulSet, Service, Secret, ConfigMap),
      server.writes(),
    ];
    const before = await written();
    await space.rerun(OpniCluster, "demo");
    expect(await written()).toEqual(before);

    await space.create(OpniCluster, "second", { spec: BASE });
    await space.reaches(OpniCluster, "second", { state: "Error", conditions: naming("demo") });
    expect(await written()).toEqual(before);
    await space.delete(OpniCluster, "second");
    await space.gone(OpniCluster, "second");

    await space.patch(Deployment, "opni-svc-drain", {
      spec: { template: { spec: { containers: [{ name: "opni-svc-drain", image: "edited" }] } } },
    });
    await poll(async () => (await main(space, "opni-svc-drain")).image).toMatch("opni-drain-service");

    const mon = await pack.space("mon");
    const ruleSelector = { matchLabels: { release: "kps" } };
    await change({ services: { metrics: { enabled: true, prometheus: { name: "main", namespace: "mon" } } } });
    await space.reaches(OpniCluster, "demo", { conditions: naming("Prometheus mon/main") });
    const remoteWrite = [{ url: "https://me:hush-remote@store.example" }];
    await mon.create(Prometheus, "main", {
      spec: { externalUrl: "http://prom.example:9090", ruleSelector, remoteWrite },
    });
    await space.reaches(OpniCluster, "demo", { state: "Ready", prometheusRuleNamespace: "mon" });
    expect((await mon.get(PrometheusRule, "opni-svc-metrics-62f2d9"))!.metadata.labels).toMatchObject({
      release: "kps",
    });
    expect((await main(space, "opni-svc-metrics")).env.PROMETHEUS_ENDPOINT).toBe("http://prom.example:9090");
    expect(await space.names(ServiceMonitor)).toEqual(["opni-svc-metrics"]);
    await space.delete(OpniCluster, "demo");
    await space.gone(OpniCluster, "demo");
    expect(await mon.names(PrometheusRule)).toEqual([]);
    expect((await holdings()).indices).toHaveLength(4);
  });

  test("the rule follows the reference and the Prometheus's selector, and goes when metrics is turned off", async () => {
    const prometheus = { name: "main", namespace: "mon-2" };
    const mon = await pack.space("mon-2");
    const ruleSelector = { matchExpressions: [{ key: "team", operator: "In", values: ["a", "b"] }] };
    await mon.create(Prometheus, "main", { spec: { ruleSelector } });
    const metrics = { enabled: true, prometheus, prometheusEndpoint: "https://me:hush-prom@prom.example" };
    const { space, change } = await start("moving", { services: { metrics } });
    await poll(() => mon.list(PrometheusRule)).toMatchObject([{ metadata: { labels: { team: "a" } } }]);
    expect((await main(space, "opni-svc-metrics")).env.PROMETHEUS_ENDPOINT).toEqual(
      secretKey("opni-prometheus-endpoint", "url"),
    );

    await mon.patch(Prometheus, "main", { spec: { externalUrl: "https://me:hush-theirs@prom.example" } });
    await change({ services: { metrics: { prometheusEndpoint: null } } });
    await space.reaches(OpniCluster, "demo", { conditions: naming("credentials of another namespace") });
    await space.gone(Secret, "opni-prometheus-endpoint");

    // A missing NatsCluster holds up pruning, but neither the rule's removal nor that of a service which is off.
    await change({
      natsCluster: { name: "absent" },
      services: { metrics: { prometheus: null }, drain: { enabled: false } },
    });
    const { status } = await space.reaches(OpniCluster, "demo", { conditions: naming("NatsCluster absent") });
    expect([await mon.names(PrometheusRule), status!.prometheusRuleNamespace]).toEqual([[], undefined]);
    await poll(() => space.names(Deployment)).toEqual(FOUR.slice(1));
    await change({ natsCluster: BASE.natsCluster, services: { metrics, drain: null } });
    await space.reaches(OpniCluster, "demo", { state: "Ready", prometheusRuleNamespace: "mon-2" });

    await mon.patch(Prometheus, "main", { spec: { ruleNamespaceSelector: {} } });
    await poll(() => space.list(PrometheusRule)).toMatchObject([{ metadata: { ownerReferences: [{ name: "demo" }] } }]);
    await poll(() => mon.names(PrometheusRule)).toEqual([]);
    await change({ services: { metrics: { enabled: false } } });
    for (const kind of [PrometheusRule, ServiceMonitor]) await poll(() => space.names(kind)).toEqual([]);
    await poll(() => space.names(Deployment)).toEqual(FOUR);
  });

  test("a listed model runs once it exists, follows its parameters, and goes when unlisted", async () => {
    const own = {
      spec: { deployLogCollector: true, services: { inference: { pretrainedModels: [{ name: "control-plane" }] } } },
    };
    const [{ spec }] = hasSamples ? await sample("opni/opnicluster.yaml") : [own];
    const { space, change } = await start("listing", spec);
    const waiting = {
      conditions: ["waiting for PretrainedModel control-plane"],
      unsupported: ["spec.deployLogCollector"],
    };
    await space.reaches(OpniCluster, "demo", waiting);
    expect(await space.names(Deployment)).toEqual(FOUR);

    const name = "opni-inference-control-plane";
    const { spec: applied } = await space.apply<PretrainedModel>(PretrainedModel, await model());
    const first = await space.until(Deployment, name);
    const download = containerOf(first, "download-model");
    expect(download.args!.slice(-4)).toEqual(["--output-dir", "/model/", "--url", "$(MODEL_URL)"]);
    expect((await space.secret(download.env.MODEL_URL.secretKeyRef.name)).url).toBe(applied.source.http!.url);
    const source = { http: { url: "https://models.example/hush-path/a.zip" } };
    await space.patch(PretrainedModel, "control-plane", { spec: { hyperparameters: { minLogTokens: 5 }, source } });
    const hashIn = (deployment: typeof first) => (annotationsOf(deployment) as any)["opni.io/hyperparameters"];
    await poll(async () => hashIn(await space.until(Deployment, name)) === hashIn(first)).toBe(false);

    const container = { image: "models:1", imagePullSecrets: [{ name: "reg" }] };
    await space.patch(PretrainedModel, "control-plane", { spec: { source: { http: null, container } } });
    await poll(async () => podOf(await space.until(Deployment, name))).toMatchObject({
      initContainers: [{ name: "copy-model", image: "models:1" }],
      imagePullSecrets: [{ name: "reg" }],
    });

    const { metadata, spec: copied } = first;
    await space.create(Deployment, "foreign", { metadata: { labels: metadata.labels }, spec: copied });
    await change({ services: { inference: { pretrainedModels: [] } } });
    await poll(() => space.names(Deployment)).toEqual(["foreign", ...FOUR]);
  });

  test("a failing OpenSearch, metrics without an endpoint and bad models are all reported, and block nothing", async () => {
    const { space, server, change } = await start("failing", { services: { metrics: { enabled: true } } });
    server.outage = 503;
    await space.create(PretrainedModel, "ftp", {
      spec: { source: { http: { url: "ftp://models.example/hush-ftp" } } },
    });
    await space.create(PretrainedModel, "empty", { spec: { source: {} } });
    await change({ services: { inference: { pretrainedModels: [{ name: "ftp" }, { name: "empty" }] } } });
    const conditions = naming("503", "prometheusEndpoint", "ftp must be an http", "empty has no source");
    await space.reaches(OpniCluster, "demo", { state: "Error", indexState: "Error", conditions });
    await poll(() => space.names(Deployment)).toEqual(FOUR);
    await change({ services: { payloadReceiver: { enabled: false } } });
    await space.gone(Deployment, "opni-svc-payload-receiver");
    await space.gone(Service, "opni-svc-payload-receiver");
    server.outage = undefined;
    await space.reaches(OpniCluster, "demo", { state: "Error", indexState: "Ready" });
  });

  test("external S3 needs a whole Secret nearby, and replaces the internal store", async () => {
    const { space, change } = await start("storing", { s3: { internal: {} } });
    await space.reaches(OpniCluster, "demo", { state: "Ready" });
    const keys = await space.secret("opni-seaweed-config");
    await change({ s3: { internal: { persistence: { enabled: true } } } });
    const volumeClaimTemplates = [{ spec: { resources: { requests: { storage: "10Gi" } } } }];
    await space.until(StatefulSet, "opni-seaweed", { spec: { volumeClaimTemplates } });

    const own = { endpoint: "s3", credentials: { name: "keys", namespace: "other" } };
    const external = hasSamples ? (await sample("opni/external_s3.yaml"))[0].spec.s3.external : own;
    await change({ s3: { internal: null, external } });
    await space.reaches(OpniCluster, "demo", { state: "Error", conditions: naming("must be in storing") });
    await change({ s3: { external: { credentials: { name: "keys", namespace: null } } } });
    await space.reaches(OpniCluster, "demo", { conditions: naming("endpoint must be an http or https URL") });
    await change({ s3: { external: { endpoint: "https://me:hush-s3@s3.example" } } });
    await space.reaches(OpniCluster, "demo", { conditions: naming("keys does not exist") });
    await space.create(Secret, "keys", { stringData: { accessKey: "hush-access" } });
    await space.reaches(OpniCluster, "demo", { conditions: naming("lacks secretKey") });
    expect(await space.secret("opni-seaweed-config")).toEqual(keys);

    await space.patch(Secret, "keys", { stringData: { secretKey: "hush-secret" } });
    await space.reaches(OpniCluster, "demo", { state: "Ready", auth: { s3Endpoint: "https://s3.example/" } });
    expect((await main(space, "opni-svc-drain")).env.S3_ACCESS_KEY).toEqual(secretKey("keys", "accessKey"));
    await space.gone(StatefulSet, "opni-seaweed");
    await space.gone(Secret, "opni-seaweed-config");
    await change({ s3: null });
    expect((await space.reaches(OpniCluster, "demo")).status!.auth).not.toHaveProperty("s3Endpoint");
    expect((await main(space, "opni-svc-drain")).env).not.toHaveProperty("S3_ENDPOINT");
  });

  test("the optional services, their scheduling, and an OpenSearch in another namespace", async () => {
    const search = await pack.space("search");
    await world.openSearchIn("search");
    const [globalTolerations, tolerations] = ["all", "gpu"].map((key) => [{ key, operator: "Exists" }]);
    const { space } = await start("everything", {
      opensearch: { namespace: "search" },
      globalNodeSelector: { pool: "any" },
      globalTolerations,
      s3: { nulogS3Bucket: "$(HOME)" },
      services: {
        drain: { enabled: true, workload: { replicas: 2 } },
        inference: { enabled: true, image: "own/inference:1" },
        trainingController: { enabled: true },
        gpuController: { enabled: true, runtimeClass: "nvidia", nodeSelector: { gpu: "yes" }, tolerations },
      },
    });
    await space.reaches(OpniCluster, "demo", { state: "Working", conditions: naming("search/opni-admin-password") });
    await space.create(Secret, "opni-admin-password", { stringData: { password: "hush-copy" } });
    await space.reaches(OpniCluster, "demo", { state: "Ready" });
    expect(await space.names(Deployment)).toHaveLength(8);
    await search.create(Secret, "login", { stringData: { username: "hush-reader", password: "hush-login" } });
    await poll(async () => (await main(space, "opni-svc-drain")).env.ES_USERNAME).toEqual(
      secretKey("opni-opensearch-user", "username"),
    );
    expect((await space.secret("opni-opensearch-user")).username).toBe("hush-reader");

    const gpu = await space.until(Deployment, "opni-svc-gpu-controller", { spec: { strategy: { type: "Recreate" } } });
    expect(podOf(gpu)).toMatchObject({ runtimeClassName: "nvidia", tolerations: [{ key: "all" }, { key: "gpu" }] });
    expect(podOf(gpu).nodeSelector).toEqual({ gpu: "yes" });
    expect(containerOf(gpu)).toMatchObject({
      name: "gpu-service-worker",
      image: "own/inference:1",
      resources: { limits: { "nvidia.com/gpu": "1" } },
      env: { SERVICE_TYPE: "gpu", S3_BUCKET: "$$(HOME)" },
      mounts: { "/etc/opni/hyperparameters.json": { configMap: { name: "opni-nulog-hyperparameters" } } },
    });
    expect((await space.get(Deployment, "opni-workload-drain"))!.spec).toMatchObject({
      replicas: 2,
      selector: { matchLabels: { "app.kubernetes.io/name": "opni-workload-drain" } },
      template: { spec: { nodeSelector: { pool: "any" } } },
    });
  });
}
