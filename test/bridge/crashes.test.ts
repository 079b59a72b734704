import { expect, onTestFinished, test, vi } from "vitest";
import type { ObjectEvent } from "../../infra/events/object-event.ts";
import { pause } from "../../infra/loops/waiting.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { NANOS_PER_MS } from "../../infra/nats/pull.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { checkpointKey } from "../../infra/state/checkpoint.ts";
import { readAll } from "../support/streams.ts";
import { shareCluster, spawnRole, startRoles, type Rig } from "./rig.ts";

const setUp = shareCluster();
const realPublish = Bus.prototype.publish;

/** Stands between this process and NATS for writes whose subject matches. Returns a function that ends this. */
function interceptWrites(subjects: RegExp, intercept: (send: () => Promise<number>) => Promise<number>) {
  const spy = vi.spyOn(Bus.prototype, "publish").mockImplementation(function (this: Bus, ...args) {
    const send = () => realPublish.apply(this, args);
    return subjects.test(args[0]) ? intercept(send) : send();
  });
  onTestFinished(() => spy.mockRestore());
  return () => spy.mockRestore();
}

const counters = (events: ObjectEvent[]) =>
  events.map(({ data }) => [(data.previous as any)?.spec.n, (data.object as any).spec.n]);

/** Counts several objects up side by side until it is stopped. Stopping gives the steps that each one made. */
function burst(rig: Rig) {
  let stopped = false;
  const writers = Array.from({ length: 6 }, async (_, index) => {
    const steps: unknown[] = [[undefined, 0]];
    await rig.create(`n${index}`, { n: 0 });
    for (let n = 1; !stopped; n++) await rig.update(`n${index}`, { n }).then(() => steps.push([n - 1, n]));
    return steps;
  });
  const stop = () => ((stopped = true), Promise.all(writers));
  onTestFinished(async () => void (await stop()));
  return stop;
}

async function expectEveryStepOnce(rig: Rig, steps: unknown[][]) {
  await rig.converged();
  const seen = async () => {
    const events = await rig.events();
    return steps.map((_, index) => counters(events.filter(({ name }) => name === `n${index}`)));
  };
  await expect.poll(seen, { interval: 250 }).toEqual(steps);
  expect(rig.proxy.lists()).toHaveLength(1);
}

async function untilMoreEvents(rig: Rig) {
  const end = async () => (await rig.platform.events.info()).state.last_seq;
  await expect.poll(end, { interval: 10 }).toBeGreaterThan((await end()) + 60);
}

test("STATE holds a change before its event is sent", async () => {
  const rig = await setUp();
  await rig.bridge();
  const storedAtTheTime: string[][] = [];
  interceptWrites(/^watchbill\.events\.object/, async (send) => {
    storedAtTheTime.push((await rig.stored()).map(({ id }) => id));
    return send();
  });
  await rig.create("a", { n: 0 });
  await rig.update("a", { n: 1 });
  await rig.kube.delete(rig.kind, "a");

  await expect.poll(() => rig.events()).toHaveLength(3);
  const events = await rig.events();
  expect(storedAtTheTime).toEqual(events.map(({ id }) => [id]));
  const stored = await rig.platform.state.get(withKey(watchId(rig.kind), events[2]!));
  expect(events[2]!.statesequence).toBe(String(stored!.sequence));
});

test("J1: after a death between the two writes, the event still comes, with its previous version", async () => {
  const rig = await setUp();
  await rig.create("a", { n: 0 });
  const first = await rig.bridge();
  const { resume } = (await rig.checkpoint())!;
  const mend = interceptWrites(/^watchbill\.events\.object/, () => Promise.reject(new Error("dead")));
  await rig.update("a", { n: 1 });
  await rig.converged();
  await first.stop();
  expect(await rig.summaries()).toEqual(["created a"]);
  expect((await rig.checkpoint())!.resume).toEqual(resume);

  mend();
  await rig.update("a", { n: 2 });
  await startRoles(rig.servers);
  await expect
    .poll(async () => counters(await rig.events()))
    .toEqual([
      [undefined, 0],
      [0, 1],
      [1, 2],
    ]);
});

