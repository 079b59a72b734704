import { compare } from "bcryptjs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { Certificate, ClusterIssuer, Issuer } from "../../../functions/observability/cert-manager.ts";
import { MulticlusterRoleBinding } from "../../../functions/observability/logging/multicluster-role-binding/kind.ts";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { OpniOpensearch } from "../../../functions/observability/logging/opni-opensearch/kind.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { ConfigMap, Secret } from "../../../shared/index.ts";
import { poll } from "../pack.ts";
import { setPhase } from "./fake-opensearch.ts";
import { startRealEngine } from "./real-engine.ts";
import { opni, type World } from "./world.ts";

const WRITES_TO_FIRST = [200, { "logs-v0.5.4-000001": { aliases: { logs: { is_write_index: true } } } }];

export function opensearchScenarios({ pack, withCluster }: World) {
  test("an OpniOpensearch gets logins, certificates, a cluster and NATS, and a replay changes nothing", async () => {
    const space = await pack.space("central");
    const opensearch = {
      dashboards: { additionalConfig: { client_secret: "hush-openid" } },
      security: { tls: { http: { generate: true } } },
    };
    const spec = {
      imageRepo: "docker.io/rancher",
      opensearchVersion: "2.4.0",
      version: "0.8.0",
      indexRetention: "14d",
      externalURL: "https://logs.example.com",
      opensearch,
    };
    await space.create(OpniOpensearch, "logs", { spec });
    await space.reaches(OpniOpensearch, "logs", {
      state: "Ready",
      passwordGenerated: true,
      version: "0.8.0",
      unsupported: ["spec.externalURL"],
    });
    const cluster = await space.until(OpenSearchCluster, "logs");
    expect(cluster.spec).toMatchObject({
      general: { image: "docker.io/rancher/opensearch:2.4.0-0.8.0", serviceName: "logs-opensearch-svc" },
      dashboards: { ...opensearch.dashboards, opensearchCredentialsSecret: { name: "logs-dashboards-auth" } },
      security: { tls: { http: { generate: true, caSecret: { name: "opensearch-logs-http" } } } },
    });
    expect(cluster.spec.general).not.toHaveProperty("additionalVolumes");
    expect(await space.names(Certificate)).toHaveLength(4);
    expect(await space.names(Issuer)).toHaveLength(3);
    expect(await space.names(ConfigMap)).toEqual([]);
    await space.until(MulticlusterRoleBinding, "logs", { spec: { opensearchConfig: { indexRetention: "14d" } } });
    const users = parse((await space.secret("logs-securityconfig"))["internal_users.yml"]!);
    for (const secret of ["logs-internal-auth", "logs-dashboards-auth"]) {
      const { username, password } = await space.secret(secret);
      expect(await compare(password!, users[username!].hash)).toBe(true);
    }

    const before = await space.versions(Secret, Certificate, OpenSearchCluster);
    await space.patch(OpniOpensearch, "logs", { status: null });
    await space.reaches(OpniOpensearch, "logs", { state: "Ready" });
    expect(await space.versions(Secret, Certificate, OpenSearchCluster)).toEqual(before);

    await space.patch(OpniOpensearch, "logs", { spec: { natsCluster: { name: "bus" } } });
    await space.reaches(OpniOpensearch, "logs", { state: "Working", conditions: ["waiting for NatsCluster bus"] });
    await space.create(NatsCluster, "bus", { spec: { authMethod: "password" } });
    await space.patch(NatsCluster, "bus", {
      status: { observedGeneration: 1, authSecretKeyRef: { name: "bus-key", key: "password" } },
    });
    await space.reaches(OpniOpensearch, "logs", { state: "Error", conditions: [expect.stringContaining("nkey")] });
    const { metadata } = await space.patch(NatsCluster, "bus", { spec: { authMethod: "nkey" } });
    await space.patch(NatsCluster, "bus", {
      status: { observedGeneration: metadata.generation, authSecretKeyRef: { key: "seed" } },
    });
    const additionalVolumes = [{ name: "nkey", secret: { secretName: "bus-key" } }, { name: "pluginsettings" }];
    await space.until(OpenSearchCluster, "logs", { spec: { general: { additionalVolumes } } });
    const { data } = await space.until(ConfigMap, "logs-nats-connection");
    expect(parse(data!["settings.yml"]!).nats.endpoint).toBe("nats://bus-nats-client.central.svc:4222");

    await space.until(ClusterIssuer, "opensearch-logs-issuer");
    await space.delete(OpniOpensearch, "logs");
    await space.gone(ClusterIssuer, "opensearch-logs-issuer");
  });

  test("a running cluster is prepared once, and a new retention changes only the two policies", async () => {
    const { space, cluster, prepare } = await withCluster("prepared", { phase: "PENDING" });
    await prepare();
    await space.reaches(MulticlusterRoleBinding, "opni", { state: "Working", conditions: ["waiting for opensearch"] });
    expect(cluster.requests).toEqual([]);
    await setPhase(pack.kube, "prepared", "RUNNING");
    await space.reaches(MulticlusterRoleBinding, "opni", { state: "Ready" });
    expect(await cluster.engine("GET", "/_alias/logs")).toEqual(WRITES_TO_FIRST);
    expect(cluster.rolesmapping.get("all_access")).toMatchObject({ users: ["internalopni"], backend_roles: ["admin"] });
    await space.until(Certificate, "opensearch-opni-internalopni", { spec: { commonName: "internalopni" } });
    const authorization = `Basic ${btoa("internalopni:hush-admin")}`;
    expect(cluster.imports).toMatchObject([
      { name: "objects.ndjson", headers: { authorization, securitytenant: "global" } },
    ]);

    cluster.requests.length = 0;
    await space.rerun(MulticlusterRoleBinding, "opni");
    expect([cluster.requests.length > 10, cluster.writes(), cluster.imports.length]).toEqual([true, [], 1]);

    await space.patch(MulticlusterRoleBinding, "opni", { spec: { opensearchConfig: { indexRetention: "30d" } } });
    await space.reaches(MulticlusterRoleBinding, "opni", { state: "Ready" });
    expect(cluster.writes()).toEqual([
      "PUT /_plugins/_ism/policies/tracing-policy?if_seq_no=0&if_primary_term=1",
      "PUT /_plugins/_ism/policies/log-policy?if_seq_no=1&if_primary_term=1",
    ]);
    const toDelete = [{ state_name: "delete", conditions: { min_index_age: "30d" } }];
    expect(cluster.policies.get("log-policy").policy.states).toMatchObject([
      {},
      { transitions: toDelete },
      { name: "delete" },
    ]);

    await space.create(MulticlusterRoleBinding, "rival", { spec: { opensearch: opni } });
    await space.reaches(MulticlusterRoleBinding, "rival", { state: "Error" });
    expect(cluster.writes()).toHaveLength(2);
  });
}

