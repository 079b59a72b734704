import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ClusterRole, ClusterRoleBinding } from "../../shared/index.ts";
import type { Status } from "../../infra/status/status.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import {
  addressOf,
  call,
  cluster,
  configurationOf,
  createWidget,
  kube,
  newUrl,
  unique,
  useCluster,
  Validating,
  verdictsOf,
} from "./world.ts";

useCluster();

const HANDLER = `
  import { ConfigMap, configured, defineKind, validator } from "watchbill";
  const Widget = defineKind({ apiVersion: "bench.example.com/v1", kind: "Widget" });
  const anything = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } };
  const words = validator({
    for: Widget,
    reads: [ConfigMap],
    async validate({ object }, ctx) {
      const exists = await ctx.exists(ConfigMap, { namespace: "default", name: "missing" });
      if (!exists && object.spec.message === ctx.settings.forbid) ctx.deny("bad widget");
    },
  });
  export default configured(anything, ({ forbid }) => (forbid ? { words } : {}));
`;

async function newService(timeout = 10) {
  const name = unique("shop");
  const check = { handler: "check.js", timeout, settings: { forbid: "bad" } };
  const config = await writeProject(cluster.directory, {
    "serverless.yml": JSON.stringify({ service: name, functions: { check, off: { handler: "check.js" } } }),
    "check.js": HANDLER,
  });
  onTestFinished(() => kube.delete(Validating, `watchbill-${name}`).catch(() => {}));
  return {
    name,
    start: (url: URL, args: string[] = [], env: Record<string, string> = {}) => {
      const replica = spawnReplica(cluster, config, ["--webhook-url", url.origin, ...args], env);
      onTestFinished(async () => void (await replica.kill()));
      return replica;
    },
    status: async () => JSON.parse(await watchbill(cluster, "status", "--config", config, "-o", "json")) as Status,
  };
}

const guarded = () => expect.poll(() => createWidget("bad")).toContain("bad widget");

/** The webhook's URL as the API server shows it to the author of a write that fails. */
async function shownUrl() {
  const shown = /Post "([^"]+)"/.exec(await createWidget())?.[1];
  expect(shown).toMatch(/\/[0-9a-f]{48}\//);
  return shown!;
}

test("a service with only admission functions is declared by its settings, is healthy, and leaves nothing behind", async () => {
  const { name, start, status } = await newService();
  const replica = await start(await newUrl()).ready();
  await guarded();
  expect((await configurationOf(name))?.webhooks.map((hook) => hook.name.split(".")[0])).toEqual(["check-words"]);
  expect(await replica.metric('watchbill_verdicts_total{function="check-words",outcome="denied"}')).toBe(1);
  await expect.poll(status).toMatchObject({
    problems: [],
    watches: [{ kind: "ConfigMap/v1", state: "watching" }],
    webhooks: [{ service: name, replicas: [expect.stringContaining(`-${replica.pid}-`)] }],
  });
  expect(await replica.stop()).toBe(0);
  expect(await configurationOf(name)).toBeUndefined();
  expect((await status()).problems).toContain(`${name}: no webhook is running`);
});