test("J1: a write to STATE that times out, and lands after the bridge has recovered, is still announced", async () => {
  const rig = await setUp();
  await rig.create("a", { n: 0 });
  await rig.bridge();
  const mend = interceptWrites(/^watchbill\.state\..*\.a$/, (send) => {
    mend();
    rig.proxy.once(({ verb }) => verb === "watch", send);
    return Promise.reject(new Error("NATS did not answer in time"));
  });
  await rig.update("a", { n: 1 });

  await expect
    .poll(async () => counters(await rig.events()))
    .toEqual([
      [undefined, 0],
      [0, 1],
    ]);
});

test("J2: changes that the watch repeats from an old checkpoint neither overwrite STATE nor come twice", async () => {
  const rig = await setUp();
  const first = await rig.bridge();
  const old = await rig.checkpoint();
  await rig.create("a", { n: 0 });
  await rig.update("a", { n: 1 });
  await rig.kube.delete(rig.kind, "a");
  await rig.create("a", { n: 2 });
  await rig.create("b", { n: 0 });
  await rig.kube.delete(rig.kind, "b");
  await expect.poll(() => rig.events()).toHaveLength(6);
  await first.stop();
  const objects = async () =>
    (await readAll(rig.platform.state, `${watchId(rig.kind)}.*.*`)).map(({ sequence }) => sequence);
  const [sequences, summaries] = [await objects(), await rig.summaries()];

  await rig.platform.state.put(checkpointKey(watchId(rig.kind)), old);
  await rig.bridge();
  const { resourceVersion } = (await rig.create("c")).metadata;
  await expect.poll(() => rig.checkpoint()).toMatchObject({ resume: { resourceVersion } });
  expect(rig.proxy.watches()[1]!.query.resourceVersion).toBe(old!.resume!.resourceVersion);
  expect((await objects()).slice(0, -1)).toEqual(sequences);
  expect(await rig.summaries()).toEqual([...summaries, "created c"]);
});

test("G1, G7: one object's backlog holds up no other, and a checkpoint taken meanwhile loses and repeats nothing", async () => {
  const rig = await setUp();
  await Promise.all(["hot", "quiet"].map((name) => rig.create(name, { n: 0 })));
  await rig.bridge();
  const held: { pass(): void; fail(error: Error): void }[] = [];
  const mend = interceptWrites(/^watchbill\.state\..*\.(hot|slow)$/, async (send) => {
    await new Promise<void>((pass, fail) => held.push({ pass, fail }));
    return send();
  });
  const { resourceVersion } = (await rig.update("hot", { n: 1 })).metadata;
  await expect.poll(() => held).toHaveLength(1);
  await rig.create("slow", { n: 0 });
  await rig.update("quiet", { n: 1 });
  await expect.poll(() => rig.summaries()).toContain("updated quiet");

  // STATE now gets a change from before the resume point behind one from after it.
  held[0]!.pass();
  await expect
    .poll(() => rig.checkpoint())
    .toMatchObject({ resume: { resourceVersion }, passed: [expect.any(Number)] });
  mend();
  held[1]!.fail(new Error("dead"));
  await rig.watching(2);
  await Promise.all(["hot", "quiet"].map((name) => rig.update(name, { n: 2 })));

  const steps = async () => {
    const events = await rig.events();
    return ["hot", "quiet", "slow"].map((one) => counters(events.filter(({ name }) => name === one)).join(" "));
  };
  await expect.poll(steps).toEqual([",0 0,1 1,2", ",0 0,1 1,2", ",0"]);
  expect(rig.proxy.lists()).toHaveLength(1);
});

