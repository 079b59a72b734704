import { expect, test } from "vitest";
import { ConfigMap, reconciler, watch } from "../../shared/index.ts";
import { startRuntime } from "../support/runtime.ts";
import { anyKind, puppet, useWorld } from "./world.ts";

const Quiet = anyKind("Quiet");
const { reconcile, act } = puppet(Quiet);
const service = {
  functions: {
    quiet: reconciler({ for: Quiet, owns: [ConfigMap], reconcile }),
    listener: reconciler({
      watches: [watch(Quiet, { map: ({ metadata }) => [{ name: metadata.name }] })],
      reconcile() {},
    }),
  },
};
const world = useWorld(service, { namespaced: [Quiet] });

test("a key's own create, apply, patch, status and delete do not wake it", async () => {
  await act(world.kube, "own", async (ctx, self) => {
    await ctx.apply(ConfigMap, { metadata: { name: "own" }, data: { a: "1" } });
    const child = await ctx.apply(ConfigMap, { metadata: { name: "own" }, data: { a: "2" } });
    await ctx.patch(Quiet, self, { metadata: { labels: { a: "b" } } });
    await ctx.setStatus({ done: true });
    await ctx.delete(ConfigMap, child);
  });
  const [run] = await world.settlesAt("quiet", "own", 1);
  expect(run.writes).toHaveLength(6);
});

test("they do wake another function", async () => {
  await world.kube.create(Quiet, "heard");
  await world.settlesAt("listener", "heard", 1);
  const { metadata } = await act(world.kube, "heard", (ctx) => ctx.setStatus({ done: true }));
  const causes = async () => JSON.stringify((await world.runs("listener", "heard")).map((run) => run.causes));
  await expect.poll(causes).toContain(`:${metadata.resourceVersion}"`);
});

test("someone else's change just before our write still wakes the key", async () => {
  await act(world.kube, "between", async (ctx) => {
    await world.kube.patch(Quiet, "between", { metadata: { labels: { theirs: "1" } } });
    await ctx.setStatus({ done: true });
  });
  await world.settlesAt("quiet", "between", 2);
});

test("a write that changes nothing does not claim someone else's change as its echo", async () => {
  await act(world.kube, "same", (ctx) => ctx.apply(ConfigMap, { metadata: { name: "same" }, data: { a: "1" } }));
  await act(world.kube, "same", async (ctx) => {
    const child = (await ctx.get(ConfigMap, "same"))!;
    await world.kube.patch(ConfigMap, "same", { data: { a: "2", theirs: "1" } });
    await ctx.patch(ConfigMap, child, { data: { a: "2" } }).catch(() => {});
    await ctx.apply(ConfigMap, { metadata: { name: "same" }, data: { a: "2" } });
  });
  await world.settlesAt("quiet", "same", 3);
});

test("a deletion that we only began wakes the key when it completes", async () => {
  await act(world.kube, "slow", async (ctx) => {
    const child = await ctx.apply(ConfigMap, { metadata: { name: "slow", finalizers: ["example.com/hold"] } });
    await ctx.delete(ConfigMap, child);
  });
  await world.settlesAt("quiet", "slow", 2);
  await world.kube.patch(ConfigMap, "slow", { metadata: { finalizers: null } });
  await world.settlesAt("quiet", "slow", 3);
});

test("own writes do not wake a key whose events pass through another replica", async () => {
  const second = await (await startRuntime(world.cluster, service)).ready();
  await expect
    .poll(
      () => second.telemetry.health.checks().filter(({ name, problem }) => name.startsWith("work/") && !problem).length,
    )
    .toBe(8);
  const names = Array.from({ length: 12 }, (_, index) => `shared-${index}`);
  for (const name of names) {
    await act(world.kube, name, async (ctx) => {
      await ctx.apply(ConfigMap, { metadata: { name } });
      await ctx.setStatus({ done: true });
    });
  }
  const runs = await Promise.all(names.map((name) => world.settlesAt("quiet", name, 1)));
  expect(new Set(runs.map(([run]) => run.replica)).size).toBe(2);
  await second.stop();
});