test("a webhook loop that has stopped shows in readiness, metrics and status", async () => {
  const { start, status } = await newService();
  // These are the rights that the manual lists.
  const rules = [
    { apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list", "watch"] },
    { apiGroups: [""], resources: ["secrets"], verbs: ["get", "create", "patch"] },
    { apiGroups: [""], resources: ["namespaces"], verbs: ["create"] },
    { apiGroups: ["admissionregistration.k8s.io"], resources: ["*"], verbs: ["get", "create", "patch", "delete"] },
  ];
  await kube.create(ClusterRole, "webhook", { rules });
  const subjects = [{ kind: "ServiceAccount", namespace: "default", name: "webhook" }];
  await kube.create(ClusterRoleBinding, "webhook", { roleRef: { kind: "ClusterRole", name: "webhook" }, subjects });
  await cluster.kubectl(["create", "serviceaccount", "webhook"]);
  const token = (await cluster.kubectl(["create", "token", "webhook"])).trim();
  const KUBECONFIG = join(cluster.directory, "webhook-kubeconfig");
  await writeFile(KUBECONFIG, (await readFile(cluster.kubeconfig, "utf8")).replace(/token: .*/, `token: ${token}`));
  const replica = await start(await newUrl(), ["--roles", "webhook"], { KUBECONFIG }).ready();
  await guarded();

  await kube.patch(ClusterRole, "webhook", { rules: rules.slice(0, -1) });
  await expect
    .poll(() => replica.fetch("/readyz"))
    .toMatchObject({ status: 503, text: expect.stringMatching(/webhook.*forbidden/) as unknown });
  expect((await replica.fetch("/metrics")).text).toContain('watchbill_healthy{check="webhook"} 0');
  await expect.poll(async () => (await status()).problems.join()).toMatch(/webhook: .*forbidden/);
  expect(await createWidget("bad")).toContain("bad widget");
  await kube.patch(ClusterRole, "webhook", { rules });
  await expect.poll(() => replica.fetch("/readyz")).toMatchObject({ status: 200 });
});

test("when the registered replica is killed another takes over, and the token that was shown is useless", async () => {
  const { name, start } = await newService();
  const urls = [await newUrl(), await newUrl()] as const;
  const standby = await start(urls[0]).ready();
  const registered = await start(urls[1], ["--roles", "webhook"]).ready();
  const { url, ca } = await addressOf(name, "check-words");
  expect(url).toContain(urls[1].href);
  await expect.poll(async () => (await call({ url: url.replace(urls[1].href, urls[0].href), ca })).status).toBe(200);
  await registered.kill();
  await guarded();
  await expect.poll(async () => (await call({ url: url.replace(urls[1].href, urls[0].href), ca })).status).toBe(404);
  expect(await standby.stop()).toBe(0);
  expect(await configurationOf(name)).toBeUndefined();
});

test("a token that a failed call showed is useless soon after the replica is back, from death or from a freeze", async () => {
  const { name, start } = await newService(2);
  const url = await newUrl();
  const first = await start(url).ready();
  await guarded();
  const { ca } = await addressOf(name, "check-words");
  const expectUseless = async (shown: string) => {
    await expect.poll(async () => (await call({ url: shown, ca })).status, { interval: 250 }).toBe(404);
    await guarded();
  };
  await first.kill();
  const afterDeath = await shownUrl();
  const second = await start(url).ready();
  await expectUseless(afterDeath);

  second.pause();
  const afterFreeze = await shownUrl();
  second.resume();
  await expectUseless(afterFreeze);
});

test("with NATS down from the start it answers, and its verdicts arrive once NATS is up", async () => {
  const { name, start } = await newService();
  await cluster.nats.stop();
  const replica = start(await newUrl());
  try {
    await guarded();
    expect(await replica.fetch("/readyz")).toMatchObject({ status: 503 });
  } finally {
    await cluster.nats.start();
  }
  await replica.ready();
  await expect.poll(() => verdictsOf(name).catch(String)).toMatchObject([{ outcome: "denied" }]);
});

test("a replica that cannot listen or check clients exits with the reason, and registers nothing", async () => {
  const { name, start } = await newService();
  const empty = join(cluster.directory, "empty.crt");
  await writeFile(empty, "");
  const taken = start(await newUrl(), ["--webhook-listen", new URL(cluster.apiServerUrl).host]);
  const blind = start(await newUrl(), ["--webhook-client-ca", empty]);
  expect([await taken.exited, await blind.exited]).toEqual([1, 1]);
  await expect.poll(() => taken.lines.join()).toContain("cannot listen at");
  await expect.poll(() => blind.lines.join()).toContain("holds no certificate");
  expect(await configurationOf(name)).toBeUndefined();
});
