import { expect, test } from "vitest";
import { AppWrapper, QueueJob } from "../../../functions/batch/public.ts";
import { ConfigMap, Job, Namespace, Node, Pod, Role, RoleBinding, Secret } from "../../../shared/index.ts";
import { configMap, job, oneJob, podSpec, wrapping } from "../fixtures.ts";
import { eventually } from "../pack.ts";
import { conditionsOf, exists, pack, Task, users } from "./scene.ts";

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
    unknown: [{ apiVersion: "no.example.com/v1", kind: "Such", metadata: { name: "s" } }, /\(Such s\).*does not serve/],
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
