import { once } from "node:events";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { guard } from "../../infra/dry-run/guard.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { ConfigMap, defineKind, Secret } from "../../shared/index.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, writeProject, type Replica } from "../support/replica.ts";

const Site = defineKind({ apiVersion: "example.com/v1", kind: "Site" });
const Service = defineKind({ apiVersion: "v1", kind: "Service" });
const APIService = defineKind({ apiVersion: "apiregistration.k8s.io/v1", kind: "APIService" });
const PASSWORD = "correct-horse-battery";
const MARK = "shop.watchbill.dev/site";

const SITE = (outside: string) => `
  import { ConfigMap, defineCluster, defineKind, generationChanged, inCluster, jsonApi, randomPassword, readSecret, reconciler, Secret } from "watchbill";
  const kind = (kind, apiVersion = "v1") => defineKind({ apiVersion, kind });
  const [Site, Namespace, Service] = [kind("Site", "example.com/v1"), kind("Namespace"), kind("Service")];
  const Far = inCluster(ConfigMap, defineCluster({ name: "far", kubeconfig: { namespace: "default", name: "far" } }));
  const cases = {
    async child(site, ctx) {
      await ctx.apply(ConfigMap, { metadata: { name: site.metadata.name }, data: { message: site.spec.message } });
    },
    async service(site, ctx) {
      await ctx.apply(Service, { metadata: { name: site.metadata.name }, spec: { ports: [{ port: 80 }] } });
    },
    async steps(site, ctx) {
      await ctx.apply(Namespace, { metadata: { name: "new" } });
      const made = await ctx.apply(ConfigMap, { metadata: { namespace: "new", name: "a" }, data: { a: "1" } }, { owner: null });
      await ctx.patch(ConfigMap, made, { data: { b: "2" } });
      const near = await ctx.apply(ConfigMap, { metadata: { name: "near" }, data: { a: "1", b: "2" } });
      await ctx.apply(ConfigMap, { metadata: { name: "near" }, data: { a: "1" } });
      await ctx.delete(ConfigMap, await ctx.get(ConfigMap, "doomed"));
      await ctx.informer(ConfigMap);
      const live = { live: true };
      await ctx.setStatus({
        listed: (await ctx.list(ConfigMap, { namespace: "new", ...live })).map(({ data }) => data.a + data.b).join(),
        doomed: !!(await ctx.get(ConfigMap, "doomed", live)),
        guarded: (await ctx.get(Site, "steps", live)).metadata.finalizers.includes("${MARK}"),
      });
      await ctx.setStatus({ token: randomPassword(), conditions: [{ type: "Ready", status: "True", reason: "Done" }] });
      await ctx.event("Normal", "Done", "all is well");
      await ctx.apply(Far, { metadata: { name: "far" }, data: { a: "1" } }, { owner: null });
      const outside = jsonApi("${outside}", { allow: "unchecked", signal: ctx.signal });
      await outside.get("/read");
      await outside.send("POST", "/write/t0ken");
      console.log("ran steps");
      return { requeueAfter: 0 };
    },
    async secret(site, ctx) {
      const { password } = await readSecret(ctx, "source");
      await ctx.apply(Secret, { metadata: { name: "source" }, stringData: { password, user: "new-" + password } }, { adopt: "unowned", owner: null });
      await ctx.apply(ConfigMap, { metadata: { name: "leak" }, data: { url: "db://" + password } });
    },
    async invalid(site, ctx) {
      await ctx.apply(ConfigMap, { metadata: { name: "invalid" }, data: { "no spaces": "" } });
    },
  };
  export default reconciler({
    for: Site,
    when: generationChanged,
    owns: [ConfigMap, Service],
    writes: [Namespace, Secret, { kind: Far, live: true }],
    reconcile: (site, ctx) => cases[site.spec.case](site, ctx),
    finalize() {},
  });`;

const SINK = `
  import { ConfigMap, sink } from "watchbill";
  export default sink({ for: ConfigMap, handle: () => console.log("delivered"), deliver: () => console.log("delivered") });`;