export function migrationScenario({ pack, withCluster, kill }: World) {
  test(
    "older data moves whole, through a crash, a failed copy and an index in the alias's place",
    { timeout: process.env.OPENSEARCH_BIN ? 240_000 : undefined },
    async ({ onTestFinished }) => {
      const real = process.env.OPENSEARCH_BIN ? await startRealEngine(process.env.OPENSEARCH_BIN) : undefined;
      onTestFinished(() => real?.close());
      const { space, cluster, prepare } = await withCluster("migrating", { engine: real?.engine });
      const { engine } = cluster;
      const count = async (index: string) => (await engine("GET", `/${index}/_count`))[1].count;
      const exists = async (index: string) => (await engine("GET", `/_cat/indices/${index}?format=json`))[0] === 200;
      const put = async (index: string, id: string, document: object) =>
        (await engine("PUT", `/${index}/_doc/${id}`, document))[0];
      for (const id of ["1", "2", "3"]) await put("logs-v0.5.1-000001", id, { log: id });
      await engine("POST", "/_aliases", {
        actions: [{ add: { index: "logs-v0.5.1-000001", alias: "logs", is_write_index: true } }],
      });
      await put("otel-v1-apm-span", "1", { name: "early" });

      cluster.after = async (request) => void (request === "PUT /logs-v0.5.4-000001" && (await kill()));
      await prepare();
      await poll(() => pack.replica.isRunning()).toBe(false);
      let writeDuringCopy: number | undefined;
      cluster.after = async (request) => {
        if (request === "POST /otel-v1-apm-span/_refresh") writeDuringCopy = await put("otel-v1-apm-span", "2", {});
      };
      await pack.start();
      await space.reaches(MulticlusterRoleBinding, "opni", { state: "Ready" });
      expect([await count("logs"), await exists("logs-v0.5.1-000001")]).toEqual([3, false]);
      expect(await engine("GET", "/_alias/logs")).toEqual(WRITES_TO_FIRST);
      expect([await count("otel-v1-apm-span-000001"), writeDuringCopy]).toEqual([1, 403]);
      expect((await engine("GET", "/_alias/otel-v1-apm-span"))[1]).toHaveProperty(["otel-v1-apm-span-000001"]);
      cluster.requests.length = 0;
      await space.rerun(MulticlusterRoleBinding, "opni");
      expect(cluster.writes()).toEqual([]);

      await put("logs-v0.1.3-000001", "4", { time: "never" });
      await space.rerun(MulticlusterRoleBinding, "opni");
      await space.reaches(MulticlusterRoleBinding, "opni", {
        state: "Error",
        conditions: [expect.stringContaining("nothing was deleted")],
        migrations: { logs: { failedAt: expect.any(String) } },
      });
      expect(await exists("logs-v0.1.3-000001")).toBe(true);
      await space.delete(MulticlusterRoleBinding, "opni");
    },
  );
}
