import { pause } from "../../infra/loops/waiting.ts";
import { defineKind, reconciler, TerminalError } from "../../shared/index.ts";
import { readRuns } from "../support/streams.ts";
import { gate, names, testWithScenes } from "./scene.ts";

const test = testWithScenes();
const HOUR = 3_600_000;

test.concurrent(
  "Q1: a waiting key runs once on the latest state, and not at all if its object has gone",
  async ({ scene, expect }) => {
    const { Thing, kube, servers, start, create, edit, drained } = scene;
    const blocker = gate();
    const seen: string[] = [];
    const definition = reconciler({
      for: Thing,
      async reconcile({ metadata }) {
        seen.push(`${metadata.name}@${metadata.generation}`);
        await blocker.opened;
      },
    });
    const runtime = await start({ functions: { fn: { definition, concurrency: 1 } } });
    await create("blocker");
    await expect.poll(() => seen).toEqual(["blocker@1"]);

    await create("edited", "deleted");
    for (let round = 0; round < 5; round++) await edit("edited");
    await kube.delete(Thing, "deleted");
    await create("last");
    await expect
      .poll(() => runtime.telemetry.metrics.countKeys?.())
      .toContainEqual({ function: "fn", state: "ready", count: 3 });
    await pause(500);
    blocker.open();
    await drained();

    expect(seen.sort()).toEqual(["blocker@1", "edited@6", "last@1"]);
    const runs = await readRuns(servers.natsUrl, "test");
    expect(runs.filter(({ key }) => key.name === "deleted").map(({ outcome }) => outcome)).toEqual(["gone"]);
  },
);

test.concurrent(
  "Q2: keys run side by side up to the concurrency, and no key runs twice at once",
  async ({ scene, expect }) => {
    const { Thing, start, create, edit, unreconciled } = scene;
    const full = gate();
    const running: string[] = [];
    const moments: string[][] = [];
    const definition = reconciler({
      for: Thing,
      async reconcile({ metadata }, ctx) {
        running.push(metadata.name);
        moments.push([...running]);
        await full.opened.then(() => pause(10));
        await ctx.setStatus({ seen: metadata.generation }).finally(() => {
          running.splice(running.indexOf(metadata.name), 1);
        });
      },
    });
    await start({ functions: { fn: { definition, concurrency: 4 } } });
    await create(...names(6));
    await expect.poll(() => running.length).toBe(4);
    full.open();
    for (let round = 0; round < 20; round++) await edit(...names(3));

    await expect.poll(unreconciled).toEqual([]);
    expect(Math.max(...moments.map(({ length }) => length))).toBe(4);
    expect(moments.filter((keys) => new Set(keys).size < keys.length)).toEqual([]);
  },
);

test.concurrent(
  "Q3: a key that changes many times during its run runs exactly once more",
  async ({ scene, expect }) => {
    const { Thing, start, create, edit, drained, status } = scene;
    const first = gate();
    const seen: unknown[] = [];
    const fn = reconciler({
      for: Thing,
      async reconcile({ metadata }) {
        seen.push(metadata.generation);
        await first.opened;
      },
    });
    await start({ functions: { fn } });
    await drained();
    await create("a");
    await expect.poll(() => seen).toEqual([1]);
    for (let round = 0; round < 10; round++) await edit("a");
    await expect.poll(async () => (await status()).services[0]?.functions[0]?.queued).toBe(11);
    first.open();
    await drained();
    expect(seen).toEqual([1, 11]);
  },
);

