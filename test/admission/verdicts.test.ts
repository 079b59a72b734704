import { afterAll, beforeAll, expect, test } from "vitest";
import { ConfigMap, defineKind, mutator, reconciler, Secret, validator } from "../../shared/index.ts";
import { textOf } from "../../infra/nats/bus.ts";
import { Widget } from "../support/kube.ts";
import { startRuntime, type TestRuntime } from "../support/runtime.ts";
import { readHistory } from "../support/streams.ts";
import { cluster, createWidget, kube, outcomeOf, startWebhook, strict, useCluster, verdictsOf } from "./world.ts";

interface Account {
  spec: { password: string };
}
const Database = defineKind<Account>({ apiVersion: "example.com/v1", kind: "Database", secret: ["spec.password"] });
const PlainDatabase = defineKind<Account>({ apiVersion: "example.com/v1", kind: "Database" });
let platform: TestRuntime;

useCluster();
beforeAll(async () => {
  await kube.define(Database);
  const functions = { other: reconciler({ for: Database, reconcile() {} }) };
  platform = await (await startRuntime(cluster, { functions })).ready();
});
afterAll(() => platform?.stop());

async function expectNowhere(secret: string, { lines }: { lines: string[] }) {
  const stored = (await readHistory(cluster.natsUrl)).map(({ data }) => textOf(data));
  for (const form of [secret, btoa(secret)]) expect([...stored, ...lines].join("\n")).not.toContain(form);
}

test("each verdict is in history, with who asked for what", async () => {
  const label = mutator({
    for: Widget,
    operations: ["UPDATE"],
    mutate({ object }, ctx) {
      object.metadata.labels = { seen: "yes" };
      ctx.warn("labelled");
    },
  });
  const { name } = await startWebhook({ strict, label });
  await createWidget("bad", "recorded");
  const { uid, resourceVersion } = (await kube.create(Widget, "recorded", { spec: { message: "a" } })).metadata;
  await kube.patch(Widget, "recorded", { spec: { message: "b" } });
  const common = { kind: "Widget", key: { namespace: "default", name: "recorded" }, user: { username: "admin" } };
  await expect
    .poll(() => verdictsOf(name))
    .toMatchObject([
      { ...common, function: "strict", operation: "CREATE", outcome: "denied", allowed: false, message: "bad widget" },
      { ...common, function: "strict", operation: "CREATE", outcome: "allowed", allowed: true, dryRun: false },
      { ...common, function: "label", uid, resourceVersion, warnings: ["labelled"], patched: ["/metadata/labels"] },
      { ...common, function: "strict", operation: "UPDATE", uid, resourceVersion },
    ]);
});

test("secret data that a function quotes reaches neither history nor the log", async () => {
  await kube.create(Secret, "existing", { stringData: { key: "live-read-value" } });
  const blab = validator({
    for: [Secret, PlainDatabase],
    async validate({ object, previous }, ctx) {
      const live = await ctx.get(Secret, { namespace: "default", name: "existing" }, { live: true });
      const decoded = Object.values(("data" in object && object.data) || {}).map((value) => atob(value as string));
      const all = JSON.stringify([decoded, live?.data, object, previous]);
      ctx.log.info(all, { object, previous });
      for (const part of [decoded, live?.data, "spec" in object && object.spec]) ctx.warn(JSON.stringify(part));
      if (object.metadata.labels?.fail) throw new Error(all);
      ctx.deny(all);
    },
  } as Parameters<typeof validator>[0]);
  const webhook = await startWebhook({ blab });
  for (const labels of [{}, { fail: "yes" }]) {
    const metadata = { labels };
    await outcomeOf(kube.create(Secret, "new", { metadata, stringData: { key: "created-value" } }));
    await outcomeOf(kube.patch(Secret, "existing", { metadata, stringData: { key: "changed-value" } }));
    // Only another service has declared this field secret.
    await outcomeOf(kube.create(Database, "db", { metadata, spec: { password: "declared-value" } }));
  }
  await expect
    .poll(async () => (await verdictsOf(webhook.name)).map(({ outcome, message }) => [outcome, message]))
    .toEqual(
      ["denied", "error"].flatMap((outcome) => Array<unknown>(3).fill([outcome, expect.stringContaining("***")])),
    );
  expect(webhook.lines.filter((line) => line.includes("***")).length).toBeGreaterThanOrEqual(6);
  for (const kind of ["live-read", "created", "changed", "declared"]) await expectNowhere(`${kind}-value`, webhook);
});

test("a secret that a mutator makes up is masked too", async () => {
  const generate = mutator({
    for: Database,
    mutate({ object }, ctx) {
      object.spec.password = "generated-value";
      ctx.log.info("generated", { spec: object.spec });
      ctx.warn(`your password is ${object.spec.password}`);
    },
  });
  const webhook = await startWebhook({ generate });
  expect((await kube.create(Database, "generated", { spec: {} })).spec.password).toBe("generated-value");
  await expect.poll(() => verdictsOf(webhook.name)).toMatchObject([{ warnings: ["your password is ***"] }]);
  await expectNowhere("generated-value", webhook);
});

test("a mutator cannot write a redacted value back", async () => {
  await kube.create(Database, "source", { spec: { password: "source-value" } });
  const inherit = mutator({
    for: Database,
    reads: [Database],
    async mutate({ object }, ctx) {
      await expect.poll(() => ctx.exists(Database, { namespace: "default", name: "source" })).toBe(true);
      object.spec = (await ctx.get(Database, { namespace: "default", name: "source" }))!.spec;
    },
  });
  await startWebhook({ inherit });
  expect(await outcomeOf(kube.create(Database, "heir", { spec: {} }))).toContain("holds redacted data");
});

test("a name too long for NATS does not hold up later verdicts", async () => {
  const { name } = await startWebhook({ idle: mutator({ for: ConfigMap, mutate() {} }) });
  expect(await outcomeOf(kube.create(ConfigMap, "x".repeat(1_100_000)))).toContain("is invalid");
  await kube.create(ConfigMap, "later");
  await expect.poll(async () => (await verdictsOf(name)).map(({ key }) => key.name.length)).toEqual([256, 5]);
});

test("the last verdicts before a clean stop are recorded", async () => {
  const { name, stop } = await startWebhook({ strict });
  await Promise.all(Array.from({ length: 10 }, () => createWidget()));
  await stop();
  await expect.poll(() => verdictsOf(name)).toHaveLength(10);
});
