import { existsSync } from "node:fs";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { Deployment, Namespace, Secret } from "../../shared/index.ts";
import { rolledOut } from "../../infra/deploy/cluster/readiness.ts";
import { KindTable } from "../../infra/deploy/rights/kind-table.ts";
import { openApi } from "../../infra/kube/open.ts";
import { readSecret } from "../../infra/kube/secrets.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import { runCommand } from "../cli/command.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { writeProject } from "../support/replica.ts";
import { startGateway } from "./gateway.ts";
import { startNode, type StandInNode } from "./node.ts";
import { shop } from "./shop.ts";

/** The CRD of Knative Serving, where it lies beside this repository. */
const KNATIVE_CRD = join(packageRoot, "../shared/samples/platforms/serving.knative.dev_services.yaml");
const PACKS = {
  tenancy: null,
  references: { ruleSets: ["core", "gardener"] },
  ownership: {
    collect: [
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        annotation: "example.com/owners",
        owners: [{ apiVersion: "v1", kind: "Pod" }],
      },
    ],
  },
};

let cluster: TestCluster;
let kube: Kube;
let node: StandInNode;

beforeAll(async () => {
  const off = ["job", "cronjob", "deployment", "statefulset"].map((name) => `-${name}`);
  cluster = await startTestCluster({ controllers: true, controllerManagerArgs: [`--controllers=${off.join()}`] });
  kube = await connectKube(cluster.kubeconfig);
  node = await startNode(cluster, { onlyJobs: true });
});
afterAll(async () => {
  await node?.stop();
  await kube?.close();
  await cluster?.stop();
});

const project = async (config: object) => dirname(await writeProject(cluster.directory, shop(config)));
const watchbill = (folder: string, args: string[], env = {}) =>
  runCommand(folder, args, { KUBECONFIG: cluster.kubeconfig, ...env });

async function render(folder: string, ...args: string[]) {
  // With no KUBECONFIG.
  const { code, stdout, stderr } = await runCommand(folder, ["render", ...args]);
  expect(code, stderr).toBe(0);
  return { text: stdout, objects: parseAllDocuments(stdout).map((document) => document.toJS()) };
}

test("the table of built-in kinds agrees with the API server", async () => {
  const table = new KindTable();
  const { groups } = await kube.api.json<any>({ path: "/apis" });
  for (const apiVersion of ["v1", ...groups.map((group: any) => group.preferredVersion.groupVersion)]) {
    const { resources } = await kube.api.json<any>({ path: `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}` });
    for (const { name, kind, namespaced } of resources.filter((each: any) => !each.name.includes("/"))) {
      const hasStatus = resources.some((each: any) => each.name === `${name}/status`);
      expect(table.of({ apiVersion, kind })).toMatchObject({ plural: name, namespaced, hasStatus });
    }
  }
});

test("rendered output is stable, has no secret or wildcard, and kubectl can install it", async () => {
  const provider = {
    env: { SAYS: "no", COST: "$(PRICE)" },
    functions: { widget: { resources: { limits: { cpu: 0.01 } } } },
  };
  const config = { packs: PACKS, provider };
  const [{ text, objects }, again] = await Promise.all([project(config).then(render), project(config).then(render)]);
  expect(again.text).toBe(text);
  expect(objects.filter(({ kind }) => kind === "Secret")).toEqual([]);
  expect(JSON.stringify(objects.filter(({ kind }) => kind.endsWith("Role")))).not.toContain("*");
  await cluster.kubectl(["apply", "--validate=strict", "-f", "-"], text);

  const mounted = objects.flatMap(({ metadata: { namespace }, spec }) =>
    (spec?.template?.spec.volumes ?? [])
      .flatMap((volume: any) => volume.projected?.sources ?? [])
      .flatMap(({ secret }: any) => (secret ? { ...secret, namespace } : [])),
  );
  expect(mounted.length).toBeGreaterThan(20);
  for (const { namespace, name, items = [] } of mounted) {
    await expect
      .poll(async () => Object.keys((await readSecret(kube.api, { namespace, name }))!.values), { timeout: 60_000 })
      .toEqual(expect.arrayContaining(items.map(({ key }: any) => key)));
  }

  await kube.create(Namespace, "strict", {
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  });
  await expect.poll(() => cluster.kubectl(["get", "serviceaccounts", "-n", "strict"])).toContain("default");
  for (const { spec } of objects.filter((object) => object.spec?.template)) {
    const claims = (spec.volumeClaimTemplates ?? []).map(({ metadata }: any) => ({ ...metadata, emptyDir: {} }));
    const pod = {
      ...spec.template.spec,
      serviceAccountName: undefined,
      volumes: [...spec.template.spec.volumes, ...claims],
    };
    const body = JSON.stringify({ metadata: { name: "trial" }, spec: pod });
    await kube.api.text({ method: "POST", path: "/api/v1/namespaces/strict/pods", query: { dryRun: "All" }, body });
  }
});