test.concurrent("Q4, Q5: retries double from 5 ms, and success resets the count", async ({ scene, expect }) => {
  const { Thing, start, create, edit, status } = scene;
  const times: number[] = [];
  const fn = reconciler({
    for: Thing,
    reconcile({ metadata }) {
      times.push(Date.now());
      if (metadata.generation === 2) return;
      throw metadata.generation === 1 ? new Error("not yet") : new TerminalError("never");
    },
  });
  const failing = async () => (await status()).services[0]?.functions[0]?.failing;
  await start({ functions: { fn } });
  await create("a");
  await expect.poll(() => times.length).toBeGreaterThanOrEqual(11);
  for (let retry = 1; retry < 11; retry++) {
    expect(times[retry]! - times[retry - 1]!).toBeGreaterThanOrEqual(5 * 2 ** (retry - 1));
  }
  expect(await failing()).toMatchObject([{ key: "default/a", error: "not yet" }]);

  await edit("a");
  await expect.poll(failing).toEqual([]);
  await edit("a");
  await expect.poll(failing).toMatchObject([{ failures: 1 }]);
});

test.concurrent("Q5: requeueAfter runs the key again, and no sooner", async ({ scene, expect }) => {
  const { Thing, servers, start, create, drained } = scene;
  const times: number[] = [];
  const fn = reconciler({ for: Thing, reconcile: () => (times.push(Date.now()) < 3 ? { requeueAfter: 300 } : {}) });
  await start({ functions: { fn } });
  await drained();
  await create("a");
  const causes = async () => (await readRuns(servers.natsUrl, "test")).map(({ causes }) => causes[0]?.type);
  await expect.poll(causes).toEqual(["event", "requeue", "requeue"]);
  expect(Math.min(times[1]! - times[0]!, times[2]! - times[1]!)).toBeGreaterThanOrEqual(300);
});

test.concurrent(
  "Q6: a terminal error is logged and counted but not retried, and the next event runs the key",
  async ({ scene, expect }) => {
    const { Thing, start, create, edit, drained, status } = scene;
    const seen: unknown[] = [];
    const fn = reconciler({
      for: Thing,
      reconcile({ metadata }) {
        seen.push(metadata.generation);
        throw new TerminalError("no such plan");
      },
    });
    const { lines, telemetry } = await start({ functions: { fn } });
    await drained();
    await create("a");
    await expect
      .poll(async () => (await status()).services[0]?.functions[0]?.failing)
      .toEqual([{ key: "default/a", failures: 1, error: "no such plan", setAside: false }]);
    expect(lines.filter((line) => line.includes('"level":"error"') && line.includes("no such plan"))).toHaveLength(1);
    expect(await telemetry.metrics.registry.metrics()).toContain('runs_total{function="fn",outcome="terminal"} 1');

    await edit("a");
    await expect.poll(() => seen).toEqual([1, 2]);
  },
);

test.concurrent(
  "Q7: a key that waits holds no slot, an event runs it at once, and the earlier of two delays wins",
  async ({ scene, expect }) => {
    const { Thing, start, create, edit, drained } = scene;
    const seen: string[] = [];
    const definition = reconciler({
      for: Thing,
      reconcile({ metadata: { name, generation } }) {
        seen.push(`${name}@${generation}`);
        return { requeueAfter: name === "soon" && generation === 1 ? 4000 : HOUR };
      },
    });
    await start({ functions: { fn: { definition, concurrency: 1 } } });
    await drained();
    for (const name of ["late", "soon"]) {
      await create(name);
      await expect.poll(() => seen).toContain(`${name}@1`);
      await edit(name);
      await expect.poll(() => seen).toContain(`${name}@2`);
    }
    await expect.poll(() => seen).toEqual(["late@1", "late@2", "soon@1", "soon@2", "soon@2"]);
  },
);

test.concurrent(
  "Q8: no key runs until every kind has synced, and then every existing object does",
  async ({ scene, expect }) => {
    const { Thing, kube, launch, create } = scene;
    const Late = defineKind({ apiVersion: "test.example.com/v1", kind: "Latecomer" });
    const [needy, plain] = [new Set<string>(), new Set<string>()];
    await create(...names(20));
    const runtime = await launch({
      functions: {
        needy: reconciler({ for: Thing, reads: [Late], reconcile: ({ metadata }) => void needy.add(metadata.name) }),
        plain: reconciler({ for: Thing, reconcile: ({ metadata }) => void plain.add(metadata.name) }),
      },
    });
    await expect.poll(() => plain.size).toBe(20);
    await create("new");
    await expect.poll(() => plain.size).toBe(21);
    expect(needy.size).toBe(0);
    expect(runtime.problems().join()).toMatch(/function\/needy: waiting for .*Latecomer/);

    await kube.define(Late);
    await expect.poll(() => needy.size).toBe(21);
    await runtime.ready();
  },
);

