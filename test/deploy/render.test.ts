import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import which from "which";
import { compileRule } from "../../functions/references/rules/compile.ts";
import type { Need } from "../../functions/references/rules/survey.ts";
import { builtInRules } from "../../functions/references/sets/index.ts";
import { settings } from "../../functions/references/settings.ts";
import { yamlOf } from "../../infra/cli/yaml-text.ts";
import { defineKind } from "../../shared/index.ts";
import { readBlueprint } from "../../infra/deploy/blueprint.ts";
import { alertGroup } from "../../infra/deploy/manifests/alerts.ts";
import { platformPart } from "../../infra/deploy/manifests/platform.ts";
import { servicePart } from "../../infra/deploy/manifests/service.ts";
import { CATALOGUE } from "../../infra/project/own-package.ts";
import { createTelemetry } from "../../infra/telemetry/telemetry.ts";
import { mistakesOf, projectFolder } from "../support/project-folder.ts";
import { shop } from "./shop.ts";

const blueprintOf = (config: object) => readBlueprint({ config: join(projectFolder(shop(config)), "serverless.yml") });

async function rendered(config: object) {
  const blueprint = await blueprintOf(config);
  const own = servicePart(blueprint);
  const objects: any[] = [...platformPart("shop", blueprint.settings).objects, ...own.objects];
  const find = (kind: string, name: string) =>
    objects.find((each) => each.kind === kind && each.metadata.name.startsWith(name));
  return { ...own, objects, find };
}

test("the rights of every function in the catalogue can be derived", async () => {
  const { members } = await readBlueprint({ config: CATALOGUE, image: "example.com/all:1" });
  expect(members.map(({ name }) => name)).toContain("tenant");
});

test.each(["core", "gardener"])("the references pack has the rights that its %s rules ask for", async (set) => {
  const chosen = { ruleSets: [set] };
  const { members, kinds } = await blueprintOf({ functions: {}, packs: { references: chosen } });
  const needs: Need[] = [];
  for (const [name, rule] of Object.entries(builtInRules(settings.parse(chosen)))) {
    await compileRule(
      name,
      rule,
      async (need) => (needs.push(need), { served: { kind: defineKind(need.kind), namespaced: true } }),
    );
  }
  const wanted = needs.flatMap(({ kind, verbs }) => verbs.map((verb) => `${verb} ${kinds.of(kind).plural}`));
  expect(wanted).toContain("watch secrets");
  for (const name of ["references", "reference-rule"]) {
    const granted = members
      .find((member) => member.name === name)!
      .rights.own.map(({ verb, resource }) => `${verb} ${resource}`);
    expect(granted).toEqual(expect.arrayContaining(wanted));
  }
});

test("a function pod has neither credentials for NATS nor a way to it", async () => {
  const { find } = await rendered({});
  expect(JSON.stringify(find("Deployment", "fn-widget"))).not.toMatch(/nats/i);
  const [{ from }] = find("NetworkPolicy", "nats").spec.ingress;
  expect(from[0].podSelector.matchExpressions[0].values).toEqual([
    "bridge",
    "audit",
    "dispatcher",
    "webhook",
    "sweeper",
  ]);
  expect(find("Deployment", "fn-widget").spec.template.metadata.labels["watchbill.dev/role"]).toBe("function");
});

test("the admission functions of an entry share a workload, but for one with extras of its own", async () => {
  async function workloads(provider: object) {
    const { objects } = await rendered({ functions: { check: "gates.ts" }, provider });
    return objects.flatMap(({ kind, metadata: { name } }) => (kind === "Deployment" && /^fn-/.test(name) ? name : []));
  }
  expect(await workloads({})).toEqual(["fn-check"]);
  const functions = { "check-stamp": { secrets: ["ink"] } };
  expect(await workloads({ functions })).toEqual(["fn-check", "fn-check-stamp"]);
});

test("a webhook with only validators may still empty its mutating configuration", async () => {
  expect((await rendered({})).find("ClusterRole", "watchbill:shop:webhook").rules).toContainEqual({
    apiGroups: ["admissionregistration.k8s.io"],
    resources: ["mutatingwebhookconfigurations"],
    resourceNames: ["watchbill-shop"],
    verbs: ["get", "patch"],
  });
});

test("a function with a URL gets a key and no workload, and the dispatcher gets its rights", async () => {
  const far = { url: "https://example.com/far", for: { apiVersion: "v1", kind: "ConfigMap" } };
  const { find, order } = await rendered({ functions: { far } });
  expect(find("Deployment", "fn-")).toBeUndefined();
  expect(order.callKeys).toEqual([{ namespace: "watchbill-shop", name: "fn-far-key" }]);
  expect(JSON.parse(find("ConfigMap", "dispatcher").data["endpoints.json"])).toEqual({
    far: { keyFile: "/etc/watchbill/keys/fn-far-key" },
  });
  expect(find("ClusterRole", "watchbill:shop:dispatcher").rules).toContainEqual({
    apiGroups: [""],
    resources: ["configmaps"],
    verbs: ["delete", "get", "list", "patch"],
  });
});

