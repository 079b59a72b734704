import { pause } from "../../infra/loops/waiting.ts";
import { names, testWithScenes } from "../dispatcher/scene.ts";
import { readHistory, readRuns } from "../support/streams.ts";
import { PATIENT, rig } from "./rig.ts";

const test = testWithScenes();

test("G1, G2, G3 hold when each role in turn is killed during a burst and started again", async ({ scene, expect }) => {
  const { keys, spawn, burst, healthy, expectGuarantees } = await rig(scene);
  const processes = ["bridge", "audit", "dispatcher"].map((role) => ({ role, replica: spawn(role) }));
  await scene.create(...keys);
  for (const { role, replica } of processes) {
    await replica.ready();
    await burst(() => replica.kill());
    spawn(role);
    await expectGuarantees();
  }
  await healthy();
  await scene.drained();
  const { natsUrl } = scene.servers;
  const unrecorded = async () =>
    (await readRuns(natsUrl, "test")).length - (await readHistory(natsUrl, "run.>")).length;
  await expect.poll(unrecorded).toBe(0);
});

test("G2: a replica that was paused past its lease starts no write when it wakes, and rejoins", async ({
  scene,
  expect,
}) => {
  const { spawn, journal, converged, healthy } = await rig(scene);
  const sleeper = await spawn().ready();
  await scene.kube.create(scene.Thing, "slow", { spec: { sleepMs: 1500 } });
  await expect.poll(journal, { interval: 10 }).toMatchObject([{ step: "start" }]);
  sleeper.pause();
  spawn();
  await converged();

  sleeper.resume();
  await expect.poll(() => journal().find(({ step }) => step === "refused")?.pid).toBe(sleeper.pid);
  expect(await sleeper.metric('watchbill_api_requests_total{method="PATCH"')).toBe(0);
  await scene.replicas(2);
  await healthy();
  await scene.create(...names(40));
  await converged();
  expect(journal().some(({ step, pid }) => step === "wrote" && pid === sleeper.pid)).toBe(true);
});

test("a replica that is paused past its lease in a burst, again and again, always comes back", async ({
  scene,
  expect,
}) => {
  const { keys, spawn, burst, converged } = await rig(scene);
  const sleeper = await spawn().ready();
  spawn();
  await scene.create(...keys);
  for (let round = 0; round < 2; round++) {
    await scene.replicas(2);
    await burst(() => Promise.resolve(sleeper.pause()));
    await scene.replicas(1);
    sleeper.resume();
  }
  await scene.replicas(2);
  await converged();
  expect(sleeper.isRunning()).toBe(true);
});

test("G3 holds across a crash and then a clean hand-over while the cache lags", async ({ scene, expect }) => {
  const { spawn, spawnDeafBridge, journal, expectGuarantees } = await rig(scene);
  const deafen = await spawnDeafBridge();
  const first = await spawn("dispatcher").ready();
  const readsBy = (pid: number) => journal().filter((entry) => entry.step === "start" && entry.pid === pid).length;
  await scene.kube.create(scene.Thing, "a", { spec: { sleepMs: 1000, pollMs: 100 } });
  await expect.poll(() => readsBy(first.pid), { interval: 10 }).toBe(1);
  deafen();
  await expect.poll(() => journal().some(({ step }) => step === "wrote"), { interval: 10 }).toBe(true);
  await first.kill();

  const second = spawn("dispatcher");
  await expect.poll(() => readsBy(second.pid), PATIENT).toBeGreaterThan(3);
  await second.stop();
  const third = spawn("dispatcher");
  await expect.poll(() => readsBy(third.pid), PATIENT).toBeGreaterThan(3);
  await expectGuarantees();
});

test("G3 holds across a crash once the write has waited so long for the bridge that its work was acknowledged", async ({
  scene,
  expect,
}) => {
  const { spawn, spawnDeafBridge, journal, expectGuarantees } = await rig(scene);
  const deafen = await spawnDeafBridge();
  const first = await spawn("dispatcher").ready();
  await scene.kube.create(scene.Thing, "a", { spec: { sleepMs: 1000, pollMs: 12_000 } });
  await expect.poll(journal, { interval: 10 }).toMatchObject([{ step: "start" }]);
  deafen();
  await expect
    .poll(async () => (await scene.status()).services[0]?.functions[0])
    .toMatchObject({ queued: 0, timers: 1 });
  await first.kill();

  const second = spawn("dispatcher");
  await expect.poll(() => journal().some(({ pid }) => pid === second.pid), PATIENT).toBe(true);
  await expectGuarantees();
});

test("G1, G2, G3 hold when NATS is killed during a burst and comes back", async ({ scene, expect }) => {
  const { keys, spawn, burst, healthy, expectGuarantees } = await rig(scene);
  const replicas = [spawn(), spawn()];
  await Promise.all(replicas.map((replica) => replica.ready()));
  await scene.create(...keys);
  for (const outageMs of [0, 3000]) {
    await burst(() => scene.nats.kill());
    await pause(outageMs);
    await scene.nats.start();
    await expectGuarantees();
  }
  await healthy();
  await scene.drained();
  expect(replicas.map((replica) => replica.isRunning())).toEqual([true, true]);
});
