import { afterAll, beforeAll, describe, it } from "vitest";
import { openPlatform, openService } from "../../infra/nats/layout.ts";
import { readStatus } from "../../infra/status/status.ts";
import { anyKind } from "../functions/world.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, writeProject, type Replica } from "../support/replica.ts";
import { startRuntime, type TestRuntime } from "../support/runtime.ts";
import { withBus } from "../support/streams.ts";
import { startReceiver, type Receiver } from "./receiver.ts";

const [Parcel, Bomb, Memo, Latecomer] = ["Parcel", "Bomb", "Memo", "Latecomer"].map((kind) => anyKind(kind));
const forever = new AbortController().signal;

let cluster: TestCluster;
let kube: Kube;
let receiver: Receiver;
let platform: TestRuntime;
const replicas: Replica[] = [];

beforeAll(async () => {
  [cluster, receiver] = await Promise.all([startTestCluster(), startReceiver()]);
  kube = await connectKube(cluster.kubeconfig);
  platform = await startRuntime(cluster, { roles: ["bridge"] });
  await Promise.all([platform.ready(), ...[Parcel, Bomb, Memo].map((kind) => kube.define(kind!))]);
});

afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.kill()));
  await platform?.stop();
  receiver?.close();
  await kube?.close();
  await cluster?.stop();
});

const project = (config: object, files = {}) =>
  writeProject(cluster.directory, { "serverless.yml": JSON.stringify(config), ...files });
const urlSink = (name: string, kind: string) => ({
  [name]: {
    url: `${receiver.url}/${name}`,
    kinds: [{ apiVersion: "test.example.com/v1", kind }],
    delivery: { retry: 10_000, backoffDelay: 0.1, backoffMax: 0.1 },
  },
});
const spawn = (config: string) => replicas[replicas.push(spawnReplica(cluster, config, ["--roles=dispatcher"])) - 1]!;
const sinksOf = (service: string) =>
  withBus(cluster.natsUrl, async (bus) => (await readStatus(bus, service, forever)).services[0]!.sinks);

