import { vi } from "vitest";
import { pause } from "../../infra/loops/waiting.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { ConfigMap, defineKind, ifServed, reconciler } from "../../shared/index.ts";
import { gate, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { startRuntime } from "../support/runtime.ts";

const test = testWithScenes();

/** A function that keeps counting the objects of an optional kind, whose bridge is behind a proxy. */
async function counting({ servers, Thing, create, start, onTestFinished }: Scene) {
  const Extra = defineKind({ apiVersion: Thing.apiVersion, kind: `${Thing.kind}Extra` });
  const proxy = await startApiProxy(servers.kubeconfig, `${servers.kubeconfig}-${Thing.kind}`);
  onTestFinished(() => proxy.stop());
  const counts: (number | "not served")[] = [];
  const fn = reconciler({
    for: Thing,
    reads: [{ kind: Extra, optional: true }],
    async reconcile(_, ctx) {
      counts.push((await ifServed(ctx.list(Extra)))?.length ?? "not served");
      return { requeueAfter: 50 };
    },
  });
  return {
    Extra,
    proxy,
    counts,
    breakLists: () => proxy.always((call) => call.path.endsWith("extras") && call.refuse(500)),
    async launch() {
      await create("thing");
      const bridge = await startRuntime({ ...servers, kubeconfig: proxy.kubeconfig }, { roles: ["bridge"] });
      onTestFinished(() => bridge.stop());
      return start({ roles: ["dispatcher"], functions: { fn } });
    },
  };
}

test.concurrent("G7: a kind that cannot be listed any more holds up no function", async ({ scene, expect }) => {
  const { Extra, proxy, counts, breakLists, launch } = await counting(scene);
  await scene.kube.define(Extra);
  const dispatcher = await launch();
  breakLists();
  const lists = proxy.lists().length;
  proxy.closeWatches();
  await expect.poll(() => proxy.lists().length).toBeGreaterThan(lists);
  await expect.poll(() => dispatcher.problems().join()).toContain("injected 500");
  const runs = counts.length;
  await expect.poll(() => counts.length).toBeGreaterThan(runs + 30);
});

test.concurrent("G5: a kind that has arrived but not synced is not taken for missing", async ({ scene, expect }) => {
  const { Extra, counts, breakLists, launch } = await counting(scene);
  const dispatcher = await launch();
  await expect.poll(() => counts).toContain("not served");
  const mend = breakLists();
  await scene.kube.define(Extra);
  await expect.poll(() => dispatcher.problems().join()).toContain("injected 500");
  await expect.poll(() => dispatcher.problems().join()).toContain("waiting for");
  counts.length = 0;
  mend();
  await expect.poll(() => counts.length).toBeGreaterThan(0);
  expect(counts).not.toContain("not served");
});

test("G5: a bridge that waits for NATS vouches for nothing, so a restore meanwhile leads to no write", async ({
  scene,
  expect,
  onTestFinished,
}) => {
  const { cluster, kube, Thing, create, edit, start } = scene;
  const [reading, stuck] = [gate(), gate()];
  const begun: string[] = [];
  const fn = reconciler({
    for: Thing,
    writes: [{ kind: ConfigMap, live: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      if (spec.value === 0) return;
      begun.push(name);
      await reading.opened;
      await ctx.create(ConfigMap, { metadata: { namespace: "default", name: `after-${name}` } }, { owner: null });
    },
  });
  await create("running", "queued", "blocking");
  const snapshot = await cluster.snapshotEtcd();
  const runtime = await start({ functions: { fn: { definition: fn, concurrency: 1 } } });
  await edit("running");
  await expect.poll(() => begun).toEqual(["running"]);
  await edit("queued");
  await expect.poll(async () => (await scene.status()).services[0]?.functions[0]?.queued).toBe(2);

  const { publish } = Bus.prototype;
  const spy = vi.spyOn(Bus.prototype, "publish").mockImplementation(async function (this: Bus, ...args) {
    if (args[0].startsWith("watchbill.state.")) await stuck.opened;
    return publish.apply(this, args);
  });
  onTestFinished(() => spy.mockRestore());
  await edit("blocking");
  await cluster.restoreEtcd(snapshot);
  await expect.poll(() => runtime.problems().join()).toContain("functions wait");
  reading.open();
  await pause(1000);
  stuck.open();

  await runtime.ready();
  await scene.drained();
  expect(begun).toEqual(["running"]);
  expect((await kube.list(ConfigMap)).filter(({ metadata }) => metadata.name.startsWith("after-"))).toEqual([]);
}, 180_000);

test("G4: a run that is finishing at a stop can write, though its process has the only bridge", async ({
  scene,
  expect,
}) => {
  const { Thing, create, start, unreconciled } = scene;
  const [begun, finishing] = [gate(), gate()];
  const fn = reconciler({
    for: Thing,
    async reconcile({ metadata }, ctx) {
      begun.open();
      await finishing.opened;
      await ctx.setStatus({ seen: metadata.generation });
    },
  });
  const runtime = await start({ functions: { fn } });
  await create("slow");
  await begun.opened;
  await Promise.all([runtime.stop(), pause(3500).then(finishing.open)]);
  expect(await unreconciled()).toEqual([]);
});