test.concurrent(
  "Q11: a stop takes no new key and lets the running one finish, writes included",
  async ({ scene, expect }) => {
    const { Thing, start, create, status, unreconciled } = scene;
    const finish = gate();
    const seen: string[] = [];
    const definition = reconciler({
      for: Thing,
      async reconcile({ metadata }, ctx) {
        seen.push(metadata.name);
        await finish.opened;
        await ctx.setStatus({ seen: metadata.generation });
      },
    });
    const service = { functions: { fn: { definition, concurrency: 1 } } };
    const runtime = await start(service);
    await create("running");
    await expect.poll(() => seen).toEqual(["running"]);
    await create("waiting");
    await expect.poll(async () => (await status()).services[0]?.functions[0]?.queued).toBeGreaterThanOrEqual(2);

    const stopped = runtime.stop();
    await expect.poll(async () => (await status()).services[0]?.shards).toBe(0);
    expect(runtime.problems()).toContain("running: stopping");
    finish.open();
    await stopped;
    expect(seen).toEqual(["running"]);
    expect(await unreconciled()).toEqual(["waiting"]);

    await start(service);
    await expect.poll(unreconciled).toEqual([]);
  },
);

test.concurrent(
  "two services with equal function names keep their own work, timers and failures",
  async ({ scene, expect }) => {
    const { Thing, start, create, status, drained } = scene;
    const seen: string[] = [];
    const calm = reconciler({
      for: Thing,
      reconcile: ({ metadata }) => (seen.push(`calm ${metadata.name}`), { requeueAfter: HOUR }),
    });
    const cross = reconciler({
      for: Thing,
      reconcile({ metadata }) {
        seen.push(`cross ${metadata.name}`);
        throw new TerminalError("no");
      },
    });
    // One name begins with the other, as do their stream names and subjects.
    await Promise.all([
      start({ name: "shop", functions: { fn: calm } }),
      start({ name: "shop-2", functions: { fn: cross } }),
    ]);
    await drained();
    await create(...names(10));
    await expect.poll(() => seen.length).toBe(20);
    await drained();

    expect(seen.sort()).toEqual([...names(10, "calm k"), ...names(10, "cross k")]);
    const { services, watches } = await status();
    expect(services.map(({ name, functions: [fn] }) => [name, fn?.timers, fn?.failing.length])).toEqual([
      ["shop", 10, 0],
      ["shop-2", 0, 10],
    ]);
    expect(watches).toHaveLength(1);
  },
);

test.concurrent("the API budget slows a sweep, and not a live change", async ({ scene, expect }) => {
  const { Thing, start, create, unreconciled } = scene;
  const times: number[] = [];
  const definition = reconciler({
    for: Thing,
    async reconcile({ metadata }, ctx) {
      if (metadata.name.startsWith("k")) times.push(performance.now());
      await ctx.setStatus({ seen: metadata.generation });
    },
  });
  await create(...names(100));
  await start({ apiBudget: 4, functions: { fn: { definition, concurrency: 2 } } });
  await expect.poll(() => times.length).toBeGreaterThanOrEqual(14);

  // At four calls a second, these would take a minute.
  await create(...names(240, "live"));
  await expect.poll(async () => (await unreconciled()).filter((name) => name.startsWith("live"))).toEqual([]);
  // A second's worth may be spent ahead, and each slot pays only after its run.
  const allowed = (4 * (times.at(-1)! - times[0]!)) / 1000 + 4 + 2 + 1;
  expect(times.length).toBeLessThanOrEqual(allowed);
});
