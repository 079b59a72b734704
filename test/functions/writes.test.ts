import { expect, test } from "vitest";
import {
  annotationOwnership,
  ConfigMap,
  defineKind,
  generationChanged,
  isApiError,
  Node,
  reconciler,
} from "../../shared/index.ts";
import { anyKind, puppet, useWorld, versionOf } from "./world.ts";

const Event = defineKind<{ reason: string; involvedObject: { name: string } }>({ apiVersion: "v1", kind: "Event" });
const [Subject, Guarded, Pruning, Chosen] = ["Subject", "Guarded", "Pruning", "Chosen"].map((name) => anyKind(name));
const { reconcile, act } = puppet(Subject);
const finalized: string[] = [];
let mayFinish = false;

const functions = {
  subject: reconciler({ for: Subject, writes: [ConfigMap, Node], reconcile }),
  guarded: reconciler({
    for: Guarded,
    when: ({ type }) => type === "created",
    reconcile: (object, ctx) => ctx.setStatus({ finalizers: object.metadata.finalizers }).then(() => {}),
    finalize({ metadata }) {
      finalized.push(metadata.name);
      return mayFinish ? undefined : { requeueAfter: 50 };
    },
  }),
  pruning: reconciler({
    for: Pruning,
    owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ spec }, ctx) {
      for (const name of spec.children) await ctx.apply(ConfigMap, { metadata: { name } });
      if (spec.fail) throw new Error("halfway");
    },
  }),
  chosen: reconciler({
    for: Chosen,
    selector: "tier=gold",
    when: generationChanged,
    reconcile: (_, ctx) => ctx.setStatus({ seen: true }).then(() => {}),
  }),
};
const world = useWorld({ functions }, { namespaced: [Subject, Guarded, Pruning, Chosen] });

test("setStatus merges, removes with null, and sends nothing if nothing would change", async () => {
  const [first, second, third] = await act(world.kube, "status", async (ctx) => [
    await ctx.setStatus({ a: 1, b: 2 }),
    await ctx.setStatus({ a: 1, never: null, unset: undefined }),
    await ctx.setStatus({ b: null }),
  ]);
  expect(versionOf(second)).toBe(versionOf(first));
  expect(third.status).toEqual({ a: 1 });
  const [run] = await world.settlesAt("subject", "status", 1);
  expect(run.writes.map(({ verb }) => verb)).toEqual(["status", "status"]);
});

test("conditions that are plain strings are replaced like any other list", async () => {
  const { status } = await act(world.kube, "strings", async (ctx) => {
    await ctx.setStatus({ conditions: ["waiting", "retrying"] });
    return ctx.setStatus({ conditions: ["ready"] });
  });
  expect(status).toEqual({ conditions: ["ready"] });
});

test("setStatus writes what the function has changed on its own copy", async () => {
  await act(world.kube, "copy", (ctx) => ctx.setStatus({ count: 1 }));
  await act(world.kube, "copy", (ctx, object) => ctx.setStatus(Object.assign(object.status, { count: 2 })));
  expect((await world.kube.get(Subject, "copy"))?.status).toEqual({ count: 2 });
});

test("conditions merge by type, and their time moves only with their status", async () => {
  const lastTransitionTime = "2020-01-01T00:00:00Z";
  await world.kube.create(Subject, "conditions");
  const conditions = ["Ready", "Synced", "Theirs"].map((type) => ({
    type,
    status: "True",
    reason: "Old",
    lastTransitionTime,
  }));
  await world.kube.patch(Subject, "conditions", { status: { conditions } });
  const { status, metadata } = await act(world.kube, "conditions", (ctx) =>
    ctx.setStatus({
      conditions: [
        { type: "Synced", status: "False", reason: "New" },
        { type: "Ready", status: "True", reason: "New" },
      ],
    }),
  );
  expect(status.conditions).toMatchObject([
    { type: "Ready", reason: "New", lastTransitionTime, observedGeneration: metadata.generation },
    { type: "Synced", status: "False", lastTransitionTime: expect.not.stringContaining("2020") },
    conditions[2],
  ]);
});

