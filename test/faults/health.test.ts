import { shardOf } from "../../infra/dispatcher/work.ts";
import { openService } from "../../infra/nats/layout.ts";
import { names, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { crdName, CustomResourceDefinition } from "../support/kube.ts";
import type { Replica } from "../support/replica.ts";
import { withBus } from "../support/streams.ts";
import { PATIENT, rig } from "./rig.ts";

const test = testWithScenes();

async function expectFailing({ expect }: Scene, replica: Replica, check: string) {
  const readiness = async () => Object.values(await replica.fetch("/readyz")).join(" ");
  await expect.poll(readiness, PATIENT).toMatch(new RegExp(`^503 .*\\[-\\]${check}\\S* failed: `, "s"));
  expect((await replica.fetch("/metrics")).text).toMatch(new RegExp(`watchbill_healthy{check="${check}[^"]*"} 0`));
  expect((await replica.fetch("/healthz")).status).toBe(200);
}

async function expectClear({ expect }: Scene, replica: Replica) {
  const complaints = async () => {
    const [readiness, metrics] = await Promise.all([replica.fetch("/readyz"), replica.fetch("/metrics")]);
    return [readiness.status, metrics.text.match(/^watchbill_healthy.* 0$/gm)];
  };
  await expect.poll(complaints, PATIENT).toEqual([200, null]);
}

test.concurrent("G8: a missing bridge shows, and clears", async ({ scene, expect }) => {
  const { spawn, table, healthy } = await rig(scene);
  const bridge = spawn("bridge,audit");
  const dispatcher = await spawn("dispatcher").ready();
  await bridge.kill();
  await expectFailing(scene, dispatcher, "bridge-alive");
  expect(JSON.parse(await table("-o", "json"))).toMatchObject({ healthy: false, watches: [{ state: "stopped" }] });
  expect(await table()).toMatch(/^Not healthy:\n {2}no bridge is running\n/);

  spawn("bridge,audit");
  await expectClear(scene, dispatcher);
  await healthy();
  expect(await table()).toMatch(/^Healthy\..*Thing\S+ +whole +watching/s);
});

test.concurrent("G8: a CRD that goes away shows, and clears", async ({ scene, expect }) => {
  const { kube, Thing, create } = scene;
  const { spawn, status, table, healthy, converged } = await rig(scene);
  const replica = await spawn().ready();
  await kube.delete(CustomResourceDefinition, crdName(Thing));
  await expectFailing(scene, replica, "cache/");
  await expect.poll(status).toMatchObject({ healthy: false, watches: [{ state: "unavailable" }] });
  expect(await table()).toMatch(/Thing\S+ +whole +unavailable +\S+/);

  await kube.define(Thing);
  await expectClear(scene, replica);
  await healthy();
  await create("a");
  await converged();
});

test.concurrent("G8: NATS being down shows, and clears", async ({ scene, expect }) => {
  const { spawn, table, healthy } = await rig(scene);
  const replica = await spawn().ready();
  await scene.nats.stop();
  await expectFailing(scene, replica, "heartbeat");
  await expectFailing(scene, replica, "work/");
  await expect(table()).rejects.toThrow("cannot connect to NATS");

  await scene.nats.start();
  await expectClear(scene, replica);
  await healthy();
});

test.concurrent(
  "G8: a deleted consumer is replaced and counted, and shows for as long as it cannot be",
  async ({ scene, expect }) => {
    const { spawn, status, healthy, converged } = await rig(scene);
    const replica = await spawn().ready();
    const shard = shardOf("counter", { namespace: "default", name: "a" });
    await withBus(scene.servers.natsUrl, async (bus) => {
      const { work } = await openService(bus, "read", "test");
      const remove = async () => {
        const { consumers } = await bus.api<{ consumers: string[] }>(`CONSUMER.NAMES.${work.name}`);
        await bus.api(`CONSUMER.DELETE.${work.name}.${consumers.find((name) => name.startsWith(`shard-${shard}-`))}`);
      };
      await remove();
      await scene.create("a");
      await converged();
      expect(await replica.metric(`watchbill_interruptions_total{check="work/${shard}"}`)).toBeGreaterThan(0);

      // A work queue allows one consumer for each subject, so this one is in the way.
      replica.pause();
      await remove();
      const config = { durable_name: "squatter", filter_subject: `${work.prefix}${shard}.*`, ack_policy: "explicit" };
      await bus.api(`CONSUMER.DURABLE.CREATE.${work.name}.squatter`, { stream_name: work.name, config });
      replica.resume();
      await scene.edit("a");
      await expectFailing(scene, replica, `work/${shard}`);
      await expect.poll(async () => (await status()).problems.join()).toContain(`work/${shard}: NATS: `);
      await bus.api(`CONSUMER.DELETE.${work.name}.squatter`);
    });
    await expectClear(scene, replica);
    await healthy();
    await converged();
  },
);

test.concurrent(
  "G8: status gives lag, queue depth and failing keys, and log lines name function, key and run",
  async ({ scene, expect }) => {
    const { spawn, status, table, journal } = await rig(scene);
    const service = async () => (await status()).services[0];
    spawn("bridge,audit");
    const dispatcher = await spawn("dispatcher").ready();
    await scene.swept();
    await scene.kube.create(scene.Thing, "bad", { spec: { misbehave: "throw" } });
    const failing = [{ key: "default/bad", error: "asked to fail", nextRetry: expect.any(String) as string }];
    await expect.poll(service).toMatchObject({ lag: 0, functions: [{ name: "counter", queued: 0, failing }] });
    expect(await table()).toMatch(/test\/counter +default\/bad +\d+ +\S+Z +asked to fail/);
    expect(await dispatcher.metric('watchbill_keys{function="counter",state="failing"}')).toBe(1);

    const [own, failure] = ["counting", "run failed"].map((text) => dispatcher.logs().find(({ msg }) => msg === text));
    expect(own).toMatchObject({
      function: "counter",
      key: "default/bad",
      run: expect.stringMatching(/^\S{36}$/) as string,
    });
    expect(failure).toMatchObject({ function: "counter", key: "default/bad", run: own?.run, error: "asked to fail" });

    await scene.kube.create(scene.Thing, "slow", { spec: { sleepMs: 4000 } });
    await expect.poll(() => journal().some(({ name }) => name === "slow")).toBe(true);
    await dispatcher.kill();
    await scene.create(...names(5));
    await expect.poll(async () => (await service())?.lag).toBeGreaterThanOrEqual(5);
    expect(await service()).toMatchObject({ shards: 0, functions: [{ queued: 1 }] });
    expect(await table()).toMatch(
      /test: work is waiting for a dispatcher.*test +0 +0\/16 +[5-7]\n.*test\/counter +1 +0 +1\n/s,
    );
  },
);

test("G8: a watch that has stopped because the API server is down shows, and clears", async ({ scene, expect }) => {
  const { spawn, status, table, healthy } = await rig(scene);
  const bridge = spawn("bridge,audit");
  const dispatcher = await spawn("dispatcher").ready();
  await scene.cluster.apiServer.kill();
  try {
    await expectFailing(scene, bridge, "watch/");
    await expectFailing(scene, dispatcher, "cache/");
    await expect.poll(status).toMatchObject({ healthy: false, watches: [{ state: "failing" }] });
    expect(await table()).toMatch(/Thing\S+ +whole +failing +no answer from the API server/);
  } finally {
    await scene.cluster.apiServer.start();
  }
  await Promise.all([expectClear(scene, bridge), expectClear(scene, dispatcher)]);
  await healthy();
}, 150_000);
