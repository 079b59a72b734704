import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import {
  AppWrapper,
  batchInformers,
  McadAppWrapper,
  McadQuotaSubtree,
  McadSchedulingSpec,
  QueueJob,
  QuotaSubtree,
} from "../../functions/batch/public.ts";
import { connect } from "../../infra/connect.ts";
import { textOf } from "../../infra/nats/bus.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import {
  ConfigMap,
  defineKind,
  Deployment,
  Job,
  Namespace,
  Node,
  Pod,
  Role,
  RoleBinding,
  Secret,
} from "../../shared/index.ts";
import { connectUsers } from "../references/users.ts";
import { CustomResourceDefinition } from "../support/kube.ts";
import { readAll, withBus } from "../support/streams.ts";
import { addNode, configMap, job, oneJob, podSpec, wrapping } from "./fixtures.ts";
import { eventually, startPack, type Pack } from "./pack.ts";

/** MCAD's own manifests, where they lie beside this repository. */
const SAMPLES = process.env.MCAD_SAMPLES ?? join(packageRoot, "../shared/samples/mcad");
const HOLD = "batch.watchbill.dev/hold";
const DRAIN = "batch.watchbill.dev/drain";
const GPU = "nvidia.com/gpu";
const Task = defineKind({ apiVersion: "lab.example.com/v1", kind: "Task" });
const Event = defineKind<{ involvedObject: { name: string }; reason: string; message: string }>({
  apiVersion: "v1",
  kind: "Event",
});

let pack: Pack;
let users: Awaited<ReturnType<typeof connectUsers>>;

beforeAll(async () => {
  pack = await startPack();
  users = await connectUsers(pack.cluster.kubeconfig, pack.kube, "team");
  await Promise.all([
    ...["team", "test", "start-up", "quota-errors"].map((name) => pack.kube.create(Namespace, name)),
    pack.kube.define(Task),
    pack.kube.define(defineKind({ apiVersion: "ray.io/v1alpha1", kind: "RayCluster" })),
    pack.reset(),
  ]);
});

afterAll(async () => {
  await users?.close();
  await pack?.stop();
});

const exists = async (kind: any, name: string) => !!(await pack.kube.get(kind, name));
const annotate = (kind: any, key: any, annotations: object) =>
  pack.kube.patch(kind, key, { metadata: { annotations } });
const conditionsOf = async (name: string) =>
  (await pack.status(name))!.conditions!.map(({ type, reason }) => `${type} ${reason ?? ""}`.trim());

