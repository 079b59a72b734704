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
let solo: string;

const Validating = defineKind<{ webhooks?: any[] }>({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
});
const Mutating = defineKind<{ webhooks?: any[] }>({
  apiVersion: Validating.apiVersion,
  kind: "MutatingWebhookConfiguration",
});
const usersKey = { namespace: "watchbill-shop", name: "fn-widget-key" };
const LEAKED = "open-sesame-1234";
/** Pods start meanwhile. */
const SLOWLY = { timeout: 90_000, interval: 250 };
const eventually = <T>(read: () => T) => expect.poll(read, SLOWLY);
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
  runCommand(folder, [...args, "--timeout=240s"], { KUBECONFIG: cluster.kubeconfig });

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
  first = await project("example.com/shop:1", { functions: { widget: "widget.ts", check: "gates.ts" } });
  await kube.create(Namespace, usersKey.namespace);
  await kube.create(Secret, usersKey, { stringData: { "watchbill-key": `whsec_${btoa("k".repeat(32))}` } });
  expect(await watchbill(first, "deploy", "--dry-run")).toContain("+ StatefulSet watchbill-system/nats\n");
  expect(await kube.get(Namespace, "watchbill-system")).toBeUndefined();

  expect(await watchbill(first, "deploy")).toMatch(/\+ Deployment watchbill-shop\/fn-widget\n.*shop is running.\n$/s);
  // There is no kube-proxy to lead the API server to the pod.
  const webhook = { namespace: "watchbill-shop", name: "webhook" };
  const external = { type: "ExternalName", externalName: node.addressOf(webhook), clusterIP: null, clusterIPs: null };
  for (const name of ["dispatcher", "webhook"])
    await eventually(() => node.readiness("watchbill-shop", name)).toBe("ready");
  expect(await watchbill(first, "deploy", "--dry-run")).toBe("Nothing differs.\n");
  await kube.patch(Service, webhook, { spec: external });

  await eventually(() => createWidget("one", "hello")).toBe("allowed");
  await eventually(async () => (await kube.get(Widget, inStore("one")))?.status).toEqual({ observedGeneration: 1 });
  expect((await kube.get(Widget, inStore("one")))?.metadata.labels).toEqual({ stamped: "yes" });
  expect(await createWidget("two", "one")).toContain("taken");
  expect(await cluster.kubectl(["get", "events", "-n", "store"])).toContain("the message was copied");
  await eventually(async () => (await status()).problems).toEqual([]);
  await eventually(() =>
    asReader(async (bus) => (await (await openHistory(bus, "read")).counts()).map(([key]) => key.split(".")[0])),
  ).toEqual(expect.arrayContaining(["object", "run", "verdict"]));

  const informing = await connect({
    natsUrl: node.natsUrl,
    natsAccess: await accessOf("watchbill-system", "informers"),
  });
  const configMaps = informing.informers.informer(ConfigMap);
  informing.informers.start();
  await eventually(() => configMaps.lister.list({ namespace: "store" }).length).toBe(1);
  await informing.close();
  expect(violations()).toEqual([]);
}, 300_000);

test.each([
  ["watchbill-shop:fn-widget", "create configmaps -n store", "yes"],
  ["watchbill-shop:fn-widget", "create configmaps -n default", "no"],
  ["watchbill-shop:fn-widget", "get secrets -n store", "no"],
  ["watchbill-shop:fn-check", "patch configmaps -n store", "no"],
  ["watchbill-shop:dispatcher", "patch configmaps -n store", "no"],
  ["watchbill-shop:webhook", "patch validatingwebhookconfigurations/other", "no"],
  ["watchbill-shop:webhook", "create mutatingwebhookconfigurations/watchbill-shop", "no"],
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
  await eventually(() => violations().join()).toMatch(/WORK_other.*watchbill-other.feeds/);
  provoked = violations().length;
});

test("admission stays registered, and refuses, while no webhook runs", async () => {
  node.held.add("webhook");
  await eventually(() => node.isRunning("webhook")).toBe(false);
  expect((await kube.get(Validating, "watchbill-shop"))?.webhooks?.[0].clientConfig.service).toMatchObject({
    namespace: "watchbill-shop",
    name: "webhook",
  });
  expect(await createWidget("three", "hello")).toContain("failed calling webhook");
  node.held.clear();
  await eventually(() => createWidget("three", "one")).toContain("taken");
});