test("a condition's generation counts the run's own change to the spec, and not someone else's", async () => {
  const conditions = [{ type: "Ready", status: "True", reason: "Done" }];
  const spec = { more: true };
  const own = await act(world.kube, "ours", (ctx, self) =>
    ctx.patch(Subject, self, { spec }).then(() => ctx.setStatus({ conditions })),
  );
  const other = await act(world.kube, "theirs", (ctx) =>
    world.kube.patch(Subject, "theirs", { spec }).then(() => ctx.setStatus({ conditions })),
  );
  expect([own, other].map(({ status }) => status.conditions[0].observedGeneration)).toEqual([2, 1]);
});

test("setStatus survives a change to the rest of the object, but not to the status or the object's identity", async () => {
  const { kube } = world;
  const despite = (name: string, interfere: () => Promise<unknown>) =>
    act(kube, name, (ctx) => interfere().then(() => ctx.setStatus({ ours: true })));
  const labelled = await despite("label", () => kube.patch(Subject, "label", { metadata: { labels: { a: "b" } } }));
  expect(labelled.status).toEqual({ ours: true });
  await expect(despite("race", () => kube.patch(Subject, "race", { status: { theirs: true } }))).rejects.toThrow(
    /newer status/,
  );
  const recreate = () => kube.delete(Subject, "twin").then(() => kube.create(Subject, "twin"));
  await expect(despite("twin", recreate)).rejects.toThrow(/has been deleted/);
  expect((await kube.get(Subject, "twin"))?.status).toBeUndefined();
});

test("patchStatus refuses to count on from a status that has changed since it was read", async () => {
  await world.kube.create(Subject, "counter");
  const stale = await world.kube.patch(Subject, "counter", { status: { used: 1 } });
  await world.kube.patch(Subject, "counter", { status: { used: 10 } });
  await expect(act(world.kube, "adder", (ctx) => ctx.patchStatus(Subject, stale, { used: 2 }))).rejects.toThrow(
    /newer status/,
  );
});

test("a repeated condition is not written again to a kind that stores less of it", async () => {
  const node = await world.kube.create(Node, "node");
  await act(world.kube, "prober", async (ctx) => {
    const conditions = [{ type: "Probed", status: "True", reason: "Fine" }];
    await ctx.patchStatus(Node, await ctx.patchStatus(Node, node, { conditions }), { conditions });
  });
  expect((await world.settlesAt("subject", "prober", 1))[0].writes).toHaveLength(1);
});

test("patch and delete refuse an object that has changed since it was read", async () => {
  const stale = await world.kube.create(ConfigMap, "moved");
  const current = await world.kube.patch(ConfigMap, "moved", { data: { a: "1" } });
  const isConflict = (error: unknown) => isApiError(error, 409);
  await expect(act(world.kube, "stale", (ctx) => ctx.patch(ConfigMap, stale, { data: { a: "2" } }))).rejects.toSatisfy(
    isConflict,
  );
  await expect(act(world.kube, "stale", (ctx) => ctx.delete(ConfigMap, stale))).rejects.toSatisfy(isConflict);
  expect(await world.kube.get(ConfigMap, "moved")).toEqual(current);
});

test("delete says whether the object is gone, and a run's own earlier write is no conflict", async () => {
  const plain = await world.kube.create(ConfigMap, "plain");
  const held = await world.kube.create(ConfigMap, "held", { metadata: { finalizers: ["example.com/hold"] } });
  const outcomes = await act(world.kube, "deleter", async (ctx) => {
    await ctx.patch(ConfigMap, plain, { data: { a: "1" } });
    const gone = [
      await ctx.delete(ConfigMap, plain),
      await ctx.delete(ConfigMap, plain),
      await ctx.delete(ConfigMap, held),
    ];
    return [...gone, await ctx.get(ConfigMap, "plain")];
  });
  expect(outcomes).toEqual([true, true, false, undefined]);
});