describe("with default settings", () => {
  beforeAll(() => pack.restart({}));
  afterEach(() => pack.reset());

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
      wrapping([
        { generictemplate: job("j1", 1, { cpu: 4 }), completionstatus: " complete," },
        job("j2", 1, { cpu: 4 }),
      ]),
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

  test("a kind that nobody has declared is created, followed and deleted", async () => {
    await pack.start(
      "w",
      wrapping([
        {
          generictemplate: { apiVersion: Task.apiVersion, kind: "Task", metadata: { name: "t" } },
          completionstatus: "Failed,Complete",
        },
      ]),
    );
    await pack.kube.patch(Task, "t", { status: { conditions: [{ type: "Completed", status: "True" }] } });
    await pack.reaches("w", { state: "Completed" });
    await pack.remove("w");
    expect(await exists(Task, "t")).toBe(false);
  });

  test("Items of type Pod make so many pods, on the nodes that the wrapper selects", async () => {
    await pack.kube.patch(Node, "n2", { metadata: { labels: { disk: "fast" } } });
    const Items = [{ type: "Pod", replicas: 2, template: { template: { spec: podSpec({ cpu: 1 }) } } }];
    await pack.start("w", { resources: { Items }, schedSpec: { nodeSelector: { disk: "fast" } } });
    await pack.reaches("w", { pending: 2 });
    expect(await pack.kube.list(Pod)).toMatchObject(
      ["w-0", "w-1"].map((name) => ({ metadata: { name }, spec: { nodeSelector: { disk: "fast" } } })),
    );
  });

  test("15. a bad item fails its wrapper alone, by name, and leaves nothing", async () => {
    const foreign = await pack.kube.create(ConfigMap, "c", { data: { owner: "someone else" } });
    const bad = {
      taken: [configMap("c"), /GenericItems\[1\] \(ConfigMap c\).*belongs to something else/],
      invalid: [job("invalid-2", 1, {}, { backoffLimit: -1 }), /GenericItems\[1\] \(Job invalid-2\).*backoffLimit/],
      unknown: [
        { apiVersion: "no.example.com/v1", kind: "Such", metadata: { name: "s" } },
        /\(Such s\).*does not serve/,
      ],
    } as const;
    for (const [name, [item, message]] of Object.entries(bad)) {
      await pack.submit(name, wrapping([job(name, 2, { cpu: 4 }), item]));
      await pack.reaches(name, {
        state: "Failed",
        canrun: false,
        releasedAttempt: 1,
        message: expect.stringMatching(message),
      });
      expect(await conditionsOf(name)).toContain("Failed ItemCreationFailure.");
    }
    expect(await pack.kube.list(Job)).toEqual([]);
    expect(await pack.kube.get(ConfigMap, "c")).toEqual(foreign);

    // A create that was still on its way.
    const { apiVersion, kind, metadata } = (await pack.kube.get(AppWrapper, "taken"))!;
    const ownerReferences = [{ apiVersion, kind, name: "taken", uid: metadata.uid, controller: true }];
    await pack.kube.create(Job, "taken", { ...job("taken", 1, {}), metadata: { ownerReferences } });
    await eventually(() => exists(Job, "taken"), false);
    await eventually(pack.ledger, []);
  });

  test("19. nobody wraps what they could not create", async () => {
    const rules = [
      {
        apiGroups: ["batch", "workload.codeflare.dev", "mcad.ibm.com"],
        resources: ["jobs", "appwrappers", "queuejobs"],
        verbs: ["create", "patch"],
      },
    ];
    const key = { namespace: "team", name: "submit" };
    await pack.kube.create(Role, key, { rules });
    await pack.kube.create(RoleBinding, key, {
      roleRef: { kind: "Role", name: "submit" },
      subjects: [{ kind: "User", name: "ada" }],
    });
    const ada = users.as("ada");
    await eventually(() => ada.create(AppWrapper, "waiting", { spec: oneJob("j", 9, 1) }), { allowed: true });

    const named = (kind: any, name: string, metadata = {}) => ({
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { name, ...metadata },
    });
    const refused = [
      [named(Secret, "s"), "(Secret s): you may not create secrets in team"],
      [named(Job, "away", { namespace: "default" }), "(Job away): it must be in the wrapper's namespace"],
      [named(Namespace, "n"), "(Namespace n): a cluster-scoped object"],
      [named(RoleBinding, "r"), "(RoleBinding r): RBAC"],
      [named(AppWrapper, "inner"), "(AppWrapper inner): wrappers cannot be nested"],
      [named({ apiVersion: "later.example.com/v1", kind: "Policy" }, "p"), "(Policy p): you may not create policies"],
      [named(Job, ""), "GenericItems[1]: the Job needs metadata.name"],
      [named(Job, "fine"), "(Job fine): it repeats GenericItems[0]"],
      [job("odd", 1, { cpu: "lots" }), "(Job odd): expected a quantity"],
    ] as const;
    for (const [item, message] of refused) {
      const spec = wrapping([job("fine", 1, {}), item]);
      expect(await ada.create(AppWrapper, "w", { spec })).toMatchObject({
        code: 403,
        message: expect.stringContaining(message),
      });
    }
    expect(await ada.patch(AppWrapper, "waiting", { spec: wrapping([named(Secret, "s")]) })).toMatchObject({
      message: expect.stringContaining("(Secret s)"),
    });
    expect(await ada.create(QueueJob, "q", { spec: { taskSpecs: [] } })).toMatchObject({
      message: expect.stringContaining("may not create pods"),
    });

    const generated = await ada.tryCreate(AppWrapper, "", {
      metadata: { generateName: "w-" },
      spec: oneJob("j", 1, 1),
    });
    expect(generated).toMatchObject({ allowed: true, object: { metadata: { finalizers: { length: 1 } } } });
    for (const spec of [undefined, { resources: { GenericItems: "none" } }, { resources: { Items: [null] } }]) {
      expect((await ada.tryCreate(AppWrapper, "shapeless", { spec })).code).toBeOneOf([403, 422]);
    }

    await ada.patch(AppWrapper, "waiting", { spec: oneJob("j", 1, 1) });
    await pack.runs({ namespace: "team", name: "waiting" });
    expect(await ada.patch(AppWrapper, "waiting", { spec: oneJob("j", 9, 1) })).toMatchObject({
      message: expect.stringContaining("cannot change"),
    });
    expect(await ada.patch(AppWrapper, "waiting", { spec: { priority: 3 } })).toMatchObject({ allowed: true });

    const unchecked = { namespace: "kube-system", name: "w" };
    await pack.submit(unchecked, oneJob("w", 1, 1));
    await pack.reaches(unchecked, {
      state: "Failed",
      message: expect.stringContaining("cannot be checked in kube-system"),
    });
  });

  test("20. equal names are unrelated wrappers", async () => {
    const other = { namespace: "team", name: "a" };
    await pack.start("a", oneJob("a", 2, 3));
    await pack.submit(other, oneJob("a", 2, 3));
    await pack.addPodOf("a", "p", "n1");
    await pack.reaches("a", { running: 1 });
    await pack.waits(other, /cpu/);
    expect((await pack.status(other))?.running ?? 0).toBe(0);
    await pack.kube.delete(AppWrapper, "a");
    await eventually(() => exists(Job, "a"), false);
    // Its pod keeps it, and its charge.
    await pack.waits(other, /cpu/);
    await pack.kube.delete(Pod, "p");
    await eventually(() => pack.submit("a", oneJob("a", 2, 3)), {});
    await pack.runs(other);
    await pack.waits("a", /cpu/);
  });

  test("21. a QueueJob makes its pods, replaces those that fail, and completes", async () => {
    const task = (replicas: number) => ({
      replicas,
      template: { metadata: { labels: { role: "worker" } }, spec: podSpec({ cpu: 1 }) },
    });
    await pack.kube.create(QueueJob, "nine", { spec: { taskSpecs: [task(9)] } });
    const spec = { schedulerName: "s", schedulingSpec: { minAvailable: 3 }, taskSpecs: [task(1), task(2)] };
    const { uid } = (await pack.kube.create(QueueJob, "q", { spec })).metadata;
    await pack.reaches("q", { pending: 3, minAvailable: 3 }, QueueJob);
    await pack.waits("nine", /9 needed/, QueueJob);
    const owned = { ownerReferences: [{ uid, controller: true }] };
    const pods = await pack.kube.list(Pod);
    expect(pods).toMatchObject(
      Array(3).fill({ metadata: { ...owned, labels: { role: "worker" } }, spec: { schedulerName: "s" } }),
    );
    expect(await pack.kube.get(McadSchedulingSpec, "q")).toMatchObject({ metadata: owned, spec: { minAvailable: 3 } });

    await pack.setPhase(pods[0]!.metadata, "Failed");
    await pack.reaches("q", { pending: 3, failed: 1 }, QueueJob);
    const all = await pack.kube.list(Pod);
    expect(all).toHaveLength(4);
    for (const { metadata, status } of all) if (status?.phase === "Pending") await pack.setPhase(metadata, "Succeeded");
    await pack.reaches("q", { state: "Completed", Succeeded: 3, failed: 1 }, QueueJob);
    await eventually(pack.ledger, []);
  });

  test("a label queues a plain Job, in the same queue", async () => {
    const suspended = async () => (await pack.kube.get(Job, "plain"))?.spec?.suspend;
    await pack.start("holder", oneJob("holder", 2, 4));
    const labels = { "batch.watchbill.dev/queue": "true" };
    const created = await pack.kube.create(Job, "plain", { ...job("plain", 2, { cpu: 4 }), metadata: { labels } });
    expect(created.spec?.suspend).toBe(true);
    await eventually(
      async () => (await pack.kube.get(Job, "plain"))?.metadata.annotations?.["batch.watchbill.dev/status"],
      expect.stringContaining("8 needed, 0 free"),
    );
    await pack.submit("later", oneJob("later", 2, 4));
    await pack.remove("holder");
    await eventually(suspended, false);
    await pack.waits("later", /cpu/);

    // Suspending it by hand gives its room away until it is let go on.
    await pack.kube.patch(Job, "plain", { spec: { suspend: true } });
    await pack.runs("later");
    await pack.remove("later");
    expect(JSON.parse(await pack.queue("-o", "json"))).toMatchObject([
      { kind: "Job", name: "plain", position: 1, demand: { cpu: "8" }, reason: "on hold" },
    ]);
  });

  test("a Job that claims a grant in its annotation is not started", async () => {
    const STATUS = "batch.watchbill.dev/status";
    const noted = async () => JSON.parse((await pack.kube.get(Job, "claims"))?.metadata.annotations?.[STATUS] ?? "{}");
    const labels = { "batch.watchbill.dev/queue": "true" };
    const { metadata } = await pack.kube.create(Job, "claims", {
      ...job("claims", 9, { cpu: 4 }),
      metadata: { labels },
    });
    await eventually(noted, { state: "Pending" });
    await annotate(Job, "claims", { [STATUS]: JSON.stringify({ uid: metadata.uid, attempt: 1 }) });
    await eventually(noted, { state: "Pending", releasedAttempt: 1 });
    expect(await pack.kube.get(Job, "claims")).toMatchObject({ metadata: { generation: 1 }, spec: { suspend: true } });
  });

  test("a Job gets its time to live once it has finished, so one that is deleted sooner is a loss", async () => {
    const names = ["done", "gone"];
    for (const name of names) {
      const generictemplate = job(name, 1, {}, { ttlSecondsAfterFinished: 0 });
      await pack.start(name, wrapping([{ generictemplate, completionstatus: "Complete" }]));
    }
    const ttl = async () => (await pack.kube.get(Job, "done"))?.spec?.ttlSecondsAfterFinished;
    expect(await ttl()).toBeUndefined();
    await Promise.all([pack.complete("done"), pack.cluster.kubectl(["delete", "job", "gone"])]);
    await pack.reaches("gone", { state: "Pending", numberOfRequeueings: 1 });
    await pack.reaches("done", { state: "Completed" });
    expect(await ttl()).toBe(0);
  });

  test("a wrapped Secret is created whole, and its data never reaches NATS, a log or a status", async () => {
    const value = "correct-horse-battery-staple";
    const annotations = { "kapp.k14s.io/original": value };
    const secret = (name: string, body: object) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name, annotations },
      ...body,
    });
    const Items = [{ type: "Secret", template: secret("typed", { data: { password: btoa(value) } }) }];
    const spec = {
      resources: { ...wrapping([secret("generic", { stringData: { password: value } })]).resources, Items },
    };
    await pack.cluster.kubectl(
      ["apply", "-f", "-"],
      JSON.stringify({ apiVersion: "mcad.ibm.com/v1alpha1", kind: "AppWrapper", metadata: { name: "s" }, spec }),
    );
    await pack.submit("bad", wrapping([secret("bad", { stringData: { [`${value} `]: value } })]));
    await pack.runs("s", McadAppWrapper);
    await pack.reaches("bad", { state: "Failed", message: expect.stringContaining("(Secret bad)") });
    for (const name of ["typed", "generic"]) {
      expect(await pack.kube.get(Secret, name)).toMatchObject({
        metadata: { annotations },
        data: { password: btoa(value) },
      });
    }
    await pack.remove("s", McadAppWrapper);
    const stored = await withBus(pack.cluster.natsUrl, async (bus) => {
      const { state, events } = await openPlatform(bus, "read");
      return [...(await readAll(state)), ...(await readAll(events))].map(({ data }) => textOf(data));
    });
    const everything = [...stored, ...pack.replicas[0]!.lines].join("\n");
    expect(everything).toContain('"name":"generic"');
    for (const form of [value, btoa(value)]) expect(everything.includes(form)).toBe(false);
  });

  test("typed informers see all wrappers, or some", async () => {
    await pack.submit("red", wrapping([]), { labels: { team: "red" } });
    await pack.submit("blue", wrapping([]));
    const { informers, close } = await connect({ natsUrl: pack.cluster.natsUrl });
    const listers = [{}, { selector: "team=red" }].map((filter) =>
      batchInformers(informers, filter).appWrappers.lister(),
    );
    informers.start();
    const names = async () =>
      listers.map((lister) =>
        lister
          .list()
          .map(({ metadata }) => metadata.name)
          .sort(),
      );
    await eventually(names, [["blue", "red"], ["red"]]).finally(close);
  });
});