let cluster: TestCluster;
let kube: Kube;
let config: string;
let scratch: string;
let revision: string;
let auditedBefore: number;
const shadows = {} as Record<"admin" | "reader", Replica>;
const outsideRequests: string[] = [];
let connections = 0;
const outside = createServer((request, response) => {
  outsideRequests.push(`${request.method} ${request.url}`);
  response.end("{}");
});
const realNats = createServer().on("connection", (socket) => (connections++, socket.destroy()));
const urlOf = (server: typeof outside) => `127.0.0.1:${(server.address() as AddressInfo).port}`;

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
const found = (who: keyof typeof shadows, name: string): any[] =>
  shadows[who].logs().filter((line: any) => line.key?.name === name);
const writes = (who: keyof typeof shadows, name: string) =>
  found(who, name)
    .filter(({ type }) => type === "write")
    .map(({ verb, object, changes }) => [verb, `${object.kind} ${object.name}`, changes]);

/** The revision of each key in etcd, but for the API server's own leases. */
async function revisions() {
  const encode = (text: string) => Buffer.from(text).toString("base64");
  const body = JSON.stringify({ key: encode("/"), range_end: encode("0"), keys_only: true });
  const { kvs } = (await (await fetch(`${cluster.etcd.url}/v3/kv/range`, { method: "POST", body })).json()) as any;
  return kvs
    .map(({ key, mod_revision }: any) => `${Buffer.from(key, "base64")} ${mod_revision}`)
    .filter((line: string) => !/^\/registry\/(master)?leases\//.test(line))
    .join("\n");
}

beforeAll(async () => {
  await Promise.all([outside, realNats].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  cluster = await startTestCluster({ auditLog: true });
  kube = await connectKube(cluster.kubeconfig);
  await kube.define(Site);
  const rbac = (kind: string) => defineKind({ apiVersion: "rbac.authorization.k8s.io/v1", kind });
  await kube.create(rbac("ClusterRole"), "reader", {
    rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }],
  });
  await kube.create(rbac("ClusterRoleBinding"), "reader", {
    roleRef: { kind: "ClusterRole", name: "reader" },
    subjects: [{ kind: "ServiceAccount", namespace: "default", name: "reader" }],
  });
  await kube.create(defineKind({ apiVersion: "v1", kind: "ServiceAccount" }), "reader");
  const { status } = await kube.api.json<any>({
    method: "POST",
    path: "/api/v1/namespaces/default/serviceaccounts/reader/token",
    body: "{}",
  });
  const admin = await readFile(cluster.kubeconfig, "utf8");
  const readOnly = join(cluster.directory, "reader");
  await writeFile(readOnly, admin.replace(/token: .*/, `token: ${status.token}`));

  const site = async (name: string, spec: object, finalizers = [MARK]) => {
    const { metadata } = await kube.create(Site, name, { metadata: { finalizers }, spec });
    const owner = { apiVersion: Site.apiVersion, kind: "Site", name, uid: metadata.uid };
    return { ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }] };
  };
  const child = { case: "child", message: "hello" };
  await kube.create(ConfigMap, "same", { metadata: await site("same", child), data: { message: "hello" } });
  await kube.create(ConfigMap, "differs", {
    metadata: await site("differs", child),
    data: { message: "old", theirs: "stays" },
  });
  await kube.create(Service, "served", {
    metadata: await site("served", { case: "service" }),
    spec: { ports: [{ port: 80 }] },
  });
  // As the real Watchbill service would have made it, with a field that the new code no longer sends.
  const metadata = { ...(await site("ours", child)), name: "ours", annotations: { [MARK]: "earlier" } };
  await kube.api.text({
    method: "POST",
    path: "/api/v1/namespaces/default/configmaps",
    query: { fieldManager: "watchbill/shop/site" },
    body: JSON.stringify({ metadata, data: { message: "hello", dropped: "x" } }),
  });
  await site("missing", { case: "service" });
  await site("steps", { case: "steps" }, []);
  await site("secret", { case: "secret" });
  await site("invalid", { case: "invalid" });
  await site("leaving", child);
  await kube.delete(Site, "leaving");
  await kube.create(ConfigMap, "doomed");
  await kube.create(Secret, "source", { stringData: { password: PASSWORD, user: "somebody" } });
  await kube.create(Secret, "far", { stringData: { kubeconfig: admin } });

  config = await writeProject(cluster.directory, {
    "serverless.yml": "service: shop\nfunctions:\n  site: { handler: site.ts }\n  feed: { handler: feed.ts }\n",
    "site.ts": SITE(`http://${urlOf(outside)}`),
    "feed.ts": SINK,
  });
  await mkdir((scratch = join(cluster.directory, "tmp")));
  // The API server finishes its own set-up after it is ready.
  await until(async () => expect(await revisions()).toContain("legacy-service-account-token-tracking"));
  revision = await revisions();
  auditedBefore = (await cluster.auditEvents()).length;
  const env = { TMPDIR: scratch, NATS_CREDS: "/no/such/file" };
  for (const [who, kubeconfig] of [
    ["admin", cluster.kubeconfig],
    ["reader", readOnly],
  ] as const) {
    shadows[who] = spawnReplica({ kubeconfig, natsUrl: urlOf(realNats), env }, config, ["--dry-run", "-o", "json"]);
  }
  // The second run of a key shows whether anything is printed twice.
  for (const shadow of Object.values(shadows)) {
    await until(() => expect(shadow.lines.join("\n")).toMatch(/ran steps[^]*ran steps/));
  }
}, 200_000);