test("with `namespaces`, a reconciler and its dispatcher have Roles only", async () => {
  const { objects } = await rendered({ namespaces: ["a", "b"], functions: { widget: "widget.ts" } });
  const bindings = objects.filter(({ kind }) => kind === "ClusterRoleBinding");
  expect(bindings.map(({ subjects }) => subjects[0].name)).toEqual(["bridge", "bridge"]);
});

test("a NATS of one's own is used with its Secrets, and none is deployed", async () => {
  const { find, order } = await rendered({
    provider: { nats: { url: "tls://nats.example:4222", credentialsSecret: "mine", caSecret: "authority" } },
  });
  expect([find("StatefulSet", "nats"), order.natsUsers]).toEqual([undefined, []]);
  const { containers, volumes } = find("Deployment", "bridge").spec.template.spec;
  expect(containers[0].env.map(({ name }: any) => name)).toEqual(["POD_IP", "NATS_URL", "NATS_CREDS", "NATS_CA"]);
  expect(volumes[0].projected.sources.map(({ secret }: any) => secret.name)).toEqual(["mine", "authority"]);
});

test("paid OpenFaaS features come only on request", async () => {
  const { stack, find, order } = await rendered({
    provider: { name: "openfaas", openfaas: { edition: "paid", operator: true } },
  });
  expect(stack.map(({ labels }) => labels["com.openfaas.scale.zero"])).toEqual(["false", "true"]);
  const { spec } = find("Function", "wb-shop-widget");
  expect(find("ServiceAccount", spec.annotations["com.openfaas.serviceaccount"]).metadata.namespace).toBe(
    "openfaas-fn",
  );
  expect(order.tokens).toEqual([]);
  const slow = { provider: { name: "openfaas" }, functions: { widget: { handler: "widget.ts", timeout: 90 } } };
  await expect(rendered(slow)).rejects.toThrow("longer than the 60 s that the OpenFaaS gateway waits");
});

test.each([
  [
    { provider: { functions: { wigdet: {} } } },
    /provider.functions.wigdet: no function or pack has this name; did you mean "widget"/,
  ],
  [{ provider: { nats: { url: "nats://me:sesame@nats" } } }, /^(?!.*sesame).*provider.nats.url: expected NATS URLs/],
  [{ provider: { nats: { url: "nats://nats", replicas: 1 } } }, /provider.nats: expected either "url"/],
  [{ provider: { env: { NATS_URL: "x" } } }, /provider.env.NATS_URL: /],
  [{ service: "system" }, /service: the platform has this name/],
])("a mistake is placed in serverless.yml: %j", async (config, expected) => {
  expect(await mistakesOf(blueprintOf(config))).toEqual([expect.stringMatching(expected)]);
});

const groups = [alertGroup("system", ["bridge", "audit"]), alertGroup("shop", ["dispatcher", "webhook"])];

test("alerts name only metrics that exist", () => {
  const { registry } = createTelemetry("error").metrics;
  const named = groups.flatMap(({ rules }) => rules.flatMap(({ expr }) => expr.match(/watchbill_\w+/g) ?? []));
  expect(named.filter((name) => !registry.getSingleMetric(name))).toEqual([]);
});

const promtool = which.sync("promtool", { nothrow: true });

test.skipIf(!promtool)("Prometheus raises an alert for a loop that has stopped, and for a role that is missing", () => {
  const pod = 'namespace="watchbill-shop",container="dispatcher",pod="d"';
  const input_series = [
    { series: `watchbill_healthy{${pod},check="work/3"}`, values: "1 1 0x20" },
    { series: `watchbill_healthy{${pod},check="feeds"}`, values: "1x22" },
  ];
  const expr = 'count by (alertname, check, container) (ALERTS{alertstate="firing",namespace="watchbill-shop"})';
  const exp_samples = [
    { labels: '{alertname="WatchbillLoopStopped",check="work/3",container="dispatcher"}', value: 1 },
    { labels: '{alertname="WatchbillAbsent",container="webhook"}', value: 1 },
  ];
  const tests = [{ interval: "1m", input_series, promql_expr_test: [{ expr, eval_time: "10m", exp_samples }] }];
  const folder = projectFolder({ "rules.yaml": yamlOf({ groups }) });
  writeFileSync(join(folder, "test.yaml"), yamlOf({ rule_files: ["rules.yaml"], tests }));
  const run = (...args: string[]) => execFileSync(promtool!, args, { cwd: folder, encoding: "utf8" });
  expect(run("check", "rules", "rules.yaml")).toContain("SUCCESS");
  expect(run("test", "rules", "test.yaml")).toContain("SUCCESS");
});

test("text that only Go's YAML parser takes for a number is quoted in a record", async () => {
  const { find } = await rendered({
    provider: { name: "kubernetes", image: "example.com/a:1", env: { MODE: "0o644" } },
  });
  expect(find("ConfigMap", "platform").data.record).toContain('MODE: "0o644"');
});
