import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ConfigMap, defineKind, mutator, Namespace, Node, validator, type Plan } from "../../shared/index.ts";
import { Widget } from "../support/kube.ts";
import {
  cluster,
  configurationOf,
  createWidget,
  dryRun,
  kube,
  launchWebhook,
  Mutating,
  outcomeOf,
  startWebhook,
  strict,
  unique,
  useCluster,
  Validating,
} from "./world.ts";

useCluster({ auditLog: true });

const createConfigMap = (namespace = "default") =>
  dryRun(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: "c" } });

test("a plan takes effect without a restart, and one that fails leaves the last standing", async () => {
  let plan = (): Plan => ({ hooks: [{ kind: Widget }] });
  const planned = validator({ plan: () => plan(), validate: (_, ctx) => ctx.deny("planned") });
  const webhook = await startWebhook({ planned });
  await expect.poll(createWidget).toContain("planned");
  expect(await createConfigMap()).toBe("allowed");

  plan = () => ({ hooks: [{ kind: ConfigMap }] });
  await expect.poll(createConfigMap).toContain("planned");
  expect(await createWidget()).toBe("allowed");

  plan = () => ({ hooks: [], reads: ["Secret"] }) as never;
  await expect.poll(webhook.problems).toEqual([expect.stringMatching(/^admission\/planned: .*must name kinds/)]);
  expect(await createConfigMap()).toContain("planned");

  plan = () => ({ hooks: [] });
  await expect.poll(createConfigMap).toBe("allowed");
  expect(webhook.problems()).toEqual([]);
});

test("a missing CRD and a plan that hangs are reported and delay nothing else, and the kind is guarded once it comes", async () => {
  const Late = defineKind({ apiVersion: "late.example.com/v1", kind: "Late" });
  const late = validator({ for: [Late, ConfigMap], validate: (_, ctx) => ctx.deny("guarded") });
  const stuck = validator({ plan: () => new Promise(() => {}), validate() {} });
  const webhook = await launchWebhook({ late, stuck }, { timeoutMs: 600_000 });
  await expect.poll(createConfigMap).toContain("guarded");
  expect(webhook.problems().join()).toMatch(/admission\/late: .*does not serve Late.*admission\/stuck: starting/);

  await kube.define(Late);
  await expect.poll(() => outcomeOf(kube.create(Late, unique("late")))).toContain("guarded");
  await expect.poll(() => webhook.problems().join()).not.toContain("admission/late");
});

test("a configuration that has drifted or was deleted is repaired", async () => {
  const { name, url } = await startWebhook({ strict });
  const drifts: ((hook: { clientConfig: object }) => object | [])[] = [
    (hook) => ({ ...hook, rules: [] }),
    (hook) => ({ ...hook, matchConditions: [{ name: "never", expression: "false" }] }),
    (hook) => ({ ...hook, clientConfig: { ...hook.clientConfig, caBundle: undefined } }),
    (hook) => ({ ...hook, clientConfig: { ...hook.clientConfig, url: `${url.origin}/short/strict/Fail` } }),
    () => [],
  ];
  const repaired = async (drifted?: string) => {
    await expect.poll(async () => (await configurationOf(name))?.metadata.resourceVersion ?? drifted).not.toBe(drifted);
    await expect.poll(() => createWidget("bad")).toContain("bad widget");
  };
  for (const drift of drifts) {
    const webhooks = (await configurationOf(name))!.webhooks.flatMap(drift);
    await repaired((await kube.patch(Validating, `watchbill-${name}`, { webhooks })).metadata.resourceVersion);
  }
  await kube.delete(Validating, `watchbill-${name}`);
  await repaired();
});

test("two replicas at rest write nothing", async () => {
  const idle = mutator({ for: ConfigMap, selector: "a=b", operations: ["DELETE"], mutate() {} });
  const { name } = await startWebhook({ strict, idle });
  await startWebhook({ strict, idle }, { name });
  const count = async (wanted: (verb: string) => boolean) =>
    (await cluster.auditEvents()).filter(
      ({ userAgent, verb, objectRef }) => userAgent === "watchbill" && objectRef && wanted(verb),
    ).length;
  const reads = () => count((verb) => verb === "get");
  const writes = () => count((verb) => verb !== "get");
  // The audit log is a little behind.
  await sleep(500);
  const before = { reads: await reads(), writes: await writes() };
  await expect.poll(reads, { interval: 500 }).toBeGreaterThan(before.reads + 18);
  expect(await writes()).toBe(before.writes);
});

test("the system namespaces, the platform's and the service's own are exempt", async () => {
  const everything = validator({
    for: [ConfigMap, Namespace],
    namespaceSelector: "kubernetes.io/metadata.name",
    validate: (_, ctx) => ctx.deny("locked"),
  });
  await kube.create(Namespace, "watchbill-system").catch(() => {});
  await startWebhook({ everything }, { namespace: "own" });
  expect(await createConfigMap()).toContain("locked");
  for (const name of ["kube-system", "kube-public", "kube-node-lease", "watchbill-system", "own"]) {
    expect(await createConfigMap(name)).toBe("allowed");
    expect(await outcomeOf(kube.patch(Namespace, name, { metadata: { labels: { a: "b" } } }))).toBe("allowed");
  }
});

test.each([
  ["coordination.k8s.io/v1", "Lease"],
  ["authorization.k8s.io/v1", "SubjectAccessReview"],
  ["authentication.k8s.io/v1", "TokenReview"],
  ["admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"],
  ["apiregistration.k8s.io/v1", "APIService"],
  ["flowcontrol.apiserver.k8s.io/v1", "FlowSchema"],
])("%s %s cannot be intercepted", (apiVersion, kind) => {
  expect(() => validator({ for: defineKind({ apiVersion, kind }), validate() {} })).toThrow("could lock the cluster");
});

test("a webhook that is down cannot keep nodes from joining", () => {
  expect(() => validator({ for: Node, validate() {} })).toThrow('needs failurePolicy "Ignore"');
  expect(validator({ for: Node, failurePolicy: "Ignore", validate() {} }).hooks).toHaveLength(1);
});

test("a plan's forbidden kind is reported and left out, and its other kinds are guarded", async () => {
  const Lease = defineKind({ apiVersion: "coordination.k8s.io/v1", kind: "Lease" });
  const planned = validator({
    plan: () => ({ hooks: [{ kind: Lease }, { kind: ConfigMap }] }),
    validate: (_, ctx) => ctx.deny("planned"),
  });
  const webhook = await launchWebhook({ planned });
  await expect.poll(createConfigMap).toContain("planned");
  expect(webhook.problems().join()).toContain("could lock the cluster");
  expect(await outcomeOf(kube.create(Lease, "free"))).toBe("allowed");
});

test("a version without admission functions removes what an earlier one left", async () => {
  await kube.create(Mutating, "watchbill-emptied");
  await launchWebhook({}, { name: "emptied" });
  await expect.poll(() => kube.get(Mutating, "watchbill-emptied")).toBeUndefined();
});
