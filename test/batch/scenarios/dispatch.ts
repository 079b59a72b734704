import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { AppWrapper, McadAppWrapper } from "../../../functions/batch/public.ts";
import { packageRoot } from "../../../infra/project/own-package.ts";
import { ConfigMap, defineKind, Deployment, Job, Node, Pod } from "../../../shared/index.ts";
import { CustomResourceDefinition } from "../../support/kube.ts";
import { addNode, configMap, job, oneJob, podSpec, wrapping } from "../fixtures.ts";
import { conditionsOf, exists, GPU, pack, users } from "./scene.ts";

const Event = defineKind<{ involvedObject: { name: string }; reason: string; message: string }>({
  apiVersion: "v1",
  kind: "Event",
});

/** MCAD's own manifests, where they lie beside this repository. */
const SAMPLES = process.env.MCAD_SAMPLES ?? join(packageRoot, "../shared/samples/mcad");

test.runIf(existsSync(SAMPLES))("1. MCAD's samples apply unchanged, and each wrapper runs", async () => {
  await addNode(pack.kube, "ample", { cpu: 500, memory: "1Ti", [GPU]: 64 }, { type: "kwok" });
  const files = readdirSync(SAMPLES).filter((file) => file.endsWith(".yaml"));
  expect(files.length).toBeGreaterThan(0);
  for (const file of files) {
    const applied = JSON.parse(
      await pack.cluster.kubectl(["apply", "--validate=strict", "-o", "json", "-f", join(SAMPLES, file)]),
    );
    const objects = applied.items ?? [applied];
    for (const object of objects)
      if (object.kind === "AppWrapper") await pack.runs(object.metadata, defineKind(object));
    for (const object of objects) await pack.remove(object.metadata, defineKind(object));
  }
});

test("both groups have the same schemas", async () => {
  const schemaOf = async (name: string) =>
    ((await pack.kube.get(CustomResourceDefinition, name)) as any).spec.versions.at(-1).schema;
  for (const plural of ["appwrappers", "schedulingspecs"]) {
    expect(await schemaOf(`${plural}.mcad.ibm.com`)).toEqual(await schemaOf(`${plural}.workload.codeflare.dev`));
  }
  expect(await schemaOf("quotasubtrees.ibm.com")).toEqual(await schemaOf("quotasubtrees.quota.codeflare.dev"));
});

test("2. dispatch labels and owns what it creates, and counts its pods", async () => {
  const { metadata } = await pack.submit("a", oneJob("j", 2, 1));
  await pack.reaches("a", { state: "Running", queuejobstate: "Dispatched", canrun: true });
  const labels = { "appwrapper.mcad.ibm.com": "a", resourceName: "j" };
  const owner = { apiVersion: AppWrapper.apiVersion, uid: metadata.uid, controller: true, blockOwnerDeletion: true };
  expect(await pack.kube.get(Job, "j")).toMatchObject({
    metadata: { labels, ownerReferences: [owner] },
    spec: { template: { metadata: { labels } } },
  });
  await Promise.all(["j-0", "j-1"].map((name) => pack.addPodOf("j", name, "n1")));
  await pack.reaches("a", { running: 2, totalcpu: 2000, queuejobstate: "Running" });
  expect(await conditionsOf("a")).toEqual([
    "Init",
    "Queueing AwaitingHeadOfLine",
    "HeadOfLine FrontOfQueue.",
    "Dispatched AppWrapperRunnable",
    "Running PodsRunning",
  ]);
});

test("pods belong to a wrapper by MCAD's label alone, or by their owners alone", async () => {
  await pack.start("a", oneJob("j", 2, 3));
  const { uid } = (await pack.kube.get(Job, "j"))!.metadata;
  await pack.addPod("by-name", "n1", podSpec({ cpu: 3 }), { labels: { "appwrapper.mcad.ibm.com": "a" } });
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "j", uid, controller: true }];
  await pack.addPod("by-owner", "n2", podSpec({ cpu: 3 }), { ownerReferences });
  await pack.reaches("a", { running: 2 });
  // They would be charged twice if they counted as foreign.
  await pack.start("rest", oneJob("rest", 2, 1));
});

test("3. all or nothing, across groups, and it says why", async () => {
  await pack.start("first", oneJob("first", 2, 3), {}, McadAppWrapper);
  await pack.submit("second", wrapping([configMap("second"), job("second", 1, { cpu: 3 })]));
  await pack.waits("second", /cpu: 3 needed, 2 free \(at position 1\)/);
  expect(await pack.status("second")).toMatchObject({ queuejobstate: "Backoff" });
  expect(await exists(ConfigMap, "second")).toBe(false);
  const events = (await pack.kube.list(Event)).filter(({ involvedObject }) => involvedObject.name === "second");
  expect(events).toMatchObject([{ reason: "Waiting", message: expect.stringContaining("3 needed") }]);

  await pack.submit("huge", oneJob("huge", 3, 4, { priority: 5 }));
  const table = await pack.queue();
  expect(table).toMatch(/^1 +default +AppWrapper\/huge +5 +cpu=12 +\d+s +can never fit.*12 needed, 8 in all$/m);
  expect(table).toMatch(/^2 +default +AppWrapper\/second +0 +cpu=3 +\d+s +not enough cpu: 3 needed, 2 free$/m);

  await pack.remove("first", McadAppWrapper);
  await pack.runs("second");
  expect([await exists(Job, "first"), await exists(ConfigMap, "second"), await exists(Job, "second")]).toEqual([
    false,
    true,
    true,
  ]);
});