test("the packs get the rights that their settings call for, and no more", async () => {
  const may = (account: string, question: string) =>
    cluster
      .kubectl(["auth", "can-i", ...question.split(" "), `--as=system:serviceaccount:watchbill-shop:fn-${account}`])
      .then(
        () => true,
        () => false,
      );
  expect(await may("ownership-seal-key", "create secrets/ownership-seal -n watchbill-system")).toBe(true);
  expect(await may("ownership", "get secrets/ownership-seal -n watchbill-system")).toBe(true);
  expect(await may("ownership-collect-configmap", "get secrets/nats-root -n watchbill-system")).toBe(false);
  expect(await may("ownership-seal-key", "delete namespaces")).toBe(false);
});

test.skipIf(!existsSync(KNATIVE_CRD))(
  "Knative Services pass strict validation, and scale to zero but for admission",
  async () => {
    const functions = {
      widget: { handler: "widget.ts", timeout: 400, scale: { max: 7 } },
      check: { handler: "check.ts", scale: { min: 0 } },
    };
    const folder = await project({
      service: "kn",
      functions,
      provider: { name: "knative", imagePullSecrets: ["registry"] },
    });
    expect((await watchbill(folder, ["deploy"])).stderr).toContain("does not serve Service.serving.knative.dev/v1");
    expect(await kube.get(Namespace, "watchbill-kn")).toBeUndefined();

    await cluster.kubectl(["apply", "--server-side", "-f", KNATIVE_CRD]);
    await cluster.kubectl(["wait", "--for=condition=Established", "crd/services.serving.knative.dev"]);
    const { text } = await render(folder, "--only=service");
    await cluster.kubectl(["apply", "--server-side", "--force-conflicts", "--validate=strict", "-f", "-"], text);
    const { items } = JSON.parse(
      await cluster.kubectl(["get", "services.serving.knative.dev", "-n", "watchbill-kn", "-o", "json"]),
    );
    const bounds = items.map(({ metadata, spec }: any) => [
      metadata.labels["networking.knative.dev/visibility"],
      ...["min", "max"].map((bound) => spec.template.metadata.annotations[`autoscaling.knative.dev/${bound}-scale`]),
    ]);
    expect(bounds).toEqual([
      ["cluster-local", "1", undefined],
      ["cluster-local", "0", "7"],
    ]);
    const misspelt = text.replace("containerConcurrency", "concurrency");
    await expect(cluster.kubectl(["apply", "--server-side", "--validate=strict", "-f", "-"], misspelt)).rejects.toThrow(
      "concurrency",
    );
  },
);

