import { expect, test } from "vitest";
import { allReconciled, underLoad } from "../load.ts";
import { kill, podsOf } from "../pods.ts";
import { kubectl } from "../target.ts";
import { status } from "../tunnel.ts";
import { explainFailures } from "../use-service.ts";
import { WIDGETS } from "../widgets.ts";

explainFailures();

async function killAll(pods: any[]) {
  expect(pods).not.toEqual([]);
  await Promise.all(pods.map(kill));
}

async function recovers() {
  await allReconciled();
  await expect.poll(status).toMatchObject({ healthy: true });
}

test("nothing is lost when a function's pods are killed", async () => {
  await underLoad("function", async () => {
    const reconcilers = async () =>
      (await podsOf(WIDGETS, "function")).filter(({ metadata }) => !metadata.name.includes("check"));
    await expect.poll(reconcilers).not.toEqual([]);
    await killAll(await reconcilers());
  });
  await recovers();
});

test.for([
  [WIDGETS, "dispatcher"],
  ["system", "bridge"],
] as const)("nothing is lost when every pod of %s's %s is killed", async ([service, role]) => {
  expect(await underLoad(role, async () => killAll(await podsOf(service, role)))).toEqual([]);
  await recovers();
});

// One of the three leads each stream.
test.for([0, 1, 2])("nothing is lost when NATS node %i is killed", async (node, { skip }) => {
  const banner = await kubectl("logs --namespace=watchbill-system nats-0 --limit-bytes=2000");
  skip(
    /Version: +2\.9\./.test(banner),
    "NATS 2.9 can lose a follower's messages, which would fail the later scenarios",
  );
  const refused = await underLoad(`nats-${node}`, async () => {
    await killAll((await podsOf("system", "nats")).filter(({ metadata }) => metadata.name === `nats-${node}`));
    await expect.poll(() => podsOf("system", "nats")).toHaveLength(3);
    await kubectl(
      "wait pods --namespace=watchbill-system --selector=watchbill.dev/role=nats --for=condition=Ready --timeout=3m",
    );
  });
  expect(refused).toEqual([]);
  await recovers();
});