test("4. demand is the larger of what is declared and what templates show", async () => {
  const declaring = (generictemplate: object, replicas: number, cpu: string) => ({
    generictemplate,
    custompodresources: [{ replicas, requests: { cpu } }],
  });
  const pod = (name: string, spec: object) => ({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
  const limited = { containers: [{ name: "main", image: "work", resources: { limits: { cpu: 1 } } }] };
  const initContainers = podSpec({ cpu: 5 }).containers.map((container) => ({ ...container, name: "init" }));
  const waiting = {
    declared: declaring(job("declared", 1, { cpu: "100m" }), 9, "1"),
    inferred: declaring(job("inferred", 9, { cpu: 1 }), 1, "100m"),
    limits: { ...Deployment, metadata: { name: "limits" }, spec: { replicas: 9, template: { spec: limited } } },
    init: pod("init", podSpec({ cpu: 1 }, { initContainers })),
  };
  await Promise.all(
    Object.entries(waiting).map(([name, item]) =>
      pack.submit(name, wrapping([item])).then(() => pack.waits(name, /cpu/)),
    ),
  );
  await pack.start("one", wrapping([{ replicas: 9, generictemplate: pod("one", podSpec({ cpu: 1 })) }]));
  expect((await pack.kube.list(Pod)).map(({ metadata }) => metadata.name)).toEqual(["one"]);
  const { warnings } = await users
    .as("root", "system:masters")
    .tryCreate(AppWrapper, "w", { spec: wrapping([waiting.declared]) });
  expect(warnings).toEqual([expect.stringContaining("declares cpu=9, and its pods ask for cpu=100m")]);
});

test.each([
  ["cordoned", { spec: { unschedulable: true } }],
  ["NotReady", { status: { conditions: [{ type: "Ready", status: "False" }] } }],
  ["tainted", { spec: { taints: [{ key: "reserved", effect: "NoSchedule" }] } }],
])("5. a node that is %s has no room, and a foreign pod takes some", async (_, patch) => {
  await pack.kube.patch(Node, "n2", patch);
  await pack.addForeignPod("foreign", "n1", 3);
  // Nodes, pods and wrappers reach the cache by separate watches.
  await sleep(200);
  await pack.submit("w", oneJob("w", 1, 2));
  await pack.waits("w", /cpu/);
  await pack.setPhase("foreign", "Succeeded");
  await pack.runs("w");
});

test("6. a pod must fit on one node", async () => {
  await pack.reset({ [GPU]: 4 });
  await pack.submit("whole", oneJob("whole", 1, { [GPU]: 8 }));
  await pack.waits("whole", /no room for 1 x \(nvidia.com\/gpu=8\)/);
  await pack.start("halves", oneJob("halves", 2, { [GPU]: 4 }));
  await addNode(pack.kube, "n3", { [GPU]: 8 });
  await pack.runs("whole");
});

test("7. priority goes first, then age", async () => {
  await pack.start("holder", oneJob("holder", 2, 4));
  for (const [name, priority] of [
    ["p1", 1],
    ["p9a", 9],
    ["p9b", 9],
  ] as const) {
    await pack.submit(name, oneJob(name, 2, 4, { priority }));
    await pack.reaches(name, { state: "Pending" });
  }
  for (const [leaving, next] of [
    ["holder", "p9a"],
    ["p9a", "p9b"],
    ["p9b", "p1"],
  ]) {
    await pack.remove(leaving!);
    await pack.runs(next!);
  }
});

test("9. a small wrapper overtakes a large one that has only just come", async () => {
  await pack.start("holder", oneJob("holder", 1, 4));
  await pack.submit("big", oneJob("big", 2, 4));
  await pack.waits("big", /cpu/);
  await pack.start("small", oneJob("small", 1, 1));
});

test("12. completion waits for the last pod, deletes nothing and frees the room", async () => {
  await pack.start(
    "w",
    wrapping([{ generictemplate: job("j1", 1, { cpu: 4 }), completionstatus: " complete," }, job("j2", 1, { cpu: 4 })]),
  );
  await Promise.all([
    pack.addPodOf("j1", "p1", "n1"),
    pack.addPodOf("j2", "p2", "n2"),
    pack.submit("next", oneJob("next", 2, 4)),
  ]);
  await pack.kube.patch(Job, "j1", { status: { conditions: [{ type: "Complete", status: "False" }] } });
  await pack.setPhase("p1", "Succeeded");
  await pack.reaches("w", { state: "Running", running: 1, Succeeded: 1 });
  await pack.complete("j1");
  await pack.reaches("w", { state: "RunningHoldCompletion", canrun: true });
  await pack.waits("next", /cpu/);
  await pack.setPhase("p2", "Succeeded");
  await pack.reaches("w", { state: "Completed", queuejobstate: "Completed", canrun: false, Succeeded: 2 });
  await pack.runs("next");
  expect([await exists(Job, "j1"), await exists(Job, "j2")]).toEqual([true, true]);
});
