import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { ConfigMap, defineKind, Deployment, Namespace, Secret, Service } from "../../shared/index.ts";
import { readSecret } from "../../infra/kube/secrets.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { openHistory, openPlatform, openService } from "../../infra/nats/layout.ts";
import { connect } from "../../infra/connect.ts";
import { readStatus } from "../../infra/status/status.ts";
import { runCommand } from "../cli/command.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, Widget, type Kube } from "../support/kube.ts";
import { writeProject } from "../support/replica.ts";
import { startNode, type StandInNode } from "./node.ts";
import { shop } from "./shop.ts";

// One installation goes through its life, so each test builds on the one before.
let cluster: TestCluster;
let kube: Kube;
let node: StandInNode;
let first: string;

const Validating = defineKind<{ webhooks?: any[] }>({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
});
const { signal } = new AbortController();
const outcomeOf = (attempt: Promise<unknown>) =>
  attempt.then(
    () => "allowed",
    (error: Error) => error.message,
  );
const createWidget = (name: string, message: string) =>
  outcomeOf(kube.create(Widget, { namespace: "store", name }, { spec: { message } }));
const inStore = (name: string) => ({ namespace: "store", name });

beforeAll(async () => {
  cluster = await startTestCluster();
  kube = await connectKube(cluster.kubeconfig);
  node = await startNode(cluster);
  await kube.create(Namespace, "store");
});
beforeEach(({ onTestFailed }) =>
  onTestFailed(() =>
    console.error(
      node
        .lines()
        .filter((line) => !line.includes("[INF]"))
        .slice(-30)
        .join("\n"),
    ),
  ),
);
afterAll(async () => {
  await node?.stop();
  await kube?.close();
  await cluster?.stop();
});

async function project(image: string, { provider, ...config }: Record<string, any> = {}) {
  const file = await writeProject(
    cluster.directory,
    shop({ namespaces: ["store"], provider: { image, ...provider }, ...config }),
  );
  node.images.set(image, file);
  return dirname(file);
}

const attempt = (folder: string, ...args: string[]) =>
  runCommand(folder, [...args, "--timeout=150s"], { KUBECONFIG: cluster.kubeconfig });

async function watchbill(folder: string, ...args: string[]) {
  const { stdout, stderr } = await attempt(folder, ...args);
  expect(stderr).toBe("");
  return stdout;
}

async function accessOf(namespace: string, user: string) {
  const { values } = (await readSecret(kube.api, { namespace, name: `nats-${user}` }))!;
  const [credsFile, caFile] = [join(cluster.directory, `${user}.creds`), join(cluster.directory, "nats-ca.crt")];
  await Promise.all([writeFile(credsFile, values["user.creds"]!), writeFile(caFile, values["ca.crt"]!)]);
  return { credsFile, caFile };
}

async function as<T>(namespace: string, user: string, use: (bus: Bus) => Promise<T>) {
  const bus = await Bus.connect(node.natsUrl, await accessOf(namespace, user));
  return use(bus).finally(() => bus.close());
}

const asReader = <T>(use: (bus: Bus) => Promise<T>) => as("watchbill-system", "reader", use);
const status = () => asReader((bus) => readStatus(bus, undefined, signal));
let provoked = 0;
/** Only the bridge may make the platform's streams, and the others try if they start before it. */
const violations = () =>
  node
    .lines()
    .filter((line) => /(Publish|Subscription) Violation/.test(line) && !line.includes("STREAM.CREATE"))
    .slice(provoked);

test("the first deploy brings the platform, and functions run under the derived rights", async () => {
  first = await project("example.com/shop:1");
  expect(await watchbill(first, "deploy", "--dry-run")).toContain("+ StatefulSet watchbill-system/nats\n");
  expect(await kube.get(Namespace, "watchbill-system")).toBeUndefined();

  expect(await watchbill(first, "deploy")).toMatch(/\+ Deployment watchbill-shop\/fn-widget\n.*shop is running.\n$/s);
  // There is no kube-proxy to lead the API server to the pod.
  const webhook = { namespace: "watchbill-shop", name: "webhook" };
  const external = { type: "ExternalName", externalName: node.addressOf(webhook), clusterIP: null, clusterIPs: null };
  for (const name of ["dispatcher", "webhook"])
    await expect.poll(() => node.readiness("watchbill-shop", name)).toBe("ready");
  expect(await watchbill(first, "deploy", "--dry-run")).toBe("Nothing differs.\n");
  await kube.patch(Service, webhook, { spec: external });

  await expect.poll(() => createWidget("one", "hello")).toBe("allowed");
  await expect.poll(async () => (await kube.get(Widget, inStore("one")))?.status).toEqual({ observedGeneration: 1 });
  expect(await createWidget("two", "one")).toContain("taken");
  expect(await cluster.kubectl(["get", "events", "-n", "store"])).toContain("the message was copied");
  await expect.poll(async () => (await status()).problems).toEqual([]);
  await expect
    .poll(() =>
      asReader(async (bus) => (await (await openHistory(bus, "read")).counts()).map(([key]) => key.split(".")[0])),
    )
    .toEqual(expect.arrayContaining(["object", "run", "verdict"]));

  const informing = await connect({
    natsUrl: node.natsUrl,
    natsAccess: await accessOf("watchbill-system", "informers"),
  });
  const configMaps = informing.informers.informer(ConfigMap);
  informing.informers.start();
  await expect.poll(() => configMaps.lister.list({ namespace: "store" }).length).toBe(1);
  await informing.close();
  expect(violations()).toEqual([]);
}, 180_000);

