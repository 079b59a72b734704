import { beforeAll, expect, test } from "vitest";
import {
  annotationOwnership,
  byNamespace,
  ConfigMap,
  defineIndex,
  generationChanged,
  labelsChanged,
  Namespace,
  or,
  reconciler,
  watch,
  type Key,
} from "../../shared/index.ts";
import { inChunks } from "../../infra/loops/waiting.ts";
import { startRuntime } from "../support/runtime.ts";
import { readRuns } from "../support/streams.ts";
import { anyKind, puppet, useWorld } from "./world.ts";

const [Native, App, Filtered, Member, Referrer, Seeker, Item, Faulty] = [
  "Native",
  "App",
  "Filtered",
  "Member",
  "Referrer",
  "Seeker",
  "Item",
  "Faulty",
].map((name) => anyKind(name));
const Global = anyKind("Global");
const ownership = annotationOwnership();
const byColour = defineIndex(Item, "colour", ({ spec }) => [spec.colour]);
const seeker = puppet(Seeker);
const pools = new Map<string, string[]>();
const idle = () => {};

const functions = {
  native: reconciler({ for: Native, owns: [ConfigMap], reconcile: idle }),
  global: reconciler({ for: Global, owns: [ConfigMap], reconcile: idle }),
  app: reconciler({
    for: App,
    owns: [{ kind: ConfigMap, by: ownership }],
    async reconcile({ spec }, ctx) {
      if (spec) await ctx.apply(ConfigMap, { metadata: { namespace: "shared", name: spec.child }, data: { a: "1" } });
    },
  }),
  filtered: reconciler({ for: Filtered, when: or(generationChanged, labelsChanged), reconcile: idle }),
  pool: reconciler({
    watches: [watch(Member, { map: ({ spec }) => [{ name: spec.pool }] })],
    async reconcile({ name }, ctx) {
      const members = (await ctx.list(Member)).filter(({ spec }) => spec.pool === name);
      pools.set(name, members.map(({ metadata }) => metadata.name).sort());
    },
  }),
  referrer: reconciler({
    for: Referrer,
    watches: [
      watch(ConfigMap, { references: ({ spec }) => (spec.config ? [{ name: spec.config }] : []) }),
      watch(Global, { references: ({ spec }) => (spec.global ? [{ name: spec.global }] : []) }),
    ],
    reconcile: idle,
  }),
  seeker: reconciler({
    for: Seeker,
    writes: [Item],
    indexes: [byColour, byNamespace(Item)],
    reconcile: seeker.reconcile,
  }),
  faulty: reconciler({
    watches: [
      watch(Faulty, {
        when: ({ object }) => object.spec.when.ok,
        map: ({ spec }) => spec.keys as Key[],
      }),
    ],
    reconcile: idle,
  }),
};
const world = useWorld(
  { functions },
  { namespaced: [Native, App, Filtered, Member, Referrer, Seeker, Item, Faulty], cluster: [Global] },
);
const controller = ({
  apiVersion,
  kind,
  metadata: { name, uid },
}: {
  apiVersion: string;
  kind: string;
  metadata: { name: string; uid: string };
}) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});

beforeAll(async () => {
  for (const name of ["shared", "team-a", "team-b"]) await world.kube.create(Namespace, name);
});

test("Q10: a child that changes hands wakes its old and its new owner, and its deletion the last", async () => {
  const [first, second] = [await world.kube.create(Native, "first"), await world.kube.create(Native, "second")];
  await world.settlesAt("native", "first", 1);
  await world.kube.create(ConfigMap, "child", { metadata: controller(first) });
  await world.settlesAt("native", "first", 2);
  await world.kube.patch(ConfigMap, "child", { metadata: controller(second) });
  await Promise.all([world.settlesAt("native", "first", 3), world.settlesAt("native", "second", 2)]);
  await world.kube.delete(ConfigMap, "child");
  await Promise.all([world.settlesAt("native", "first", 3), world.settlesAt("native", "second", 3)]);
});

test("a cluster-scoped owner's key has no namespace", async () => {
  const owner = await world.kube.create(Global, "t1");
  await world.settlesAt("global", "t1", 1);
  await world.kube.create(ConfigMap, "of-global", { metadata: controller(owner) });
  expect((await world.settlesAt("global", "t1", 2))[1].key).toEqual({ name: "t1" });
});

