import { rm } from "node:fs/promises";
import type { KeyRecord } from "../../infra/dispatcher/ledger.ts";
import { changeOrders } from "../../infra/dispatcher/orders.ts";
import { shardOf } from "../../infra/dispatcher/work.ts";
import { explain, openLog } from "../../infra/history/index.ts";
import { openPlatform, openRecords } from "../../infra/nats/layout.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { register } from "../../infra/state/registry.ts";
import * as steering from "../../infra/steering/steer.ts";
import { findTarget } from "../../infra/steering/target.ts";
import { reconciler } from "../../shared/index.ts";
import { gate, names, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { readRuns, withBus } from "../support/streams.ts";

const test = testWithScenes();

const EVERY_SECOND = "* * * * * *";
const IN_HALF_A_YEAR = `0 3 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;
const overHttp = (url: string) => Promise.resolve(url);
const rising = (times: number[]) => [...new Set(times)].sort((a, b) => a - b);
const statusOf = async ({ status }: Scene, name = "fn") =>
  (await status()).services[0]?.functions.find((fn) => fn.name === name);

function steer(
  { servers }: Scene,
  action: "trigger" | "pause" | "resume",
  name: string,
  key?: string,
  namespace?: string,
) {
  return withBus(servers.natsUrl, async (bus) =>
    steering[action](await findTarget(bus, { function: name, key, namespace })),
  );
}

test("ticks come once and never overlap, across a hand-over in mid-run; missed ones fold", async ({
  scene,
  expect,
}) => {
  const ticks: number[] = [];
  let [running, mostRunning] = [0, 0];
  let held = Promise.resolve();
  const fn = reconciler({
    schedule: EVERY_SECOND,
    async reconcile(_, { tick }) {
      ticks.push(Number(tick));
      mostRunning = Math.max(mostRunning, ++running);
      await held;
      running--;
    },
  });
  const anotherRun = (count = ticks.length) => expect.poll(() => ticks.length).toBeGreaterThan(count);
  const first = await scene.start({ functions: { fn } });
  await anotherRun();
  const finish = gate();
  held = finish.opened;
  await expect.poll(() => running).toBe(1);

  const stopped = first.stop();
  const second = await scene.launch({ functions: { fn }, via: overHttp });
  await second.ready();
  await expect.poll(Date.now).toBeGreaterThan(ticks.at(-1)! + 3000);
  const [count, finishedAt] = [ticks.length, Date.now()];
  finish.open();
  await stopped;
  await anotherRun(count);
  await second.stop();

  expect(ticks[count]).toBeGreaterThan(finishedAt - 1000);
  expect(ticks).toEqual(rising(ticks));
  expect(ticks.filter((tick) => tick % 1000 !== 0)).toEqual([]);
  expect(mostRunning).toBe(1);
});

test("a first start, new code and a wipe run no job; a trigger and a new schedule do", async ({ scene, expect }) => {
  const ticks: (Date | undefined)[] = [];
  const job = (schedule: string, version: string) => ({
    functions: {
      fn: { version, definition: reconciler({ schedule, reconcile: (_, ctx) => void ticks.push(ctx.tick) }) },
    },
  });
  await (await scene.start(job(IN_HALF_A_YEAR, "1"))).stop();
  const second = await scene.start(job(IN_HALF_A_YEAR, "2"));
  await scene.nats.kill();
  await rm(scene.nats.dataDirectory, { recursive: true });
  await scene.nats.start();
  await scene.swept();
  expect(await steer(scene, "trigger", "fn")).toBe("test/fn triggered");
  await expect.poll(() => readRuns(scene.servers.natsUrl, "test")).toMatchObject([{ causes: [{ type: "trigger" }] }]);
  expect(ticks).toEqual([undefined]);
  expect((await statusOf(scene))?.schedule).toEqual({
    text: `${IN_HALF_A_YEAR} UTC`,
    nextTick: expect.stringMatching(/-01T03:00:00/) as string,
  });
  await second.stop();

  await scene.start(job(EVERY_SECOND, "3"));
  await expect.poll(() => ticks[1]).toBeInstanceOf(Date);
});

test("with `for`, each key gets the ticks, a failing one too, until it is deleted", async ({ scene, expect }) => {
  const { Thing, kube, servers } = scene;
  const ticks: Record<string, number[]> = { good: [], bad: [] };
  const fn = reconciler({
    for: Thing,
    schedule: EVERY_SECOND,
    reconcile({ metadata: { name } }, { tick }) {
      if (!tick) return;
      ticks[name]?.push(Number(tick));
      if (name === "bad") throw new Error("no luck");
    },
  });
  await scene.start({ functions: { fn } });
  await scene.create("good", "bad");
  await expect.poll(() => Math.min(ticks.good!.length, rising(ticks.bad!).length)).toBeGreaterThan(2);
  expect(ticks.good).toEqual(rising(ticks.good!));
  expect(ticks.bad!.length).toBeGreaterThan(rising(ticks.bad!).length);

  for (const name of ["good", "bad"]) await kube.delete(Thing, name);
  const records = () =>
    withBus(servers.natsUrl, async (bus) => (await openRecords(bus, "read", "test")).counts("shard.*.key.>"));
  await expect.poll(records).toEqual([]);
});

test("G1, G7: a pause holds on all replicas and across restarts, and loses nothing", async ({ scene, expect }) => {
  const { Thing, start, create, edit, drained, unreconciled, servers } = scene;
  const keys = names(12);
  const seen: string[] = [];
  let otherRuns = 0;
  const functions = {
    fn: reconciler({
      for: Thing,
      async reconcile({ metadata }, ctx) {
        seen.push(metadata.name);
        await ctx.setStatus({ seen: metadata.generation });
        return { requeueAfter: metadata.name === "timer" ? 50 : undefined };
      },
    }),
    other: reconciler({ for: Thing, reconcile: () => void otherRuns++ }),
  };
  const replicas = [await start({ functions }), await start({ functions })];
  await scene.replicas(2);
  await create("timer", ...keys);
  await expect.poll(unreconciled).toEqual([]);
  await steer(scene, "pause", "fn");
  seen.length = otherRuns = 0;

  await edit(...keys);
  await edit(...keys);
  await drained();
  expect(otherRuns).toBeGreaterThanOrEqual(keys.length);
  for (const replica of replicas) await replica.stop();
  const last = await start({ functions });
  await scene.replicas(1);
  expect(await statusOf(scene)).toMatchObject({ queued: 0, pauses: [{ key: undefined, waiting: 13 }] });
  expect((await scene.status()).problems).toEqual([]);
  const metrics = await last.telemetry.metrics.registry.metrics();
  expect(metrics).toContain('watchbill_pauses{function="fn",scope="function"} 1');
  expect(metrics).toContain('watchbill_keys{function="fn",state="paused"} 13');
  expect(seen).toEqual([]);

  await steer(scene, "resume", "fn");
  await expect.poll(unreconciled).toEqual([]);
  await expect.poll(() => seen).toContain("timer");
  expect(seen.filter((name) => name !== "timer").sort()).toEqual(keys.toSorted());
  const lastOfFirstKey = async () =>
    (await readRuns(servers.natsUrl, "test")).findLast((run) => run.function === "fn" && run.key.name === "k0");
  await expect.poll(lastOfFirstKey).toMatchObject({ causes: [{ type: "event" }], writes: [{ verb: "status" }] });
});

test("one key is paused and triggered, all keys are triggered, and `why` says so", async ({ scene, expect }) => {
  const { Thing, kube, drained, servers } = scene;
  const fn = reconciler({
    for: Thing,
    reconcile: async ({ status }, ctx) => void (await ctx.setStatus({ count: (status?.count ?? 0) + 1 })),
  });
  const counts = async () => (await kube.list(Thing)).map(({ status }) => status?.count);
  const why = (name: string) =>
    withBus(servers.natsUrl, async (bus) =>
      explain(await openLog(bus), withKey(watchId(Thing), { namespace: "default", name })),
    );
  const origins = async (name: string) =>
    (await why(name))?.nodes.flatMap((node) => (node.type === "origin" ? node.message : []));
  await scene.start({ functions: { fn } });
  await scene.create("a", "b");
  await expect.poll(counts).toEqual([1, 1]);

  expect(await steer(scene, "pause", "fn", "a")).toMatch(/^test\/fn for default\/a paused/);
  expect(await steer(scene, "trigger", "test/fn", "default/a")).toMatch(/it is paused, and runs when it is resumed/);
  expect(await steer(scene, "trigger", "fn")).toBe("test/fn triggered for all its keys");
  await expect.poll(() => origins("b")).toEqual(["a manual trigger of all its keys"]);
  await drained();
  expect(await counts()).toEqual([1, 2]);
  expect((await why("a"))?.keys[0]?.paused).toBeDefined();

  await expect(steer(scene, "resume", "fn")).rejects.toThrow("no pause of its own; these keys are paused: default/a");
  await steer(scene, "resume", "fn", "a", "default");
  await expect.poll(counts).toEqual([2, 2]);
  await steer(scene, "trigger", "fn", "b");
  await expect.poll(() => origins("b")).toEqual(["a manual trigger"]);
  expect(await counts()).toEqual([2, 3]);
});

test("a trigger runs a key that is set aside, and what cannot be meant is refused", async ({ scene, expect }) => {
  const { Thing, servers } = scene;
  const seen: string[] = [];
  const service = {
    namespaces: ["default"],
    functions: {
      widget: reconciler({ for: Thing, reconcile: ({ metadata }) => void seen.push(metadata.name) }),
      report: reconciler({ schedule: IN_HALF_A_YEAR, reconcile() {} }),
      choosy: reconciler({ for: Thing, selector: "tier=gold", reconcile() {} }),
    },
  };
  const first = await scene.start(service);
  await scene.create("a");
  await expect.poll(() => seen).toEqual(["a"]);
  await first.stop();
  await withBus(servers.natsUrl, async (bus) => {
    const key = { namespace: "default", name: "a" };
    const record: KeyRecord = { function: "widget", key, setAside: true, strikes: 3, failures: 3, due: 4e12 };
    const records = await openRecords(bus, "read", "test");
    await records.put(withKey(`shard.${shardOf("widget", key)}.key.widget`, key), record);
    const pauses = names(steering.MOST_PAUSED_KEYS).map((name) => ({ function: "gone", key: { name }, since: "" }));
    await changeOrders(records, () => ({ pauses }));
    const others = { kinds: [Thing], sinks: [{ name: "feed", watches: [] }], admission: ["check"] };
    await register((await openPlatform(bus, "read")).control, "registry.other.1", others);
  });
  await steer(scene, "trigger", "widget", "a");
  await scene.start(service);
  await expect.poll(() => seen).toEqual(["a", "a"]);
  await expect.poll(async () => (await statusOf(scene, "widget"))?.failing).toEqual([]);

  for (const [message, name, key, namespace] of [
    ['there is no reconciler "widgte"; did you mean "widget"?', "widgte"],
    ["other/feed is a sink", "feed"],
    ["other/check is an admission function", "check"],
    [`there is no ${Thing.kind} default/b; give its namespace with -n`, "widget", "b"],
    ["test acts only in default", "widget", "kube-system/a"],
    ["the key is in default, but -n says shop", "widget", "default/a", "shop"],
    ["name a key as NAME or NAMESPACE/NAME", "widget", "a/b/c"],
    ["-n needs a key's name", "widget", undefined, "default"],
    ["test/report has one key", "report", "a"],
    ["at most 100 paused keys", "widget", "a"],
  ] as const) {
    await expect(steer(scene, "pause", name, key, namespace)).rejects.toThrow(message);
  }
  await expect(steer(scene, "trigger", "choosy", "a")).rejects.toThrow(
    /reconciles only tier.*default\/a does not match/,
  );
});

test("kill -9 repeats only the run that it interrupts; the commands show and replay it", async ({ scene, expect }) => {
  const { servers, cluster, kube, Thing, onTestFinished } = scene;
  await scene.create("log");
  const config = await writeProject(cluster.directory, {
    "serverless.yml": "service: shop\nfunctions:\n  report:\n    handler: report.ts\n",
    "report.ts": `
      import { defineKind, reconciler } from "watchbill";
      const Thing = defineKind(${JSON.stringify({ apiVersion: Thing.apiVersion, kind: Thing.kind })});
      export default reconciler({
        schedule: "${EVERY_SECOND}",
        writes: [Thing],
        async reconcile(_, ctx) {
          const thing = await ctx.get(Thing, { namespace: "default", name: "log" });
          await ctx.patchStatus(Thing, thing, { seen: Number(ctx.tick), count: (thing.status?.count ?? 0) + 1 });
          if (process.env.DIE && thing.status?.count === 1) process.kill(process.pid, "SIGKILL");
        },
      });`,
  });
  const doomed = spawnReplica(servers, config, [], { DIE: "1" });
  onTestFinished(() => void doomed.kill());
  expect(await doomed.exited).toBe("SIGKILL");
  const interrupted = (await kube.get(Thing, "log"))!.status!.seen!;
  const next = spawnReplica(servers, config);
  onTestFinished(async () => void (await next.stop()));

  const runs = () => readRuns(servers.natsUrl, "shop");
  await expect.poll(async () => (await runs()).length).toBeGreaterThan(2);
  expect(await watchbill(servers, "pause", "shop/report")).toContain("shop/report paused");
  const causes = (await runs()).flatMap((run) => run.causes);
  const ticks = causes.flatMap((cause) => (cause.type === "tick" ? Date.parse(cause.time) : []));
  expect(causes).toContainEqual({ type: "takeover" });
  expect(ticks).toEqual(rising(ticks));
  expect(ticks.at(-1)).toBeGreaterThan(interrupted);

  const status = await watchbill(servers, "status", "--config", config);
  expect(status).toMatch(/shop\/report +\* \* \* \* \* \* UTC +20/);
  expect(status).toMatch(/shop\/report +<all> +20\S+ +1/);
  const id = withKey(watchId(Thing), { namespace: "default", name: "log" });
  const why = () => withBus(servers.natsUrl, async (bus) => (await explain(await openLog(bus), id))?.nodes);
  await expect.poll(why).toContainEqual(expect.objectContaining({ type: "origin", reason: "tick" }));
  const replayed = await watchbill(servers, "replay", "report", "--since", "1h", "-o", "json", "--config", config);
  expect(JSON.parse(replayed)).toMatchObject({ different: 0, inconclusive: 0 });
});
