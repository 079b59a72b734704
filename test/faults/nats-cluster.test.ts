import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { startLocalNatsCluster } from "../../infra/local/cluster.ts";
import { testWithScenes } from "../dispatcher/scene.ts";
import { withBus } from "../support/streams.ts";
import { PATIENT, rig } from "./rig.ts";

const test = testWithScenes();

test("G1, G2, G3 and the leases hold on three NATS nodes when a stream's leader is killed in a burst", async ({
  scene,
  expect,
}) => {
  const nats = await startLocalNatsCluster({ directory: await mkdtemp(join(scene.cluster.directory, "cluster-")) });
  scene.onTestFinished(() => nats.stop());
  const { keys, spawn, burst, status, healthy, expectGuarantees } = await rig(scene, nats.natsUrl);
  const holders = async () => (await status()).services[0]?.replicas.sort();
  await Promise.all([spawn().ready(), spawn().ready()]);
  await healthy();
  let before: string[] | undefined;
  await expect.poll(async () => (before = await holders()), PATIENT).toHaveLength(2);
  await scene.create(...keys);

  for (const stream of ["KV_watchbill", "WATCHBILL_STATE", "WATCHBILL_WORK_test"]) {
    const { cluster, config } = await withBus(nats.natsUrl, (bus) =>
      bus.api<{ cluster: { leader: string }; config: { num_replicas: number } }>(`STREAM.INFO.${stream}`),
    );
    expect(config.num_replicas).toBe(3);
    const leader = nats.nodes.find(({ name }) => name === cluster.leader)!;
    await burst(() => leader.kill());
    await expectGuarantees();
    await healthy();
    // A replica that had lost its lease would be back under a new id.
    await expect.poll(holders, PATIENT).toEqual(before);
    await leader.start();
    await nats.ready();
    // Until it has caught up on every stream and consumer, the loss of another node is one too many.
    await expect.poll(async () => (await fetch(`${leader.monitorUrl}/healthz`)).text(), PATIENT).toContain('"ok"');
    await healthy();
  }
  await expect.poll(async () => (await status()).services[0]?.functions[0]?.queued, PATIENT).toBe(0);
}, 300_000);
