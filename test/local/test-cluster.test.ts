import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startTestCluster } from "../support/cluster.ts";

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster({ auditLog: true, apiServerArgs: ["--watch-cache=false"] });
});
afterAll(() => cluster?.stop());

async function create(name) {
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
  return Number(await cluster.kubectl(["create", "-f", "-", "-o=jsonpath={.metadata.resourceVersion}"], manifest));
}

test("kubectl's complaint is in the error", async () => {
  await expect(cluster.kubectl(["get", "configmap/absent"])).rejects.toThrow('"absent" not found');
});

test("the audit log has one entry for a request", async () => {
  await create("audited");
  await expect
    .poll(async () => (await cluster.auditEvents()).filter((event) => event.objectRef?.name === "audited"))
    .toMatchObject([{ verb: "create", user: { username: "admin" }, responseStatus: { code: 201 } }]);
});

test("compaction expires old resourceVersions", async () => {
  const old = await create("old");
  await create("newer");
  await create("newest");
  await cluster.compactEtcd();
  const path = `/api/v1/configmaps?watch&timeoutSeconds=5&resourceVersion=${old}`;
  expect(JSON.parse(await cluster.kubectl(["get", "--raw", path]))).toMatchObject({ object: { code: 410 } });
});

test("a restore undoes what followed the snapshot", async () => {
  await create("before");
  const snapshot = await cluster.snapshotEtcd();
  await create("after");
  await cluster.restoreEtcd(snapshot);
  const names = await cluster.kubectl(["get", "configmaps", "-o=name"]);
  expect(names).toContain("configmap/before");
  expect(names).not.toContain("configmap/after");
});

test("stopping removes the directory", async () => {
  await cluster.stop();
  expect(existsSync(cluster.directory)).toBe(false);
});