test.each([
  ["watchbill-shop:fn-widget", "create configmaps -n store", "yes"],
  ["watchbill-shop:fn-widget", "create configmaps -n default", "no"],
  ["watchbill-shop:fn-widget", "get secrets -n store", "no"],
  ["watchbill-shop:fn-check", "patch configmaps -n store", "no"],
  ["watchbill-shop:dispatcher", "patch configmaps -n store", "no"],
  ["watchbill-shop:webhook", "patch validatingwebhookconfigurations/other", "no"],
  ["watchbill-shop:webhook", "patch mutatingwebhookconfigurations/watchbill-shop", "no"],
  ["watchbill-shop:webhook", "get secrets/nats-dispatcher -n watchbill-shop", "no"],
  ["watchbill-system:bridge", "list secrets -A", "no"],
  ["watchbill-system:provision-shop", "get secrets/nats-root -n watchbill-system", "no"],
])("%s may %s: %s", async (account, question, answer) => {
  const asked = cluster.kubectl(["auth", "can-i", ...question.split(" "), `--as=system:serviceaccount:${account}`]);
  expect(await asked.catch((error) => error.stdout)).toBe(`${answer}\n`);
});

test("NATS refuses strangers, and each user what is not its job", async () => {
  const { caFile } = await accessOf("watchbill-system", "reader");
  await expect(Bus.connect(node.natsUrl, { caFile })).rejects.toThrow(/Authorization Violation/i);
  await expect(Bus.connect(node.natsUrl, {})).rejects.toThrow(/cannot connect to NATS/);

  const history = ["watchbill.history.gap", "$JS.API.STREAM.UPDATE.WATCHBILL_HISTORY"];
  const changes = [
    "watchbill.state.local.x",
    "watchbill.events.object.local.x",
    "$JS.API.STREAM.PURGE.WATCHBILL_STATE",
  ];
  const runs = ["watchbill.events.run.shop.widget.a.b", "watchbill.work.shop.0.widget"];
  const nobodys = [
    "$JS.API.STREAM.DELETE.WATCHBILL_HISTORY",
    "$JS.API.STREAM.MSG.DELETE.WATCHBILL_HISTORY",
    "$JS.API.STREAM.PURGE.KV_watchbill",
    "watchbill.events.run.other.f.a.b",
    "watchbill.work.other.0.f",
    "$KV.watchbill.registry.other.1",
    "$KV.watchbill-other.feeds",
  ];
  const unknownKind = "$JS.API.CONSUMER.CREATE.WATCHBILL_STATE.c.watchbill.state.local._.v1.Pod.whole.>";
  const forbidden: [string, string, string[]][] = [
    ["watchbill-system", "bridge", [...history, ...runs]],
    ["watchbill-system", "audit", [...changes, ...runs]],
    ["watchbill-system", "reader", [...history, ...changes, ...runs, "$KV.watchbill.member.x"]],
    ["watchbill-system", "informers", [...history, ...changes, ...runs]],
    ["watchbill-shop", "dispatcher", [...history, ...changes, unknownKind, "$JS.API.STREAM.MSG.GET.WATCHBILL_HISTORY"]],
    ["watchbill-shop", "webhook", [...history, ...changes, ...runs, unknownKind]],
    ["watchbill-shop", "sweeper", [...history, ...changes, ...runs, "$JS.API.STREAM.DELETE.WATCHBILL_WORK_other"]],
  ];
  for (const [namespace, user, subjects] of forbidden) {
    await as(namespace, user, async (bus) => {
      for (const subject of [...subjects, ...nobodys]) {
        expect(await outcomeOf(bus.request(subject, "")), user).toBe(`NATS: this user may not publish to ${subject}`);
      }
    });
  }
  await expect.poll(() => violations().join()).toMatch(/WORK_other.*watchbill-other.feeds/);
  provoked = violations().length;
});

