import { pause } from "../../infra/loops/waiting.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { byNamespace, ConfigMap, reconciler, watch } from "../../shared/index.ts";
import { readRuns, withBus } from "../support/streams.ts";
import { gate, names, testWithScenes } from "./scene.ts";

const test = testWithScenes();

test.concurrent("G4: a restart reruns no finished work, and runs what changed meanwhile", async ({ scene, expect }) => {
  const { Thing, start, create, edit, drained, unreconciled } = scene;
  const seen: string[] = [];
  const fn = reconciler({
    for: Thing,
    owns: [ConfigMap],
    async reconcile({ metadata }, ctx) {
      seen.push(metadata.name);
      await ctx.apply(ConfigMap, { metadata: { name: `restart-${metadata.name}` }, data: {} });
      await ctx.setStatus({ seen: metadata.generation });
    },
  });
  const first = await start({ functions: { fn } });
  await drained();
  await create(...names(50));
  await expect.poll(unreconciled).toEqual([]);
  await first.stop();

  await edit("k7");
  await start({ functions: { fn } });
  await expect.poll(unreconciled).toEqual([]);
  await drained();
  expect(seen.sort()).toEqual([...names(50), "k7"].sort());
});

test.concurrent.for([
  ["another replica", true],
  ["the next process", false],
])(
  "G4, J3: a run in flight at a stop is not repeated by %s, which keeps its timer",
  async ([, hasPeer], { scene, expect }) => {
    const { Thing, start, create, drained, status, replicas, unreconciled } = scene;
    const finish = gate();
    const seen: string[] = [];
    const fn = reconciler({
      for: Thing,
      async reconcile({ metadata }, ctx) {
        await ctx.setStatus({ count: 1 });
        seen.push(metadata.name);
        await finish.opened;
        await ctx.setStatus({ seen: metadata.generation });
        return { requeueAfter: 3_600_000 };
      },
    });
    const first = await start({ functions: { fn } });
    await drained();
    await create(...names(20));
    await expect.poll(() => seen.length).toBe(20);
    if (hasPeer) await start({ functions: { fn } }).then(() => replicas(2));

    const stopped = first.stop();
    await (hasPeer ? replicas(1) : expect.poll(async () => (await status()).services[0]?.shards).toBe(0));
    finish.open();
    await stopped;
    if (!hasPeer) await start({ functions: { fn } });
    await drained();

    expect(await unreconciled()).toEqual([]);
    expect(seen.sort()).toEqual(names(20).sort());
    expect((await status()).services[0]?.functions[0]).toMatchObject({ timers: 20, failing: [] });
  },
);

test.concurrent(
  "G2, G4: as replicas join and leave during a burst, each change runs once",
  async ({ scene, expect }) => {
    const { Thing, start, create, drained, replicas, unreconciled } = scene;
    const seen: string[] = [];
    const runners = new Set<string>();
    const serviceOf = (replica: string) => ({
      functions: {
        fn: reconciler({
          for: Thing,
          async reconcile({ metadata }, ctx) {
            runners.add(replica);
            // Some runs end within a hand-over, and some outlast it.
            await pause((seen.push(metadata.name) % 4) * 100);
            await ctx.setStatus({ seen: metadata.generation });
          },
        }),
      },
    });
    const first = await start(serviceOf("first"));
    await drained();
    const created: string[] = [];
    let bursting = true;
    const burst = (async () => {
      for (; bursting; await pause(15)) await create(`k${created.push(`k${created.length}`) - 1}`);
    })();
    try {
      await start(serviceOf("second")).then(() => replicas(2));
      await start(serviceOf("third")).then(() => replicas(3));
      await expect.poll(() => runners.size).toBe(3);
      await first.stop().then(() => replicas(2));
    } finally {
      bursting = false;
      await burst;
    }
    await expect.poll(unreconciled).toEqual([]);
    await drained();
    expect(seen.sort()).toEqual(created.sort());
  },
);

test.concurrent("J3: timers and backoff survive a restart", async ({ scene, expect }) => {
  const { Thing, start, create, drained, status } = scene;
  const times = { timed: [] as number[], failing: [] as number[] };
  const fn = reconciler({
    for: Thing,
    reconcile({ metadata }) {
      if (metadata.name === "timed") return times.timed.push(Date.now()) === 1 ? { requeueAfter: 6000 } : {};
      times.failing.push(Date.now());
      throw new Error("still broken");
    },
  });
  const first = await start({ functions: { fn } });
  await drained();
  await create("timed", "failing");
  await expect.poll(() => times.failing.length).toBeGreaterThanOrEqual(10);
  await first.stop();
  const before = times.failing.length;

  await start({ functions: { fn } });
  await expect.poll(() => times.timed.length === 2 && times.failing.length > before).toBe(true);
  expect(times.timed[1]! - times.timed[0]!).toBeGreaterThanOrEqual(6000);
  expect(times.failing[before]! - times.failing[before - 1]!).toBeGreaterThanOrEqual(5 * 2 ** (before - 1));
  expect((await status()).services[0]?.functions[0]?.failing[0]?.failures).toBeGreaterThan(before);
});