test("J1: one object's backlog overlaps its two writes, and loses no step whichever of them fails", async () => {
  const rig = await setUp();
  await rig.create("n0", { n: 0 });
  await (await rig.bridge()).stop();
  const steps: unknown[] = [[undefined, 0]];
  for (let n = 1; n <= 60; n++) await rig.update("n0", { n }).then(() => steps.push([n - 1, n]));

  const faults: Record<number, "lost" | "unanswered"> = { 8: "lost", 19: "lost", 40: "unanswered", 61: "unanswered" };
  const writes = { made: 0, inFlight: 0, mostInFlight: 0 };
  interceptWrites(/^watchbill\.(state|events)\..*\.n0$/, async (send) => {
    const fault = faults[++writes.made];
    writes.mostInFlight = Math.max(writes.mostInFlight, ++writes.inFlight);
    const sequence = await (fault === "lost" ? Promise.resolve(0) : send()).finally(() => writes.inFlight--);
    if (fault) throw new Error(fault);
    return sequence;
  });
  await startRoles(rig.servers);
  await expectEveryStepOnce(rig, [steps]);
  expect(writes.mostInFlight).toBe(2);
  expect(JSON.stringify([await rig.stored(), await rig.events()])).not.toContain('"earlier"');
});

test("J1: a recovery that NATS no longer takes for a repeat puts no older event behind a newer one", async () => {
  const rig = await setUp();
  await rig.create("n0", { n: 0 });
  await (await rig.bridge()).stop();
  for (let n = 1; n <= 10; n++) await rig.update("n0", { n });
  const { events } = rig.platform;
  const { config } = await events.info();
  await events.bus.api(`STREAM.UPDATE.${events.name}`, { ...config, duplicate_window: 100 * NANOS_PER_MS });
  let writes = 0;
  interceptWrites(/^watchbill\.state\..*\.n0$/, (send) =>
    ++writes === 5 ? pause(1500).then(() => Promise.reject(new Error("lost"))) : send(),
  );
  await startRoles(rig.servers);
  const counts = async () => counters(await rig.events()).map(([, n]) => n);
  await expect.poll(counts).toContain(10);
  const seen = await counts();
  expect(seen.filter((n, at) => n !== seen[at - 1])).toEqual([...Array(11).keys()]);
});

test("J4: while NATS stands still during a burst, no change is discarded", async () => {
  const rig = await setUp();
  const bridge = await rig.bridge();
  const stop = burst(rig);
  await untilMoreEvents(rig);
  const pid = rig.nats.pid!;
  process.kill(pid, "SIGSTOP");
  try {
    await expect.poll(() => bridge.problems().join()).toContain("heartbeat");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await expectEveryStepOnce(rig, await stop());
});

test("J1, J2: across kill -9 of two bridges in a burst, every change comes once, in order, with its previous version", async () => {
  const rig = await setUp();
  await rig.want();
  const bridges = [];
  for (let count = 0; count < 3; count++) bridges.push(await spawnRole(rig.servers, "bridge").ready());
  await rig.watching();
  expect(rig.proxy.watches()).toHaveLength(1);
  const stop = burst(rig);
  for (const active of bridges.slice(0, 2)) {
    await untilMoreEvents(rig);
    const watches = rig.proxy.watches().length;
    await active.kill();
    await rig.watching(watches + 1);
  }
  await expectEveryStepOnce(rig, await stop());
});

test("a bridge that was paused past its lease writes nothing stale when it wakes, and becomes the standby", async () => {
  const rig = await setUp();
  await rig.want();
  const paused = await spawnRole(rig.servers, "bridge").ready();
  await rig.watching();
  const standby = await spawnRole(rig.servers, "bridge").ready();
  const stop = burst(rig);
  await untilMoreEvents(rig);
  paused.pause();
  await rig.watching(2);
  const steps = await stop();
  await expectEveryStepOnce(rig, steps);
  const stored = await rig.stored();

  paused.resume();
  await expect.poll(() => paused.lines.join()).toContain("taken for dead");
  await expect.poll(() => rig.proxy.watches().map(({ open }) => open)).toEqual([false, true]);
  expect(await rig.stored()).toEqual(stored);
  await standby.stop();
  await rig.watching(3);
  await expectEveryStepOnce(rig, steps);
});