const mayDispatcherGetWidgets = () =>
  cluster
    .kubectl(["auth", "can-i", "get", "widgets", "-n", "store", "--as=system:serviceaccount:watchbill-shop:dispatcher"])
    .then(
      () => true,
      () => false,
    );

test("an upgrade that does not wait takes nothing from the old pods, and the new ones withdraw the last mutator", async () => {
  const functions = { label: "label.ts", feed: "feed.ts", check: "check.ts" };
  await kube.create(ConfigMap, inStore("waiting"), { metadata: { labels: { wants: "label" } } });
  expect(await watchbill(await project("example.com/shop:2", { functions }), "deploy", "--no-wait")).toMatch(
    /~ Deployment watchbill-shop\/dispatcher\n.*- +image: example.com\/shop:1\n +\+ +image: example.com\/shop:2/s,
  );
  expect(await kube.get(Deployment, { namespace: "watchbill-shop", name: "fn-widget" })).toBeDefined();
  expect(await mayDispatcherGetWidgets()).toBe(true);
  await eventually(async () => Object.keys((await kube.get(Mutating, "watchbill-shop"))!)).not.toContain("webhooks");
}, 300_000);

test("an upgrade that drops functions prunes them, clears their timers, and lists their finalizers", async () => {
  const second = await project("example.com/shop:2", { functions: { label: "label.ts", feed: "feed.ts" } });
  const printed = await watchbill(second, "deploy");
  expect(await mayDispatcherGetWidgets()).toBe(false);
  expect(printed).toContain("- ValidatingWebhookConfiguration watchbill-shop\n");
  expect(printed).toContain("finalizer shop.watchbill.dev/widget blocks the deletion of:\n  Widget store/one\n");

  await eventually(async () => (await kube.get(ConfigMap, inStore("waiting")))?.metadata.labels?.seen).toBe("yes");
  expect((await kube.list(Deployment, "watchbill-shop")).map(({ metadata }) => metadata.name)).toEqual([
    "dispatcher",
    "fn-feed",
    "fn-label",
  ]);
  await kube.create(ConfigMap, inStore("news"));
  await eventually(() => node.lines().join()).toContain("heard of news");
  expect(await kube.get(Secret, { namespace: "watchbill-shop", name: "fn-check-key" })).toBeUndefined();
  await eventually(async () => (await status()).problems).toEqual([]);
  const timers = () =>
    asReader(async (bus) => (await openService(bus, "read", "shop")).records.entries("shard.*.key.>", signal));
  await eventually(async () => (await timers()).size).toBe(0);

  expect(await watchbill(second, "deploy", "--release-finalizers")).toContain(
    "released shop.watchbill.dev/widget from 1",
  );
  expect((await kube.get(Widget, inStore("one")))?.metadata.finalizers).toBeUndefined();
  expect(violations()).toEqual([]);
}, 300_000);