describe("with a short backoff, ageing and a limit on overtaking", () => {
  beforeAll(() => pack.restart({ backoffTime: 1, dynamicPriority: true, overtakingTime: 2 }));

  // These need no room, so they run beside each other and the rest.
  describe.concurrent("side by side", () => {
    async function lifetimes(name: string, requeuing: object) {
      await pack.submit(
        name,
        oneJob(name, 2, 0, {
          schedulingSpec: { minAvailable: 2, requeuing: { timeInSeconds: 2, maxNumRequeuings: 2, ...requeuing } },
        }),
      );
      const seen = new Map<string, { from: number; to: number }>();
      const look = async () => {
        const uid = (await pack.kube.get(Job, name))?.metadata.uid;
        if (uid) seen.set(uid, { from: seen.get(uid)?.from ?? Date.now(), to: Date.now() });
        return pack.status(name);
      };
      await eventually(
        look,
        { state: "Deleted", queuejobstate: "Deleted", numberOfRequeueings: 2, canrun: false },
        40_000,
      );
      expect(await exists(Job, name)).toBe(false);
      expect(await conditionsOf(name)).toEqual(
        expect.arrayContaining([
          "PreemptCandidate MinPodsNotRunning",
          "Backoff PreemptionTriggered",
          "Deleted MinPodsNotRunning",
        ]),
      );
      return [...seen.values()].map(({ from, to }) => (to - from) / 1000);
    }
    const about = (seconds: number) =>
      expect.toSatisfy((found: number) => found > seconds - 0.9 && found < seconds + 1.9, `about ${seconds}`);

    test("13. the grace period doubles", async () => {
      expect(await lifetimes("doubling", {})).toEqual([2, 4, 8].map(about));
    });

    test("13. the grace period grows by steps, up to its cap", async () => {
      expect(await lifetimes("linear", { growthType: "linear", maxTimeInSeconds: 5 })).toEqual([2, 4, 5].map(about));
    });

    test("14. the time limit fails a wrapper for good", async () => {
      await pack.submit("limited", oneJob("limited", 1, 0, { schedulingSpec: { dispatchDuration: { limit: 3 } } }));
      await pack.reaches("limited", { state: "Failed", queuejobstate: "Failed", releasedAttempt: 1 });
      const failed = (await pack.kube.get(AppWrapper, "limited"))!;
      const { conditions, controllerfirstdispatchtimestamp: dispatched } = failed.status!;
      const ranFor = Date.parse(conditions!.at(-1)!.lastTransitionMicroTime!) - Date.parse(dispatched!);
      expect(ranFor).toSatisfy((ms: number) => ms >= 3000 && ms <= 5000);
      expect((await conditionsOf("limited")).slice(-2)).toEqual([
        "PreemptCandidate DispatchDeadlineExceeded",
        "Failed DispatchDeadlineExceeded",
      ]);
      expect(await exists(Job, "limited")).toBe(false);
      // Many backoffs and passes later.
      await sleep(10_000);
      expect(await pack.kube.get(AppWrapper, "limited")).toEqual(failed);
    });

    test("pods that cannot be scheduled, or an object that someone deletes, cause a requeue", async () => {
      await pack.start("stuck", oneJob("stuck", 1, 0, { schedulingSpec: { requeuing: { timeInSeconds: 1 } } }));
      await pack.addPodOf("stuck", "stuck-0", undefined, {}, "Pending");
      await pack.kube.patch(Pod, "stuck-0", {
        status: { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
      });
      await pack.reaches("stuck", {
        queuejobstate: "PreemptCandidate",
        pendingpodconditions: [{ podname: "stuck-0" }],
      });
      await pack.kube.delete(Pod, "stuck-0");
      await pack.reaches("stuck", { state: "Running", attempt: 2, numberOfRequeueings: 1, pending: 0 });
      await pack.cluster.kubectl(["delete", "job", "stuck"]);
      await pack.reaches("stuck", { state: "Running", attempt: 3, numberOfRequeueings: 2 });
      expect(await conditionsOf("stuck")).toEqual(
        expect.arrayContaining(["PreemptCandidate PodsFailedScheduling", "PreemptCandidate ItemDeleted"]),
      );
    });

    test("hold keeps a wrapper or a Job waiting, and drain takes its grant back", async () => {
      await pack.submit("held", oneJob("held", 1, 0), { annotations: { [HOLD]: "true" } });
      await pack.waits("held", /on hold/);
      await annotate(AppWrapper, "held", { [HOLD]: null });
      await pack.runs("held");
      await annotate(AppWrapper, "held", { [DRAIN]: "true" });
      await pack.waits("held", /on hold/);
      await annotate(AppWrapper, "held", { [DRAIN]: null });
      await pack.reaches("held", { state: "Running", attempt: 2 });

      const suspended = async () => (await pack.kube.get(Job, "plain"))?.spec?.suspend;
      await pack.kube.create(Job, "plain", {
        ...job("plain", 1, {}),
        metadata: { labels: { "batch.watchbill.dev/queue": "true" } },
      });
      await eventually(suspended, false);
      await annotate(Job, "plain", { [DRAIN]: "true" });
      await eventually(suspended, true);
      await annotate(Job, "plain", { [DRAIN]: null });
      await eventually(suspended, false);
      await pack.complete("plain");
      await eventually(async () => (await pack.ledger())?.includes("plain"), false);
    });

    test("8. a slope overtakes in time; and in time, a large wrapper is overtaken no more", async () => {
      for (const [afterMs, winner, loser] of [
        [0, "x", "y"],
        [5500, "y", "x"],
      ] as const) {
        await pack.start("holder", oneJob("holder", 2, 4));
        await pack.submit("x", oneJob("x", 2, 4, { priority: 10 }));
        await pack.submit("y", oneJob("y", 2, 4, { priorityslope: 2 }));
        await Promise.all([pack.waits("x", /cpu/), pack.waits("y", /cpu/), sleep(afterMs)]);
        await pack.remove("holder");
        await pack.runs(winner);
        await pack.remove(loser);
        await pack.remove(winner);
      }

      await pack.start("holder", oneJob("holder", 1, 4));
      await pack.submit("big", oneJob("big", 2, 4));
      await pack.waits("big", /cpu/);
      await sleep(2000);
      await pack.submit("small", oneJob("small", 1, 1));
      await pack.waits("small", /room is kept for default\/big/);
      await pack.remove("holder");
      await pack.runs("big");
    });
  });
});

describe("with quota and a head of line", () => {
  const settings = {
    quotaEnabled: true,
    headOfLineHoldingTime: 2,
    namespaceLimits: { team: { maxPriority: 5, leaves: { t: ["a"] } } },
  };
  const leaves = { namespace: "kube-system", name: "leaves" };
  const inLeaf = (t: string) => ({ labels: { t } });
  const node = (name: string, cpu: number, hardLimit = false) => ({ name, quotas: { hardLimit, requests: { cpu } } });
  const children = (a: number) => [node("a", a, true), node("b", 4), node("default", 0)];

  async function plantTree() {
    const metadata = { labels: { tree: "t" } };
    await pack.kube.create(
      McadQuotaSubtree,
      { ...leaves, name: "root" },
      { metadata, spec: { children: [node("root", 6)] } },
    );
    await pack.kube.create(QuotaSubtree, leaves, { metadata, spec: { parent: "root", children: children(2) } });
    await eventually(() => pack.status(leaves, QuotaSubtree), { children: { length: 3 } });
  }

  beforeAll(async () => {
    await pack.reset();
    await pack.restart(settings);
  });
  afterEach(() => pack.reset());

  test("9. the head holds the line for its time", async () => {
    await pack.start("holder", oneJob("holder", 1, 4));
    const { metadata } = await pack.submit("big", oneJob("big", 2, 4));
    await pack.reaches("big", { queuejobstate: "HeadOfLine" });
    await pack.submit("small", oneJob("small", 1, 1));
    await pack.reaches("small", { queuejobstate: "Queueing" });
    await pack.runs("small");
    await pack.reaches(metadata, { queuejobstate: "Backoff" });
    const [big, small] = [await pack.status("big"), await pack.status("small")];
    const held = Date.parse(small!.controllerfirstdispatchtimestamp!) - Date.parse(big!.controllerfirsttimestamp!);
    expect(held).toSatisfy((ms: number) => ms >= 2000 && ms <= 4000);
  });

  test("17. a hard quota holds, across a restart, until it is raised", async () => {
    await plantTree();
    await pack.start("first", oneJob("first", 1, 2), inLeaf("a"));
    await pack.submit("second", oneJob("second", 1, 2), inLeaf("a"));
    await pack.submit("lost", oneJob("lost", 1, 1), inLeaf("nope"));
    await Promise.all([pack.waits("second", /quota t\/a: 2 needed, 0 free/), pack.waits("lost", /no leaf nope/)]);
    expect(await conditionsOf("second")).toContain("Backoff quota limit exceeded");
    await pack.start("bare", oneJob("bare", 1, 1));
    expect((await pack.kube.get(AppWrapper, "bare"))?.metadata.labels).toEqual({ t: "default" });
    const used = (name: string, cpu: string) => ({ name, path: `/root/${name}`, allocated: { requests: { cpu } } });
    await pack.reaches(
      leaves,
      {
        totalAllocation: { allocated: { requests: { cpu: "3" } } },
        children: [used("a", "2"), used("b", "0"), used("default", "1")],
      },
      QuotaSubtree,
    );
    await expect(pack.kube.patch(AppWrapper, "first", { metadata: inLeaf("b") })).rejects.toThrow(
      "the label t cannot change",
    );
    await expect(
      pack.submit({ namespace: "team", name: "w" }, wrapping([], { priority: 6 }), inLeaf("b")),
    ).rejects.toThrow(/at most 5.*must be one of a/);

    await pack.reaches("second", { waitingFor: "quota/t/a/cpu" });
    const before = await pack.kube.list(AppWrapper);
    await pack.restart({ quotaEnabled: true });
    await sleep(700);
    expect(await pack.kube.list(AppWrapper)).toEqual(before);
    await pack.kube.patch(QuotaSubtree, leaves, { spec: { children: children(4) } });
    await pack.runs("second");
    await pack.kube.patch(QuotaSubtree, leaves, { spec: { children: children(2) } });
  });

  test("18. a borrower keeps what it has, unless there is preemption", async () => {
    await pack.start("borrower", oneJob("borrower", 2, 3, { priority: 100 }), inLeaf("b"));
    await pack.submit("owner", oneJob("owner", 1, 1), inLeaf("a"));
    await pack.waits("owner", /quota t\/root: 1 needed, 0 free/);
    await pack.restart({ quotaEnabled: true, preemption: true });
    await pack.runs("owner");
    await pack.waits("borrower", /evicted for default\/owner/);

    await annotate(QuotaSubtree, leaves, { [DRAIN]: "a" });
    await pack.waits("owner", /quota t\/a is on hold/);
    await pack.kube.delete(QuotaSubtree, leaves);
    await pack.kube.delete(McadQuotaSubtree, { ...leaves, name: "root" });
  });

  test("16. preemption evicts the least, waits for its pods, and keeps the room", async () => {
    await pack.start("lo", oneJob("lo", 1, 4, { priority: 1 }));
    await pack.start("mid", oneJob("mid", 1, 4, { priority: 5 }));
    await pack.addPodOf("lo", "lo-0", "n1", { finalizers: ["example.com/slow"] });
    await pack.addPodOf("mid", "mid-0", "n2");
    await pack.submit("vain", oneJob("vain", 3, 4, { priority: 9 }));
    await pack.waits("vain", /can never fit/);
    await pack.runs("lo");

    await pack.submit("hi", oneJob("hi", 1, 4, { priority: 9 }));
    await pack.reaches("lo", { state: "Pending", queuejobstate: "Preempted", canrun: false });
    await eventually(() => exists(Job, "lo"), false);
    await pack.kube.delete(Pod, "lo-0");
    await pack.submit("small", oneJob("small", 1, 1));
    await Promise.all([pack.waits("hi", /waiting for 1 of/), pack.waits("small", /cpu/)]);

    await pack.kube.patch(Pod, "lo-0", { metadata: { finalizers: null } });
    await pack.runs("hi");
    await pack.waits("small", /cpu/);
    expect(await pack.status("lo")).toMatchObject({ queuejobstate: "Backoff", running: 0 });
    expect((await pack.status("lo"))?.numberOfRequeueings ?? 0).toBe(0);
    expect(await pack.status("mid")).toMatchObject({ state: "Running", attempt: 1 });
  });
});