test("an annotation owner is woken across namespaces, and keeps the child's other owners", async () => {
  const child = { namespace: "shared", name: "cfg" };
  const namesake = await world.kube.create(App, { namespace: "team-b", name: "shop" });
  await world.kube.create(App, { namespace: "team-a", name: "shop" }, { spec: { child: "cfg" } });
  await expect.poll(() => world.kube.get(ConfigMap, child)).toBeDefined();
  const edited = (await world.kube.get(ConfigMap, child))!;
  ownership.setOwnerReference(namesake, edited);
  await world.kube.patch(ConfigMap, child, { ...ownership.ownerPatch(edited), data: { a: "drift" } });
  await expect.poll(async () => (await world.kube.get(ConfigMap, child))?.data).toEqual({ a: "1" });
  const repaired = (await world.kube.get(ConfigMap, child))!;
  expect(ownership.getOwners(repaired).map(({ namespace }) => namespace)).toEqual(["team-a", "team-b"]);
  expect(repaired.metadata.ownerReferences).toBeUndefined();
});

test("a malformed owner annotation is reported, and the next event is served", async () => {
  await world.kube.create(ConfigMap, "oops", { metadata: { annotations: { [ownership.annotationKey!]: "{oops" } } });
  await world.kube.delete(ConfigMap, { namespace: "shared", name: "cfg" });
  await expect.poll(() => world.kube.get(ConfigMap, { namespace: "shared", name: "cfg" })).toBeDefined();
  expect(world.runtime.lines.join()).toMatch(/"function":"app".*a predicate, mapper or index failed/);
});

test("Q9: predicates drop changes before the queue, and not from the cache", async () => {
  await world.kube.create(Filtered, "f");
  await world.settlesAt("filtered", "f", 1);
  await world.kube.patch(Filtered, "f", { status: { a: 1 } });
  await world.kube.patch(Filtered, "f", { metadata: { annotations: { a: "1" } } });
  await world.settlesAt("filtered", "f", 1);
  const { metadata } = await world.kube.patch(Filtered, "f", { metadata: { labels: { a: "1" } } });
  const runs = await world.settlesAt("filtered", "f", 2);
  expect(runs[1].reads).toMatchObject([{ resourceVersion: metadata.resourceVersion }]);
});

test("keys that are no objects run on a list at least as new as the change, for the old and the new key", async () => {
  await inChunks([...Array(40).keys()], (index) =>
    world.kube.create(Member, `m-${index}`, { spec: { pool: "a b.*" } }),
  );
  await expect.poll(() => pools.get("a b.*")).toHaveLength(40);
  await world.kube.patch(Member, "m-0", { spec: { pool: "other" } });
  await world.kube.delete(Member, "m-1");
  await expect.poll(() => [pools.get("a b.*")?.length, pools.get("other")]).toEqual([38, ["m-0"]]);
});

test("a referenced object wakes exactly those that point at it now", async () => {
  await world.kube.create(Referrer, "r1", { spec: { config: "settings" } });
  await world.kube.create(Referrer, "r2", { spec: { global: "everywhere" } });
  await world.kube.create(Referrer, { namespace: "team-a", name: "r3" }, { spec: { config: "settings" } });
  const counts = (...expected: number[]) =>
    Promise.all(expected.map((count, at) => world.settlesAt("referrer", `r${at + 1}`, count)));
  await counts(1, 1, 1);
  await world.kube.create(ConfigMap, "settings");
  await world.kube.create(Global, "everywhere");
  await counts(2, 2, 1);
  await world.kube.patch(Referrer, "r1", { spec: { config: "another" } });
  await counts(3, 2, 1);
  await world.kube.delete(ConfigMap, "settings");
  await counts(3, 2, 1);
});

test("a lookup reads only what it finds, however many objects share other values", async () => {
  const create = (name: string, colour: string) => world.kube.create(Item, name, { spec: { colour } });
  await inChunks([...Array(300).keys()], (index) => create(`grey-${index}`, "grey"), 32);
  await Promise.all([create("red-1", "red"), create("red-2", "red")]);
  const find = (name: string, colour: string) =>
    seeker.act(world.kube, name, async (ctx) =>
      (await ctx.lookup(byColour, colour)).map(({ metadata }) => metadata.name).sort(),
    );
  await expect.poll(() => find("many", "grey")).toHaveLength(300);
  await expect.poll(() => find("many", "red")).toEqual(["red-1", "red-2"]);

  await find("few", "red");
  const [run] = await world.settlesAt("seeker", "few", 1);
  expect(run.reads).toHaveLength(4);
  expect(run.apiCalls).toBe(0);

  await world.kube.patch(Item, "grey-7", { spec: { colour: "red" } });
  await world.kube.delete(Item, "red-1");
  await expect.poll(() => find("many", "red")).toEqual(["grey-7", "red-2"]);
  expect(await find("many", "grey")).toHaveLength(299);
});