test("a second service joins without touching the platform, and the first can go alone", async () => {
  const other = await project("example.com/other:1", {
    service: "other",
    functions: { widget: "widget.ts" },
    shipsCrd: false,
    provider: { kinds: [{ apiVersion: Widget.apiVersion, kind: "Widget", plural: "widgets", scope: "Namespaced" }] },
  });
  const printed = await watchbill(other, "deploy");
  expect(printed).toContain("The platform is left as it is: it follows the service shop.");
  expect(printed).not.toMatch(/^[~-]/m);
  expect((await attempt(first, "remove", "--platform")).stderr).toContain("the platform is still used by other");

  expect(await watchbill(first, "remove", "--delete-crds")).toContain("stays: the service other uses it");
  expect(await node.cluster.ownedBy("shop")).toEqual([]);
  expect((await kube.get(Namespace, usersKey.namespace))?.metadata).not.toHaveProperty("deletionTimestamp");
  expect((await kube.list(Secret, usersKey.namespace)).map(({ metadata }) => metadata.name)).toEqual([usersKey.name]);
  await eventually(async () => (await status()).services.map(({ name }) => name)).toEqual(["other"]);
  await expect(asReader((bus) => openService(bus, "read", "shop"))).rejects.toThrow("stream not found");
  expect(await asReader(async (bus) => (await openHistory(bus, "read")).last("run.shop.>"))).toBeDefined();

  await kube.delete(ConfigMap, inStore("one"));
  await eventually(async () => (await kube.get(ConfigMap, inStore("one")))?.data).toEqual({ message: "hello" });
  expect(violations()).toEqual([]);

  const keys = { namespace: "watchbill-system", name: "nats-root" };
  expect(await watchbill(other, "remove", "--platform", "--release-finalizers")).toContain("The audit log stays");
  expect(await kube.get(Widget, inStore("one"))).toBeDefined();
  expect((await kube.list(Secret, keys.namespace)).map(({ metadata }) => metadata.name)).toEqual([keys.name]);
  const config = { service: "solo", functions: { widget: "widget.ts" }, provider: { nats: { replicas: 1 } } };
  solo = await project("example.com/solo:1", config);
  expect((await attempt(solo, "deploy")).stderr).toContain("provider.nats does not fit the platform");
  await watchbill(other, "remove", "--platform", "--delete-history");
  expect(await kube.get(Secret, keys)).toBeUndefined();
}, 300_000);

test("the same permissions do on one NATS server, which has direct gets and a work queue", async () => {
  await watchbill(solo, "deploy");
  expect(await createWidget("four", LEAKED)).toBe("allowed");
  await eventually(async () => (await kube.get(Widget, inStore("four")))?.status).toEqual({ observedGeneration: 1 });
  await eventually(status).toMatchObject({ problems: [], services: [{ functions: [{ queued: 0 }] }] });
  expect((await asReader((bus) => openPlatform(bus, "read"))).state.replicas).toBe(1);
  expect(violations()).toEqual([]);
}, 300_000);

test("people read the audit log as `reader`, steer as `on-call`, and erase from it as `redactor`", async () => {
  async function ask(user: string, ...args: string[]) {
    const { credsFile, caFile } = await accessOf("watchbill-system", user);
    const { code, stdout, stderr } = await runCommand(solo, args, {
      NATS_URL: node.natsUrl,
      NATS_CREDS: credsFile,
      NATS_CA: caFile,
    });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const widget = ["widget/four", "-n", "store"];
  await kube.patch(Widget, inStore("four"), { spec: { message: "harmless" } });
  await eventually(async () => (await kube.get(Widget, inStore("four")))?.status).toEqual({ observedGeneration: 2 });
  await eventually(() => ask("reader", "history", "configmap/four", "-n", "store")).toContain("harmless");
  expect(await ask("reader", "history", ...widget)).toContain(LEAKED);
  expect(await ask("reader", "why", "configmap/four", "-n", "store")).toContain("widget");

  expect(await ask("on-call", "pause", "widget", "store/four")).toContain("paused");
  expect(await ask("on-call", "trigger", "widget", "store/four")).toContain("runs when it is resumed");
  expect(await ask("on-call", "resume", "widget", "store/four")).toContain("resumed");

  const file = join(cluster.directory, "leaked");
  await writeFile(file, LEAKED);
  expect(await ask("redactor", "redact", "--from-file", file)).toContain("Erased the value");
  expect(await ask("reader", "history", ...widget)).not.toContain(LEAKED);
  await ask("reader", "verify");
  await eventually(async () => (await status()).problems).toEqual([]);
  expect(violations()).toEqual([]);
}, 300_000);

test("deploy takes over no object of the user's, and remove would delete a CRD that it created", async () => {
  expect(await watchbill(solo, "remove", "--delete-crds", "--dry-run")).toContain("- CustomResourceDefinition widgets");
  await kube.create(Service, { namespace: "watchbill-shop", name: "webhook" }, { spec: { ports: [{ port: 80 }] } });
  expect((await attempt(first, "deploy")).stderr).toContain("Service watchbill-shop/webhook is not Watchbill's");
});
