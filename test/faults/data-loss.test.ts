import { cp, rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { FEEDS_KEY } from "../../infra/enqueue/feeds.ts";
import { openRecords } from "../../infra/nats/layout.ts";
import { byNamespace, reconciler, watch } from "../../shared/index.ts";
import { gate, names, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { startRuntime } from "../support/runtime.ts";
import { readHistory, withBus } from "../support/streams.ts";
import { PATIENT } from "./rig.ts";

const test = testWithScenes();
const KEYS = names(30);

/** Two replicas, with a function that keeps looking, in every way there is, for objects that are never deleted. */
async function watchful(scene: Scene) {
  const { Thing, expect } = scene;
  const index = byNamespace(Thing);
  const seen = { missing: [] as string[], looks: 0, all: [] as string[] };
  const functions = {
    fn: reconciler({
      for: Thing,
      reconcile: async ({ metadata }, ctx) => void (await ctx.setStatus({ seen: metadata.generation })),
    }),
    census: reconciler({
      watches: [watch(Thing, { map: () => [{ name: "all" }] })],
      indexes: [index],
      async reconcile(_, ctx) {
        const views = {
          get: await Promise.all(KEYS.map((name) => ctx.get(Thing, { namespace: "default", name }))),
          list: await ctx.list(Thing),
          lookup: await ctx.lookup(index, "default"),
        };
        for (const [way, things] of Object.entries(views)) {
          if (!KEYS.every((key) => things.some((thing) => thing?.metadata.name === key))) seen.missing.push(way);
        }
        seen.all = views.list.map(({ metadata, spec }) => `${metadata.name}=${spec.value}`).sort();
        seen.looks++;
        return { requeueAfter: 50 };
      },
    }),
  };
  await scene.create(...KEYS, "doomed");
  await Promise.all([scene.start({ functions }), scene.start({ functions })]);
  await expect.poll(scene.unreconciled).toEqual([]);

  async function expectCaughtUp() {
    await expect.poll(scene.unreconciled, PATIENT).toEqual([]);
    const truth = (await scene.kube.list(Thing)).map(({ metadata, spec }) => `${metadata.name}=${spec.value}`).sort();
    await expect.poll(() => seen.all, PATIENT).toEqual(truth);
  }

  return {
    ...scene,
    expectCaughtUp,
    change: () =>
      Promise.all([scene.edit(...KEYS.slice(0, 10)), scene.create("new"), scene.kube.delete(Thing, "doomed")]),
    expectRebuilt: async () => {
      await expectCaughtUp();
      await expect.poll(async () => (await scene.status()).problems, PATIENT).toEqual([]);
      await scene.edit(...KEYS);
      await expectCaughtUp();
      const { looks } = seen;
      await expect.poll(() => seen.looks).toBeGreaterThan(looks + 3);
      expect(seen.missing).toEqual([]);
    },
  };
}

test("G5: everything rebuilds after NATS is wiped", async ({ scene }) => {
  const { nats, change, expectRebuilt } = await watchful(scene);
  await nats.kill();
  await rm(nats.dataDirectory, { recursive: true });
  await change();
  await nats.start();
  await expectRebuilt();
});

test("G5: everything rebuilds after NATS is rewound to a copy of its data", async ({ scene }) => {
  const { nats, kube, Thing, create, edit, change, expectCaughtUp, expectRebuilt } = await watchful(scene);
  const copy = `${nats.dataDirectory}-copy`;
  await create("short-lived");
  await expectCaughtUp();
  await nats.stop();
  await cp(nats.dataDirectory, copy, { recursive: true });
  await nats.start();
  await Promise.all([edit(...KEYS), kube.delete(Thing, "short-lived")]);
  await expectCaughtUp();

  await nats.stop();
  await rm(nats.dataDirectory, { recursive: true });
  await cp(copy, nats.dataDirectory, { recursive: true });
  await change();
  await nats.start();
  await expectRebuilt();
});

test.for([
  "WATCHBILL_STATE",
  "WATCHBILL_EVENTS",
  "WATCHBILL_HISTORY",
  "WATCHBILL_WORK_test",
  "KV_watchbill",
  "KV_watchbill-test",
])("G5: everything rebuilds after the stream %s is deleted", async (stream, { scene, expect }) => {
  const { servers, change, expectRebuilt } = await watchful(scene);
  await withBus(servers.natsUrl, (bus) => bus.api(`STREAM.DELETE.${stream}`));
  await change();
  await expect
    .poll(() => withBus(servers.natsUrl, (bus) => bus.api(`STREAM.INFO.${stream}`)), PATIENT)
    .toHaveProperty("state");
  await expectRebuilt();
  await expect.poll(async () => (await readHistory(servers.natsUrl, "run.>")).length).toBeGreaterThan(0);
});

test("G5: functions with indexes go on after NATS has lost the record of their feeds", async ({ scene, expect }) => {
  const { servers, Thing, create, start, unreconciled } = scene;
  const fn = reconciler({
    for: Thing,
    indexes: [byNamespace(Thing)],
    reconcile: async ({ metadata }, ctx) => void (await ctx.setStatus({ seen: metadata.generation })),
  });
  await start({ functions: { fn } });
  await withBus(servers.natsUrl, async (bus) => (await openRecords(bus, "read", "test")).purge(FEEDS_KEY));
  await sleep(1500);
  await create("thing");
  await expect.poll(unreconciled).toEqual([]);
});

test("G5: everything follows etcd back to a snapshot", async ({ scene }) => {
  const { cluster, edit, change, expectCaughtUp, expectRebuilt } = await watchful(scene);
  const snapshot = await cluster.snapshotEtcd();
  await change();
  await edit(...KEYS);
  await expectCaughtUp();
  await cluster.restoreEtcd(snapshot);
  await edit("k29");
  await expectRebuilt();
}, 180_000);

test("G5: no run reads what a restore of etcd has undone, though the bridge is late or gone", async ({ scene }) => {
  const { cluster, servers, Thing, create, edit, start, expect, onTestFinished } = scene;
  const proxy = await startApiProxy(servers.kubeconfig, `${servers.kubeconfig}-proxied`);
  onTestFinished(() => proxy.stop());
  const startBridge = async () => {
    const bridge = await startRuntime({ ...servers, kubeconfig: proxy.kubeconfig }, { roles: ["bridge"] });
    onTestFinished(() => bridge.stop());
    return bridge;
  };
  let seen: (number | undefined)[] = [];
  const fn = reconciler({
    for: Thing,
    async reconcile({ spec }, ctx) {
      seen.push(spec.value, (await ctx.list(Thing))[0]?.spec.value);
      return { requeueAfter: 20 };
    },
  });
  await create("thing");
  const snapshot = await cluster.snapshotEtcd();
  await edit("thing");
  const first = await startBridge();
  const dispatcher = await start({ roles: ["dispatcher"], functions: { fn } });
  await expect.poll(() => seen).toContain(1);

  const { open, opened } = gate();
  proxy.always(({ verb }) => (verb === "list" ? opened : undefined));
  await cluster.restoreEtcd(snapshot);
  await sleep(1500);
  seen = [];
  await first.stop();
  const lists = proxy.lists().length;
  await startBridge();
  await expect.poll(() => proxy.lists().length, PATIENT).toBeGreaterThan(lists);
  await sleep(500);
  expect(dispatcher.problems()).toContainEqual(expect.stringMatching(/^cache\/Thing/));
  open();
  await expect.poll(() => seen.length, PATIENT).toBeGreaterThan(4);
  expect(new Set(seen)).toEqual(new Set([0]));
}, 180_000);

test("G5: a write that a restore of etcd undoes before any watch has shown it is made again", async ({ scene }) => {
  const { cluster, servers, Thing, create, start, unreconciled, expect, onTestFinished } = scene;
  const proxy = await startApiProxy(servers.kubeconfig, `${servers.kubeconfig}-deaf`);
  onTestFinished(() => proxy.stop());
  const fn = reconciler({
    for: Thing,
    reconcile: async ({ metadata }, ctx) => void (await ctx.setStatus({ seen: metadata.generation })),
  });
  await create("thing");
  const snapshot = await cluster.snapshotEtcd();
  proxy.always((call) => (call.onLine = () => {}));
  const bridge = await startRuntime({ ...servers, kubeconfig: proxy.kubeconfig }, { roles: ["bridge"] });
  onTestFinished(() => bridge.stop());
  await start({ roles: ["dispatcher"], functions: { fn } });
  await expect.poll(unreconciled).toEqual([]);

  await cluster.restoreEtcd(snapshot);
  await expect.poll(unreconciled, PATIENT).toEqual([]);
}, 180_000);