afterAll(async () => {
  await Promise.all(Object.values(shadows).map((shadow) => shadow.kill()));
  for (const server of [outside, realNats]) server.close();
  await kube?.close();
  await cluster?.stop();
});

describe.each(["admin", "reader"] as const)("with the rights of an %s", (who) => {
  test("children of another operator show only real differences", () => {
    expect([...found(who, "same"), ...found(who, "served")]).toEqual([]);
    expect(writes(who, "differs")).toEqual([
      ["update", "ConfigMap differs", [{ path: "data.message", from: "old", to: "hello" }]],
    ]);
  });

  test("a field that new code no longer sends would go", () => {
    expect(writes(who, "ours")).toEqual([["update", "ConfigMap ours", [{ path: "data.dropped", from: "x" }]]]);
  });

  test("a run goes on from its own writes, and is printed once", () => {
    const status = [
      { path: "status.listed", to: "12" },
      { path: "status.doomed", to: false },
      { path: "status.guarded", to: true },
    ];
    const including = (...changes: object[]) => expect.arrayContaining(changes);
    expect(writes(who, "steps")).toEqual([
      ["update", "Site steps", [{ path: "metadata.finalizers", to: [MARK] }]],
      ["create", "Namespace new", expect.anything()],
      ["create", "ConfigMap a", [{ path: "data.a", to: "1" }]],
      ["update", "ConfigMap a", [{ path: "data.b", to: "2" }]],
      ["create", "ConfigMap near", including({ path: "data.b", to: "2" })],
      ["update", "ConfigMap near", [{ path: "data.b", from: "2" }]],
      ["delete", "ConfigMap doomed", []],
      ["status", "Site steps", including(...status)],
      ["status", "Site steps", including({ path: "status.conditions[type=Ready].status", to: "True" })],
      ["create", "ConfigMap far", [{ path: "data.a", to: "1" }]],
    ]);
    expect(found(who, "steps").filter(({ type }) => type !== "write")).toMatchObject([
      { type: "event", reason: "Done" },
      { type: "request", method: "POST", origin: `http://${urlOf(outside)}` },
    ]);
    expect(writes(who, "leaving")).toEqual([
      ["update", "Site leaving", [{ path: "metadata.finalizers", from: [MARK] }]],
    ]);
  });

  test("a secret's change is shown, but no secret", () => {
    expect(writes(who, "secret")).toEqual([
      ["update", "Secret source", [{ path: "data.user", from: "<secret>", to: "<another secret>" }]],
      ["create", "ConfigMap leak", expect.arrayContaining([{ path: "data.url", to: "db://***" }])],
    ]);
    for (const secret of [PASSWORD, btoa(PASSWORD), btoa("somebody"), "t0ken"])
      expect(shadows[who].lines.join()).not.toContain(secret);
  });
});