test("OpenFaaS functions go through the gateway, within the Community Edition's limits", async () => {
  await kube.create(Namespace, "openfaas-fn");
  const gateway = await startGateway(async (name) => !!(await kube.get(Secret, { namespace: "openfaas-fn", name })));
  onTestFinished(gateway.close);
  for (let n = 0; n < 13; n++)
    gateway.functions.set(`theirs-${n}`, {
      service: `theirs-${n}`,
      image: "x",
      secrets: [],
      labels: {},
      annotations: {},
    });
  const functions = {
    widget: { handler: "widget.ts", scale: { min: 0, max: 20 } },
    label: "label.ts",
    check: "check.ts",
  };
  const faas = (openfaas: object) => project({ service: "faas", functions, provider: { name: "openfaas", openfaas } });
  const deploy = (folder: string, ...args: string[]) =>
    watchbill(folder, ["deploy", "--no-wait", ...args], gateway.env);
  const ours = () => [...gateway.functions.values()].filter(({ service }) => service.startsWith("wb-"));

  expect((await deploy(await faas({}))).stderr).toContain("has room for 2 more of its 15 functions, and faas needs 3");
  const folder = await faas({ maxFunctions: 2 });
  expect((await deploy(folder)).stderr).toBe("");
  expect(ours().map(({ envVars }) => envVars?.WATCHBILL_FUNCTIONS)).toEqual(["label,widget", "check"]);
  expect((await deploy(folder)).stdout).toContain("Nothing differs.");
  await deploy(folder, "--image=example.com/shop:2");
  expect(gateway.writes).toEqual(["POST", "POST", "PUT", "PUT"]);
  const stack = parse((await render(folder, "--only=stack")).text);
  expect(Object.keys(stack.functions)).toEqual(ours().map(({ service }) => service));

  // As OpenFaaS mounts them, the Secrets hold the caller's key, and a kubeconfig with the function's rights.
  const [{ service: name, secrets }] = ours() as [any];
  const mount = await mkdtemp(join(cluster.directory, "secrets-"));
  for (const secret of secrets) {
    const { values } = (await readSecret(kube.api, { namespace: "openfaas-fn", name: secret }))!;
    for (const [key, value] of Object.entries(values)) {
      await writeFile(join(mount, key), value.replace("https://kubernetes.default.svc", cluster.apiServerUrl));
    }
  }
  const callers = await readSecret(kube.api, { namespace: "watchbill-faas", name: `${name}-key` });
  expect(await readFile(join(mount, "watchbill-key"), "utf8")).toBe(callers?.values["watchbill-key"]);
  const api = await openApi(join(mount, "watchbill-kubeconfig"));
  onTestFinished(() => api.close());
  await api.text({ path: "/api/v1/configmaps" });
  await expect(api.text({ path: "/api/v1/secrets" })).rejects.toThrow(`openfaas-fn:${name}" cannot list`);

  // This is what OpenFaaS does with a function, and the old replica stays available throughout.
  const [current] = ours() as [any];
  const awaited = rolledOut(node.cluster, current);
  const key = { namespace: "openfaas-fn", name };
  const labels = { faas_function: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "function", image: "x" }] } };
  await kube.create(Deployment, key, { spec: { selector: { matchLabels: labels }, template } });
  const report = (observedGeneration: number, replicas: number) => {
    const status = { observedGeneration, replicas, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    const path = `/apis/apps/v1/namespaces/openfaas-fn/deployments/${name}/status`;
    const contentType = "application/merge-patch+json";
    return kube.api.text({ method: "PATCH", path, contentType, body: JSON.stringify({ status }) });
  };
  await report(1, 1);
  expect(await awaited()).toContain("has not applied this version");
  await kube.patch(Deployment, key, { spec: { template: { metadata: { annotations: current.annotations } } } });
  await report(2, 2);
  expect(await awaited()).toContain("pods are new");
  await report(2, 1);
  expect(await awaited()).toBeUndefined();

  const removal = await watchbill(folder, ["remove", "--keep-queues", "--delete-crds"], gateway.env);
  expect(removal.stderr).toBe("");
  expect(removal.stdout).toContain('widgets.bench.example.com stays: "watchbill deploy" did not create it');
  expect([ours(), gateway.functions.size, await kube.list(Secret, "openfaas-fn")]).toEqual([[], 13, []]);
});