test("admission stays registered, and refuses, while no webhook runs", async () => {
  node.held.add("webhook");
  await expect.poll(() => node.isRunning("webhook")).toBe(false);
  expect((await kube.get(Validating, "watchbill-shop"))?.webhooks?.[0].clientConfig.service).toMatchObject({
    namespace: "watchbill-shop",
    name: "webhook",
  });
  expect(await createWidget("three", "hello")).toContain("failed calling webhook");
  node.held.clear();
  await expect.poll(() => createWidget("three", "one")).toContain("taken");
});

test("an upgrade that drops functions prunes them, clears their timers, and lists their finalizers", async () => {
  const second = await project("example.com/shop:2", { functions: { label: "label.ts", feed: "feed.ts" } });
  await kube.create(ConfigMap, inStore("waiting"), { metadata: { labels: { wants: "label" } } });
  const printed = await watchbill(second, "deploy");
  expect(printed).toMatch(
    /~ Deployment watchbill-shop\/dispatcher\n.*- +image: example.com\/shop:1\n +\+ +image: example.com\/shop:2/s,
  );
  expect(printed).toContain("- ValidatingWebhookConfiguration watchbill-shop\n");
  expect(printed).toContain("finalizer shop.watchbill.dev/widget blocks the deletion of:\n  Widget store/one\n");

  await expect.poll(async () => (await kube.get(ConfigMap, inStore("waiting")))?.metadata.labels?.seen).toBe("yes");
  expect((await kube.list(Deployment, "watchbill-shop")).map(({ metadata }) => metadata.name)).toEqual([
    "dispatcher",
    "fn-feed",
    "fn-label",
  ]);
  await expect.poll(() => node.lines().join()).toContain("heard of waiting");
  expect(await kube.get(Secret, { namespace: "watchbill-shop", name: "fn-widget-key" })).toBeUndefined();
  await expect.poll(async () => (await status()).problems).toEqual([]);
  const timers = () =>
    asReader(async (bus) => (await openService(bus, "read", "shop")).records.entries("shard.*.key.>", signal));
  await expect.poll(async () => (await timers()).size).toBe(0);

  expect(await watchbill(second, "deploy", "--release-finalizers")).toContain(
    "released shop.watchbill.dev/widget from 1",
  );
  expect((await kube.get(Widget, inStore("one")))?.metadata.finalizers).toBeUndefined();
  expect(violations()).toEqual([]);
}, 180_000);

test("a second service joins without touching the platform, and the first can go alone", async () => {
  const other = await project("example.com/other:1", { service: "other", functions: { widget: "widget.ts" } });
  const printed = await watchbill(other, "deploy");
  expect(printed).toContain("The platform is left as it is: it follows the service shop.");
  expect(printed).not.toMatch(/^[~-]/m);
  expect((await attempt(first, "remove", "--platform")).stderr).toContain("the platform is still used by other");

  expect(await watchbill(first, "remove", "--delete-crds")).not.toContain("CustomResourceDefinition");
  expect(await node.cluster.ownedBy("shop")).toMatchObject([
    { kind: "Namespace", metadata: { deletionTimestamp: expect.any(String) } },
  ]);
  await expect.poll(async () => (await status()).services.map(({ name }) => name)).toEqual(["other"]);
  await expect(asReader((bus) => openService(bus, "read", "shop"))).rejects.toThrow("stream not found");
  expect(await asReader(async (bus) => (await openHistory(bus, "read")).last("run.shop.>"))).toBeDefined();

  await kube.delete(ConfigMap, inStore("one"));
  await expect.poll(async () => (await kube.get(ConfigMap, inStore("one")))?.data).toEqual({ message: "hello" });
  expect(violations()).toEqual([]);

  const keys = { namespace: "watchbill-system", name: "nats-root" };
  expect(await watchbill(other, "remove", "--platform", "--release-finalizers")).toContain("The audit log stays");
  expect(await kube.get(Widget, inStore("one"))).toBeDefined();
  expect((await kube.list(Secret, keys.namespace)).map(({ metadata }) => metadata.name)).toEqual([keys.name]);
  await watchbill(other, "remove", "--platform", "--delete-history");
  expect(await kube.get(Secret, keys)).toBeUndefined();
}, 180_000);

test("the same permissions do on one NATS server, which has direct gets and a work queue", async () => {
  const config = { service: "solo", functions: { widget: "widget.ts" }, provider: { nats: { replicas: 1 } } };
  await watchbill(await project("example.com/solo:1", config), "deploy");
  expect(await createWidget("four", "hi")).toBe("allowed");
  await expect.poll(async () => (await kube.get(Widget, inStore("four")))?.status).toEqual({ observedGeneration: 1 });
  await expect.poll(status).toMatchObject({ problems: [], services: [{ functions: [{ queued: 0 }] }] });
  expect((await asReader((bus) => openPlatform(bus, "read"))).state.replicas).toBe(1);
  expect(violations()).toEqual([]);
}, 180_000);