test("lookups, lists and informers show a run's own writes at once", async () => {
  const seen = await seeker.act(world.kube, "own", async (ctx) => {
    await ctx.list(Item);
    const metadata = { name: "blue-1", labels: { own: "yes" } };
    const item = await ctx.apply(Item, { metadata, spec: { colour: "blue" } });
    const count = async () => [
      (await ctx.lookup(byColour, "blue")).length,
      (await ctx.list(Item, { namespace: "default", selector: "own=yes" })).length,
      (await ctx.informer(Item)).lister.list({ selector: "own=yes" }).length,
    ];
    const created = await count();
    await ctx.delete(Item, item);
    return [created, await count()];
  });
  expect(seen).toEqual([
    [1, 1, 1],
    [0, 0, 0],
  ]);
});

test("a predicate that throws lets the change pass, and a mapper's nonsense is reported and skipped", async () => {
  for (const [index, keys] of [null, "text", [{}], [{ name: "a/b" }]].entries()) {
    await world.kube.create(Faulty, `bad-${index}`, { spec: { when: { ok: true }, keys } });
  }
  await world.kube.create(Faulty, "throws", { spec: { keys: [{ name: "passed" }] } });
  await world.settlesAt("faulty", "passed", 1);
  const { values } = await world.runtime.telemetry.metrics.enqueueErrors.get();
  expect(values.find(({ labels }) => labels.function === "faulty")?.value).toBe(5);
});

test("when an optional kind arrives, every key on every replica runs again and finds it", async () => {
  const Late = anyKind("Late");
  const served = new Map<string, boolean>();
  const hopeful = reconciler({
    for: Member,
    reads: [{ kind: Late, optional: true }],
    async reconcile({ metadata }, ctx) {
      served.set(
        metadata.name,
        await ctx.get(Late, "x").then(
          () => true,
          () => false,
        ),
      );
    },
  });
  const start = () => startRuntime(world.cluster, { name: "hopeful", functions: { hopeful }, roles: ["dispatcher"] });
  const replicas = await Promise.all([start(), start(), start()]);
  const count = (await world.kube.list(Member)).length;
  await expect.poll(() => [...served.values()]).toEqual(Array(count).fill(false));
  await world.kube.define(Late);
  await expect.poll(() => [...served.values()]).toEqual(Array(count).fill(true));
  await Promise.all(replicas.map((replica) => replica.stop()));
});

test("a service with namespaces sees and touches nothing outside them, and indexes what was there before it", async () => {
  for (const namespace of ["team-a", "team-b"])
    await world.kube.create(Item, { namespace, name: "green" }, { spec: { colour: "green" } });
  const seen: unknown[] = [];
  const scoped = reconciler({
    for: Item,
    indexes: [byColour],
    async reconcile(_, ctx) {
      const outside = await ctx.get(Item, { namespace: "team-b", name: "green" }).catch((error) => error.message);
      seen.push(ctx.key, (await ctx.list(Item)).length, (await ctx.lookup(byColour, "green")).length, outside);
    },
  });
  const runtime = await startRuntime(world.cluster, {
    name: "scoped",
    namespaces: ["team-a"],
    functions: { scoped },
    roles: ["dispatcher"],
  });
  await expect
    .poll(() => seen)
    .toEqual([{ namespace: "team-a", name: "green" }, 1, 1, expect.stringContaining('"namespaces"')]);
  await world.kube.patch(Item, { namespace: "team-b", name: "green" }, { spec: { changed: true } });
  await world.kube.patch(Item, { namespace: "team-a", name: "green" }, { spec: { changed: true } });
  await expect.poll(() => seen).toHaveLength(8);
  await runtime.stop();
  expect((await readRuns(world.cluster.natsUrl, "scoped")).map(({ key }) => key.namespace)).toEqual([
    "team-a",
    "team-a",
  ]);
});
