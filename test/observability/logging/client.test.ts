import { json } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { targetOf } from "../../../functions/observability/logging/data-prepper.ts";
import { importDashboards } from "../../../functions/observability/logging/multicluster-role-binding/dashboards.ts";
import { bootstrap, type MigrationError } from "../../../functions/observability/logging/opensearch/bootstrap.ts";
import { ensurePolicy } from "../../../functions/observability/logging/opensearch/indices.ts";
import { jsonApi } from "../../../shared/index.ts";
import { listen } from "../servers.ts";
import { startFakeOpenSearch } from "./fake-opensearch.ts";
import { fakeCluster } from "./fake-plugins.ts";

const LOGS = { prefix: "logs-v2", alias: "logs", older: ["logs-v1*"] };

/** The calls to OpenSearch need no Kubernetes. */
const it = test.extend("opensearch", async ({ signal }, { onCleanup }) => {
  const cluster = fakeCluster();
  const server = await listen((request, response) => {
    void json(request)
      .catch(() => undefined)
      .then((body) => cluster.handle(request.method!, request.url!, body))
      .catch(() => [500, {}] as const)
      .then(([status, body]) => response.writeHead(status).end(JSON.stringify(body)));
  });
  onCleanup(server.close);
  return {
    cluster,
    api: jsonApi(`http://${server.address}`, { allow: "unchecked", signal }),
    put: async (index: string, document = {}) => (await cluster.engine("PUT", `/${index}/_doc/1`, document))[0],
    count: async (index: string) => (await cluster.engine("GET", `/${index}/_count`))[1].count,
  };
});

it.for(["logs-v2-000001", "logs-v1-000001"])(
  "a finished copy deletes nothing once %s is another index",
  async (replaced, { opensearch: { cluster, api, put, count } }) => {
    await put("logs-v1-000001");
    const first = await bootstrap(api, LOGS);
    await cluster.engine("DELETE", `/${replaced}`);
    await put("logs-v1-000001");
    const second = await bootstrap(api, LOGS, first);
    expect([second!.task === first!.task, await count("logs-v1-000001")]).toEqual([false, 1]);
    expect([await bootstrap(api, LOGS, second), await count("logs"), await count("logs-v1*")]).toEqual([
      undefined,
      1,
      0,
    ]);
  },
);

it("an index takes writes again if its copy cannot start", async ({ opensearch: { cluster, api, put } }) => {
  await put("logs");
  cluster.after = (request) => (request.endsWith("_refresh") ? Promise.reject(new Error("busy")) : Promise.resolve());
  await expect(bootstrap(api, LOGS)).rejects.toThrow("500");
  expect(await put("logs")).toBe(200);
});

it("a failed copy lifts the block, and is tried again after an hour", async ({ opensearch: { cluster, api, put } }) => {
  await put("logs", { time: "never" });
  const running = await bootstrap(api, LOGS);
  expect(await put("logs")).toBe(403);
  const failed = await bootstrap(api, LOGS, running).catch(({ migration }: MigrationError) => migration);
  expect(await put("logs")).toBe(200);

  cluster.requests.length = 0;
  await expect(bootstrap(api, LOGS, failed)).rejects.toThrow("nothing was deleted");
  expect(cluster.writes()).toEqual([]);
  const again = await bootstrap(api, LOGS, { ...failed!, failedAt: new Date(Date.now() - 3_600_000).toISOString() });
  expect([again!.failedAt, await bootstrap(api, LOGS, again)]).toEqual([undefined, undefined]);
});

it("a policy that changes between the read and the write is read again", async ({ opensearch: { cluster, api } }) => {
  const lifecycle = { pattern: "logs*", rolloverSize: "1gb", deleteAge: "7d" };
  await ensurePolicy(api, "logs", lifecycle);
  cluster.after = vi.fn().mockImplementationOnce(() => {
    cluster.policies.set("logs", { ...cluster.policies.get("logs"), _seq_no: 7 });
  });
  await ensurePolicy(api, "logs", { ...lifecycle, deleteAge: "30d" });
  expect(cluster.writes().map((request) => /if_seq_no=(\d+)/.exec(request)?.[1])).toEqual([undefined, "0", "7"]);
});

it("Dashboards with a stranger's certificate gets the password only without verifyDashboards", async ({
  opensearch: { api },
  onTestFinished,
  signal,
}) => {
  const { add, serviceAddresses, close } = await startFakeOpenSearch();
  onTestFinished(close);
  const { imports } = add("opni");
  const cluster: any = { metadata: { name: "opni", namespace: "opni" } };
  const server = { api, cluster, serviceName: "opni", authorities: [] };
  const attempt = (verifyDashboards: boolean) =>
    importDashboards({ settings: { serviceAddresses, verifyDashboards }, signal } as any, server, {
      username: "u",
      password: "p",
    });
  await expect(attempt(true)).rejects.toThrow("certificate");
  expect(imports).toEqual([]);
  await attempt(false);
  expect(imports[0]!.objects.map(({ type, migrationVersion }) => type in migrationVersion)).toEqual(
    Array(5).fill(true),
  );
});

test("with centralCluster, a DataPrepper writes to its namespace's cluster, and says what it ignores", () => {
  const prepper: any = { metadata: { namespace: "opni" }, spec: { opensearch: { endpoint: "https://other" } } };
  expect(targetOf(prepper, { centralCluster: true })).toEqual({
    endpoint: "https://opni-opensearch-svc.opni:9200",
    insecureDisableSSLVerify: true,
    ignored: ["spec.opensearch.endpoint"],
  });
});