describe.concurrent("sinks", () => {
  it("lose no event and skip none ahead, through a crash, a hand-over and a time with no replica", async ({
    expect,
  }) => {
    const config = await project({ service: "post", sinks: { ...urlSink("a", "Parcel"), ...urlSink("b", "Parcel") } });
    const names = ["p0", "p1", "p2", "stuck"];
    let cured = false;
    receiver.answers.set("a", ({ event }) => (event.name === "stuck" && !cured ? 503 : 202));
    let last = 0;
    const advance = async (steps: number) => {
      for (const end = last + steps; last < end;) {
        const spec = { step: ++last };
        await Promise.all(names.map((name) => kube.patch(Parcel!, name, { spec })));
      }
    };
    const first = await spawn(config).ready();
    const second = spawn(config);
    await Promise.all(names.map((name) => kube.create(Parcel!, name, { spec: { step: 0 } })));
    await Promise.all([advance(10), second.ready()]);
    await Promise.all([advance(10), first.kill()]);
    await expect.poll(() => ["a", "b"].map((sink) => receiver.steps(sink, "p0").at(-1))).toEqual([20, 20]);
    await advance(5);
    await second.stop();
    const atStop = receiver.steps("b", "p0");
    await advance(5);
    expect((await sinksOf("post"))[0]).toMatchObject({ name: "a", failing: 1, lag: expect.toSatisfy((n) => n >= 20) });
    cured = true;
    const third = spawn(config);

    for (const sink of ["a", "b"]) {
      for (const name of names) {
        await expect.poll(() => receiver.steps(sink, name).at(-1)).toBe(last);
        const steps = receiver.steps(sink, name);
        expect(steps.filter((each, index) => each > (steps[index - 1] ?? -1) + 1)).toEqual([]);
      }
    }
    // A clean stop repeats nothing.
    expect(receiver.steps("b", "p0")[atStop.length]).toBe(atStop.at(-1) + 1);
    await third.stop();
  });

  it("make a dead letter of an event that keeps crashing the process, and of no other", async ({ expect }) => {
    const handler = `
      import { defineKind, sink } from "watchbill";
      export default sink({
        for: defineKind({ apiVersion: "test.example.com/v1", kind: "Bomb" }),
        handle: ({ object }, ctx) => object.spec.live ? process.exit(7) : ctx.log.info("handled " + object.metadata.name),
      });`;
    const config = await project({ service: "squad", functions: { defuse: { handler: "a.ts" } } }, { "a.ts": handler });
    let replica = await spawn(config).ready();
    for (const name of ["before", "live", "after"]) await kube.create(Bomb!, name, { spec: { live: name === "live" } });
    for (let crash = 0; crash < 4; crash++) {
      expect(await replica.exited).toBe(7);
      replica = spawn(config);
    }
    await expect.poll(() => sinksOf("squad")).toMatchObject([{ deadLetters: 1, lag: 0, failing: 0 }]);
    expect(replicas.flatMap(({ lines }) => lines).join()).toMatch(/handled before.*handled after/);
    expect(await replica.stop()).toBe(0);
  });

  it("clear a renamed sink's cursor and reader, and send the objects of a kind that arrives late", async ({
    expect,
  }) => {
    const cursors = () =>
      withBus(cluster.natsUrl, async (bus) => [
        ...(await (await openService(bus, "read", "names")).records.entries("sink.>", forever)).keys(),
      ]);
    const readers = () =>
      withBus(cluster.natsUrl, async (bus) => {
        const { consumers } = await bus.api<any>("CONSUMER.LIST.WATCHBILL_EVENTS");
        return consumers.filter(({ config }: any) => config.filter_subject.includes("Latecomer")).length;
      });
    const old = spawn(await project({ service: "names", sinks: urlSink("old", "Latecomer") }));
    await expect.poll(readers).toBe(1);
    await kube.define(Latecomer!);
    await kube.create(Latecomer!, "early", { spec: { step: 0 } });
    await expect.poll(() => receiver.steps("old", "early")).toEqual([0]);

    const renamed = await spawn(await project({ service: "names", sinks: urlSink("new", "Latecomer") })).ready();
    await kube.patch(Latecomer!, "early", { spec: { step: 1 } });
    expect(await cursors()).toHaveLength(2);
    await old.stop();
    await expect.poll(cursors).toEqual([expect.stringMatching(/^sink\.new\./)]);
    await expect.poll(() => receiver.steps("new", "early")).toEqual([1]);
    await expect.poll(readers).toBe(1);
    await renamed.stop();
  });
});

it("tells a sink of events that EVENTS has dropped, and carries on", async ({ expect }) => {
  const sinks = { ...urlSink("away", "Memo"), ...urlSink("retrying", "Memo") };
  const config = await project({ service: "memos", sinks });
  const expire = () => withBus(cluster.natsUrl, async (bus) => (await openPlatform(bus, "read")).events.purge(">"));
  const gapsAt = (sink: string) => receiver.at(sink).filter(({ event }) => event.type === "dev.watchbill.sink.gap");
  receiver.answers.set("retrying", ({ event }) =>
    event.name === "unread" && event.data.object.spec.step < 2 ? 503 : 202,
  );

  await (await spawn(config).ready()).stop();
  await kube.create(Memo!, "lost", { spec: { step: 0 } });
  await expect.poll(() => sinksOf("memos")).toMatchObject([{ lag: 1, gaps: 0 }, { lag: 1 }]);
  await expire();
  const replica = await spawn(config).ready();
  await kube.create(Memo!, "unread", { spec: { step: 0 } });
  await expect.poll(() => receiver.steps("away", "unread")).toEqual([0]);
  await expect
    .poll(() => gapsAt("away"))
    .toMatchObject([{ event: { data: { kind: "Memo", reason: "events expired before they were delivered" } } }]);

  // This time only the sink that is still retrying an event loses anything.
  await expect.poll(() => sinksOf("memos")).toMatchObject([{ lag: 0 }, { failing: 1 }]);
  await expire();
  await kube.patch(Memo!, "unread", { spec: { step: 2 } });
  await expect.poll(() => receiver.steps("retrying", "unread")).toEqual([2]);
  await expect.poll(() => sinksOf("memos")).toMatchObject([{ gaps: 1 }, { gaps: 2, lastGap: { kind: "Memo" } }]);
  expect(await replica.metric("watchbill_sink_gaps_total")).toBe(3);
});
