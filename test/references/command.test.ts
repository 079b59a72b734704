import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ReferenceRule } from "../../functions/references/kinds.ts";
import { ClusterRole, ClusterRoleBinding, ConfigMap, Deployment, Namespace, Pod, Secret } from "../../shared/index.ts";
import { runCommand } from "../cli/command.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, Widget, type Kube } from "../support/kube.ts";
import { projectFolder } from "../support/project-folder.ts";
import { containing, deployment, takingEnvFrom } from "./fixtures.ts";

let cluster: TestCluster;
let kube: Kube;

const inShop = (name: string) => ({ namespace: "shop", name });
const run = (line: string, files: Record<string, string> = {}, KUBECONFIG = cluster.kubeconfig) =>
  runCommand(projectFolder(files), line.split(" "), { KUBECONFIG });
const rowsOf = ({ stdout }: { stdout: string }) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => line.split(/ {3,}/));

async function changedKubeconfig(name: string, change: (config: any) => void) {
  const config = parse(await readFile(cluster.kubeconfig, "utf8"));
  change(config);
  await writeFile(join(cluster.directory, name), stringify(config));
  return join(cluster.directory, name);
}

beforeAll(async () => {
  cluster = await startTestCluster();
  kube = await connectKube(cluster.kubeconfig);
  await kube.create(Namespace, "shop");
  await kube.create(Secret, inShop("db"));
  await kube.create(
    Deployment,
    inShop("web"),
    deployment(takingEnvFrom("db", "gone", { name: "spare", optional: true })),
  );
  await kube.create(Pod, inShop("debug"), { spec: takingEnvFrom({ name: "db", optional: true }) });
});

afterAll(async () => {
  await kube?.close();
  await cluster?.stop();
});

describe("watchbill references", () => {
  test("lists what dangles, with no project, no CRD and no NATS", async () => {
    const field = "spec.template.spec.containers[0].envFrom[1].secretRef";
    const table = await run("references -n shop");
    expect(table).toMatchObject({ code: 0, stderr: "" });
    expect(rowsOf(table)).toEqual([
      ["NAMESPACE", "REFERRER", "FIELD", "MISSING", "RULE"],
      ["shop", "Deployment/web", field, "Secret gone", "core/pods"],
    ]);
    expect(JSON.parse((await run("references -o json")).stdout)).toEqual([
      {
        from: { apiVersion: "apps/v1", kind: "Deployment", ...inShop("web") },
        field,
        to: { apiVersion: "v1", kind: "Secret", ...inShop("gone") },
        optional: false,
        rule: "core/pods",
      },
    ]);
    expect(await run("references -n default")).toEqual({
      code: 0,
      stdout: "",
      stderr: "No dangling references found.\n",
    });
  });

  test("lists who uses an object, in the context's namespace unless told", async () => {
    const users = await run("references secret/db -n shop");
    expect(rowsOf(users).map(([, referrer, , optional]) => [referrer, optional])).toEqual([
      ["REFERRER", "OPTIONAL"],
      ["Deployment/web", "false"],
      ["Pod/debug", "true"],
    ]);
    expect((await run("references secret/db")).stderr).toBe("No rule finds a user of Secret default/db.\n");
    const atShop = await changedKubeconfig("at-shop", (config) => (config.contexts[0].context.namespace = "shop"));
    expect(await run("references secret/db", {}, atShop)).toEqual(users);
  });

  test.each([
    ["cm", "ConfigMap"],
    ["Deployment", "Deployment"],
    ["deployments.apps", "Deployment"],
    ["deploy.v1.apps", "Deployment"],
  ])("takes %s for %s", async (name, kind) => {
    expect((await run(`references ${name}/x`)).stderr).toContain(`${kind} default/x`);
  });

  test.each([
    ["references db", "expected KIND/NAME"],
    ["references secrets.apps/db", 'no kind "secrets.apps"'],
    ["references a/b c/d", "too many arguments"],
  ])("refuses %s", async (line, message) => {
    expect(await run(line)).toMatchObject({ code: 1, stdout: "", stderr: containing(message) });
  });

  test("follows the cluster's rules, and the project's choice of rule sets", async () => {
    const files = { "serverless.yml": "service: shop\npacks:\n  references: { ruleSets: [] }\n" };
    await Promise.all([run("install", files), kube.define(Widget)]);
    const references = [{ path: "spec.map", to: [{ apiVersion: "v1", kind: "ConfigMap" }] }, { path: "spec.x" }];
    await kube.create(ReferenceRule, "widgets", {
      spec: { from: [{ apiVersion: Widget.apiVersion, kind: "Widget" }], references },
    });
    await kube.create(ConfigMap, inShop("here"));
    await kube.create(Widget, inShop("fine"), { spec: { map: "here" } });
    await kube.create(Widget, inShop("loud"), { spec: { map: "\u001b[2Jgone" } });
    const answer = await run("references", files);
    expect(rowsOf(answer).slice(1)).toEqual([["shop", "Widget/loud", "spec.map", "ConfigMap  [2Jgone", "widgets"]]);
    expect(answer).toMatchObject({ code: 0, stderr: containing("warning: rule widgets: spec.references[1]") });
    expect(
      await run("references", { "serverless.yml": "service: a\npacks:\n  references: { ruleSets: [x] }\n" }),
    ).toMatchObject({
      code: 1,
      stderr: containing("serverless.yml:3:28: packs.references.ruleSets[0]: expected one of core, gardener"),
    });
  });

  test("says what the user may not list, and does not call it missing", async () => {
    const rules = [{ verbs: ["list"], apiGroups: ["apps"], resources: ["deployments"] }];
    await kube.create(ClusterRole, "viewer", { rules });
    await kube.create(ClusterRoleBinding, "viewer", {
      roleRef: { kind: "ClusterRole", name: "viewer" },
      subjects: [{ kind: "User", name: "bob" }],
    });
    const asBob = await changedKubeconfig("as-bob", (config) => (config.users[0].user.as = "bob"));
    const answer = await run("references -n shop", {}, asBob);
    expect(answer).toMatchObject({ code: 1, stdout: "", stderr: containing("error: cannot list Secret/v1") });
    expect(answer.stderr).toContain("error: cannot list ReferenceRule");
  });
});

describe("declared commands", () => {
  const files = {
    "serverless.yml": `service: shop
commands:
  count: { handler: count.ts, arguments: <KIND>, description: count objects }
  wrong: { handler: wrong.ts, description: exports nothing }
`,
    "count.ts": `import { command, defineKind } from "watchbill";
      export default command({
        async run({ args, namespace }, ctx) {
          const { length } = await ctx.list(defineKind(await ctx.kindNamed(args[0])), { namespace });
          return { data: length, tables: [{ headings: ["COUNT"], rows: [[length]] }] };
        },
      });`,
    "wrong.ts": "export const nothing = 0;",
  };

  test("show in --help, also beside a broken project", async () => {
    expect((await run("--help", files)).stdout).toMatch(
      /references \[options\] \[KIND\/NAME\][^]*count \[options\] <KIND>/,
    );
    expect(await run("references --help", { "serverless.yml": "[" })).toMatchObject({
      code: 0,
      stdout: containing("--namespace"),
    });
    expect((await run("referenses")).stderr).toContain("Did you mean references?");
  });

  test("may be the project's own", async () => {
    expect(await run("count deploy -n shop", files)).toEqual({ code: 0, stdout: "COUNT\n1\n", stderr: "" });
    expect(await run("wrong", files)).toMatchObject({
      code: 1,
      stderr: containing('expected "export default command'),
    });
  });
});