test("a context that outlives its run cannot write", async () => {
  const ctx = await act(world.kube, "late", async (context) => context);
  await expect.poll(() => ctx.signal.aborted).toBe(true);
  await expect(ctx.setStatus({ late: true })).rejects.toThrow(/run is over/);
  expect((await world.kube.get(Subject, "late"))?.status).toBeUndefined();
});

test("ownership scenario 7: of two writers who add an owner one gets 409, and after its retry both are stored", async () => {
  const ownership = annotationOwnership();
  const read = await world.kube.create(ConfigMap, "cfg");
  const addSelf = (name: string, dependent: typeof read) =>
    act(world.kube, name, (ctx, self) => {
      const edited = structuredClone(dependent);
      ownership.setOwnerReference(self, edited);
      return ctx.patch(ConfigMap, dependent, ownership.ownerPatch(edited));
    });
  await addSelf("owner-a", read);
  await expect(addSelf("owner-b", read)).rejects.toSatisfy((error) => isApiError(error, 409));
  const stored = await addSelf("owner-b", (await world.kube.get(ConfigMap, "cfg"))!);
  expect(ownership.getOwners(stored).map(({ name }) => name)).toEqual(["owner-a", "owner-b"]);
});

test("an Event is recorded once however often it is repeated", async () => {
  await act(world.kube, "a.noisy.one", async (ctx) => {
    for (const reason of ["Same", "Same", "Other"]) await ctx.event("Normal", reason, "it happened");
  });
  const events = (await world.kube.list(Event)).filter(({ involvedObject }) => involvedObject.name === "a.noisy.one");
  expect(events.map(({ reason }) => reason).sort()).toEqual(["Other", "Same"]);
});

test("the finalizer is there before reconcile runs, and goes only when finalize is done, whatever the predicate", async () => {
  await world.kube.create(Guarded, "guarded", { metadata: { finalizers: ["example.com/theirs"] } });
  const get = () => world.kube.get(Guarded, "guarded");
  await expect
    .poll(async () => (await get())?.status?.finalizers)
    .toEqual(["example.com/theirs", "test.watchbill.dev/guarded"]);
  await world.kube.delete(Guarded, "guarded");
  await expect.poll(() => finalized.length).toBeGreaterThan(2);
  expect((await get())?.metadata.finalizers).toHaveLength(2);
  mayFinish = true;
  await expect.poll(async () => (await get())?.metadata.finalizers).toEqual(["example.com/theirs"]);
});

test("prune deletes children that are no longer applied, but not after a failure, nor ones that it did not make", async () => {
  const names = async () =>
    (await world.kube.list(ConfigMap)).map(({ metadata }) => metadata.name).filter((name) => name.startsWith("p-"));
  const { metadata } = await world.kube.create(Pruning, "pruning", { spec: { children: ["p-1", "p-2", "p-3"] } });
  const ownerReferences = [
    { ...Pruning, name: "pruning", uid: metadata.uid, controller: true, secret: undefined, projection: undefined },
  ];
  await world.kube.create(ConfigMap, "p-foreign", { metadata: { ownerReferences } });
  await expect.poll(names).toEqual(["p-1", "p-2", "p-3", "p-foreign"]);

  await world.kube.patch(Pruning, "pruning", { spec: { children: [], fail: true } });
  await expect.poll(async () => (await world.runs("pruning", "pruning")).at(-1)?.error).toBe("halfway");
  expect(await names()).toHaveLength(4);
  await world.kube.patch(Pruning, "pruning", { spec: { children: ["p-2"], fail: false } });
  await expect.poll(names).toEqual(["p-2", "p-foreign"]);
});

test("a selector limits which objects are reconciled, and entering it wakes a key whatever the predicate", async () => {
  await world.kube.create(Chosen, "silver");
  await world.kube.create(Chosen, "gold", { metadata: { labels: { tier: "gold" } } });
  await world.settlesAt("chosen", "gold", 1);
  expect(await world.runs("chosen", "silver")).toEqual([]);
  await world.kube.patch(Chosen, "silver", { metadata: { labels: { tier: "gold" } } });
  await expect.poll(async () => (await world.kube.get(Chosen, "silver"))?.status).toEqual({ seen: true });
});
