import { describe, expect, test, vi } from "vitest";
import {
  annotationOwnership,
  ConfigMap,
  defineKind,
  labelsChanged,
  Namespace,
  reconciler,
  Secret,
  watch,
  type Condition,
  type ObjectOf,
  type ObjectReconciler,
} from "../../shared/index.ts";
import { checkConvergence, fixture, simulate } from "../testing/index.ts";

const App = defineKind<{
  status?: { ready?: number; kept?: number; last?: { at?: string; note?: string }; conditions?: Condition[] };
}>({ apiVersion: "example.com/v1", kind: "App" });
type Declaration = ObjectReconciler<ObjectOf<typeof App>>;

const app = (name: string, on = "yes", namespace = "default") =>
  fixture(App, { metadata: { name, namespace, labels: { on } } });
const objects = [app("a"), app("b"), fixture(Namespace, { metadata: { name: "far" } })];
const publisher = (more: Partial<Declaration> = {}) =>
  reconciler({
    for: App,
    selector: "on=yes",
    owns: [
      { kind: ConfigMap, by: annotationOwnership(), prune: true },
      { kind: Secret, prune: true },
    ],
    async reconcile({ metadata: { name } }, ctx) {
      await ctx.apply(ConfigMap, { metadata: { namespace: "far", name } });
      await ctx.apply(Secret, { metadata: { name } });
    },
    ...more,
  });
const deselect = { metadata: { labels: { on: "no" } } };

describe("pruned children that Kubernetes does not collect", () => {
  test("go with their owner, whichever write a crash interrupts", async () => {
    await checkConvergence(publisher(), {
      objects,
      async scenario(simulation) {
        await simulation.settle();
        await simulation.delete(App, "a");
        await simulation.settle();
        expect(await simulation.list(ConfigMap)).toMatchObject([{ metadata: { name: "b" } }]);
        expect(await simulation.get(App, "a")).toBeUndefined();
      },
    });
  });

  test("go with the finalizer when their owner leaves the selector, and native children stay", async () => {
    const simulation = await simulate(publisher(), { objects });
    await simulation.settle();
    await simulation.patch(App, "a", deselect);
    await simulation.settle();
    expect(await simulation.list(ConfigMap)).toMatchObject([{ metadata: { name: "b" } }]);
    expect((await simulation.get(App, "a"))?.metadata.finalizers ?? []).toEqual([]);
    expect(await simulation.get(Secret, "a")).toBeDefined();
  });

  test("stay until finalize is done, which only a deletion calls", async () => {
    const finalize = vi.fn<NonNullable<Declaration["finalize"]>>().mockReturnValueOnce({ requeueAfter: 5000 });
    const simulation = await simulate(publisher({ finalize }), { objects });
    await simulation.settle();
    await simulation.patch(App, "a", deselect);
    await simulation.settle();
    expect(finalize).not.toHaveBeenCalled();
    expect((await simulation.get(App, "a"))?.metadata.finalizers).toHaveLength(1);

    await simulation.delete(App, "b");
    await simulation.settle();
    expect(await simulation.get(ConfigMap, "far/b")).toBeDefined();
    await simulation.advance(5000);
    expect(await simulation.list(ConfigMap)).toEqual([]);
  });
});

test("children without prune outlive their owner, which gets no finalizer", async () => {
  const owns = [{ kind: ConfigMap, by: annotationOwnership() }, Secret];
  const simulation = await simulate(publisher({ owns }), { objects });
  await simulation.settle();
  await simulation.delete(App, "a");
  expect(await simulation.get(App, "a")).toBeUndefined();
  await simulation.settle();
  expect(await simulation.get(ConfigMap, "far/a")).toBeDefined();
});

describe("a watch with all", () => {
  const watches = [watch(Namespace, { all: true, when: labelsChanged })];

  test("wakes each selected object, for the changes that pass", async () => {
    const simulation = await simulate(publisher({ watches }), {
      objects: [...objects, app("unselected", "no"), app("c", "yes", "other")],
    });
    await simulation.settle();
    await simulation.patch(Namespace, "far", { metadata: { annotations: { note: "new" } } });
    expect(simulation.woken).toEqual([]);
    await simulation.patch(Namespace, "far", { metadata: { labels: { team: "web" } } });
    expect(simulation.woken.map(({ key }) => key).sort()).toEqual(["default/a", "default/b", "other/c"]);
  });

  test("needs a kind to wake, and excludes a mapper", () => {
    expect(() => reconciler({ watches, reconcile() {} })).toThrow('has "all", which needs "for"');
    expect(() => publisher({ watches: [watch(Namespace, { all: true, map: () => [] })] })).toThrow("needs one of");
  });
});

test("setStatus removes what is undefined, but neither what is left out nor conditions", async () => {
  const status = { ready: undefined, last: { at: "now", note: undefined }, conditions: undefined };
  const reconcile: Declaration["reconcile"] = async (_, ctx) => void (await ctx.setStatus(status));
  const simulation = await simulate(publisher({ reconcile }), { objects });
  const conditions: Condition[] = [{ type: "Other", status: "True", reason: "Set" }];
  await simulation.patch(App, "a", { status: { ready: 2, kept: 1, last: { note: "old" }, conditions } });
  await simulation.settle();
  expect((await simulation.get(App, "a"))?.status).toEqual({ kept: 1, last: { at: "now" }, conditions });
  expect((await simulation.run("a")).writes).toEqual([]);
});

test('ctx.get refuses "namespace/name", which would never be found', async () => {
  const reconcile: Declaration["reconcile"] = async (_, ctx) => void (await ctx.get(ConfigMap, "far/a"));
  const simulation = await simulate(publisher({ reconcile }), { objects });
  await expect(simulation.settle()).rejects.toThrow("for another namespace, give { namespace, name }");
});