test.concurrent(
  "G4, Q8: a new version reruns every key of that function alone, behind live changes",
  async ({ scene, expect }) => {
    const { Thing, start, create, drained } = scene;
    const sweeping = gate();
    const seen = { old: [] as string[], new: [] as string[], other: [] as string[] };
    const recorder = (into: string[], wait?: Promise<void>) =>
      reconciler({
        for: Thing,
        async reconcile({ metadata }) {
          into.push(metadata.name);
          await wait;
        },
      });
    await create(...names(40));
    const first = await start({ functions: { fn: recorder(seen.old), other: recorder(seen.other) } });
    await expect.poll(() => seen.old.length + seen.other.length).toBe(80);
    await first.stop();

    const fn = { definition: recorder(seen.new, sweeping.opened), version: "2", concurrency: 1 };
    const { telemetry } = await start({ functions: { fn, other: recorder(seen.other) } });
    const ready = () =>
      telemetry.metrics.countKeys?.().find((keys) => keys.function === "fn" && keys.state === "ready");
    await expect.poll(() => ready()?.count).toBe(39);
    await create("live");
    await expect.poll(() => ready()?.count).toBe(40);
    sweeping.open();
    await drained();

    expect(seen.new[1]).toBe("live");
    expect(seen.new.sort()).toEqual([...names(40), "live"].sort());
    expect(seen.other).toHaveLength(41);
  },
);

test.concurrent("G4: a sweep that a restart interrupts goes on where it was", async ({ scene, expect }) => {
  const { Thing, start, create, drained } = scene;
  const seen: string[] = [];
  const serviceWith = (delay: number) => {
    const definition = reconciler({
      for: Thing,
      reconcile: ({ metadata }) => (seen.push(metadata.name), pause(delay)),
    });
    return { functions: { fn: { definition, concurrency: 4 } } };
  };
  await create(...names(2200));
  const first = await start(serviceWith(200));
  await expect.poll(() => seen.length).toBeGreaterThan(20);
  await first.stop();

  await start(serviceWith(0));
  await expect.poll(() => new Set(seen).size).toBe(2200);
  await drained();
  expect(seen).toHaveLength(2200);
});

test.concurrent.for([
  ["without", false],
  ["with", true],
])(
  "G4: in a rolling upgrade %s indexes, work goes on and every key ends on the new code",
  async ([, indexed], { scene, expect }) => {
    const { Thing, kube, start, create, edit, drained, replicas, unreconciled } = scene;
    const index = byNamespace(Thing);
    const serviceOf = (version: string) => {
      const definition = reconciler({
        for: Thing,
        indexes: indexed ? [index] : [],
        async reconcile({ metadata }, ctx) {
          if (indexed) await ctx.lookup(index, "nowhere");
          await ctx.setStatus({ seen: metadata.generation, by: version });
        },
      });
      return { functions: { fn: { definition, version } } };
    };
    const stillWorks = async () => {
      // The shards move within this time, if they are going to.
      await pause(1000);
      await edit(...names(30));
      await expect.poll(unreconciled).toEqual([]);
    };
    await create(...names(60));
    const old = [await start(serviceOf("old")), await start(serviceOf("old"))];
    await replicas(2);
    await expect.poll(unreconciled).toEqual([]);

    for (const replica of old) {
      await start(serviceOf("new"));
      await stillWorks();
      await replica.stop();
    }
    await expect.poll(async () => (await kube.list(Thing)).filter(({ status }) => status?.by !== "new")).toEqual([]);
    await replicas(2);
    await drained();
  },
);

test.concurrent(
  "J4: a service that has fallen behind the retention of events catches up, on deletions too",
  async ({ scene, expect }) => {
    const { Thing, kube, servers, start, create, edit, drained, unreconciled } = scene;
    const counts = new Map<string, number>();
    const fn = reconciler({
      for: Thing,
      reconcile: async ({ metadata }, ctx) => void (await ctx.setStatus({ seen: metadata.generation })),
    });
    const census = reconciler({
      watches: [watch(Thing, { map: ({ metadata }) => [{ name: metadata.name }] })],
      async reconcile({ name }, ctx) {
        counts.set(name, (await ctx.get(Thing, { namespace: "default", name })) ? 1 : 0);
      },
    });
    const platform = await start({ roles: ["bridge"] });
    const service = { roles: ["dispatcher" as const], functions: { fn, census } };
    const first = await start(service);
    await create("edited", "deleted");
    await expect.poll(unreconciled).toEqual([]);
    await drained();
    await first.stop();

    const published = async () =>
      (await platform.telemetry.metrics.events.get()).values.reduce((sum, { value }) => sum + value, 0);
    const before = await published();
    await Promise.all([edit("edited"), create("created"), kube.delete(Thing, "deleted")]);
    await expect.poll(published).toBe(before + 3);
    await withBus(servers.natsUrl, async (bus) => {
      await bus.api(`STREAM.PURGE.${(await openPlatform(bus, "read")).events.name}`);
    });

    await start(service);
    await expect.poll(unreconciled).toEqual([]);
    await expect.poll(() => Object.fromEntries(counts)).toEqual({ edited: 1, created: 1, deleted: 0 });
    expect((await readRuns(servers.natsUrl, "test"))[0]?.causes).toEqual([{ type: "sweep" }]);
  },
);