test("the API server supplies defaults and validation where it may be asked, and the rest is marked", () => {
  const defaulted = { path: "spec.ports[port=80].protocol", to: "TCP" };
  expect(found("admin", "missing")[0].changes).toContainEqual(defaulted);
  expect(found("admin", "invalid")).toMatchObject([
    { type: "write", refused: expect.stringContaining("a valid config key") },
    { type: "failure", error: expect.stringContaining("a valid config key") },
  ]);
  const unchecked = found("admin", "steps").flatMap(({ unchecked }) => unchecked ?? []);
  expect(unchecked).toEqual(Array(2).fill("it needs the Namespace new, which does not exist yet"));
  expect(found("reader", "missing")).toMatchObject([{ unchecked: "these credentials may not make this write" }]);
});

test("nothing has changed in etcd, every write was a dry run, and nothing else was reached", async () => {
  expect(await revisions()).toBe(revision);
  const sent = (await cluster.auditEvents())
    .slice(auditedBefore)
    .filter(({ userAgent, verb }) => userAgent === "watchbill" && !["get", "list", "watch"].includes(verb));
  const dry = sent.filter(({ requestURI }) => requestURI.includes("dryRun=All"));
  expect(new Set(dry.map(({ verb }) => verb))).toEqual(new Set(["create", "patch", "delete"]));
  // The last requests of the set-up may have been logged late.
  const rest = sent.filter((event) => !dry.includes(event));
  expect(rest.filter(({ requestURI }) => !requestURI.endsWith("fieldManager=test"))).toEqual([]);
  expect(new Set(outsideRequests)).toEqual(new Set(["GET /read"]));
  expect(connections).toBe(0);
  expect(shadows.admin.lines).toContain("Left out of a dry run: feed");
  expect(shadows.admin.lines).not.toContain("delivered");
});

test("its own NATS lets nobody else in", async () => {
  const [directory] = await readdir(scratch);
  const { nats } = JSON.parse(await readFile(join(scratch, directory!, "ports.json"), "utf8"));
  await expect(Bus.connect(`127.0.0.1:${nats}`, {})).rejects.toThrow(/authorization/i);
});

test("a key settles once the real operator has caught up, and the summary counts what is left", async () => {
  await kube.patch(ConfigMap, "differs", { data: { message: "hello" } });
  await expect.poll(() => found("admin", "differs").at(-1).type).toBe("settled");
  for (const shadow of Object.values(shadows)) expect(await shadow.stop()).toBe(0);
  await expect
    .poll(() => shadows.admin.logs().at(-1))
    .toMatchObject({
      type: "summary",
      functions: [{ function: "site", keys: 9, differing: 6, create: 7, update: 8, delete: 1, other: 2, failure: 1 }],
      problems: [],
    });
  for (const who of ["admin", "reader"] as const) expect(found(who, "steps")).toHaveLength(12);
  // It asked to run again at once, and has been slowed to 5 s, doubling.
  expect(shadows.admin.lines.filter((line) => line === "ran steps").length).toBeLessThan(10);
  expect(await readdir(scratch)).toEqual([]);
});

test("the guard sends nothing to an aggregated API, or to a subresource that knows no dry run", async () => {
  await kube.create(APIService, "v1.images.example.com", {
    spec: {
      group: "images.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      // No such Service exists, so the API server has nowhere to connect.
      service: { namespace: "default", name: "images" },
    },
  });
  const path = "/apis/images.example.com/v1/namespaces/default/tags/latest";
  await expect(guard(kube.api, { method: "DELETE", path })).rejects.toThrow("is an aggregated API");
  const exec = "/api/v1/namespaces/default/pods/a/exec";
  await expect(guard(kube.api, { method: "POST", path: exec })).rejects.toThrow("has no dry run");
});
