import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ConfigMap, mutator, validator } from "../../shared/index.ts";
import { Widget } from "../support/kube.ts";
import { startBalancer } from "./balancer.ts";
import {
  addressOf,
  call,
  configurationOf,
  createWidget,
  kube,
  Mutating,
  outcomeOf,
  startWebhook,
  steadyLoad,
  strict,
  unique,
  useCluster,
} from "./world.ts";

useCluster();

const idle = mutator({ for: Widget, mutate() {} });
const extra = validator({ for: Widget, validate() {} });

async function expectNoConfiguration(name: string) {
  expect([await configurationOf(name), await kube.get(Mutating, `watchbill-${name}`)]).toEqual([undefined, undefined]);
  await expect.poll(() => createWidget("bad")).toBe("allowed");
}

/** Where each new replica listens: at a URL of its own, or behind a balancer. */
async function places(sharing: string) {
  const name = unique("test");
  if (sharing === "their own URLs") return () => Promise.resolve({ name });
  const { url, backend } = await startBalancer();
  return async () => ({ name, url, listen: await backend() });
}

const SHARING = ["their own URLs", "one URL"];

test.each(SHARING)("replicas on %s start and stop with no lost or unguarded request", async (sharing) => {
  const place = await places(sharing);
  const start = async () => startWebhook({ strict, idle }, await place());
  const first = await start();
  const load = steadyLoad();
  // The newest replica is the registered one.
  await (await start()).stop();
  const last = await start();
  await first.stop();
  expect(await load.end()).toEqual([]);
  await last.stop();
  await expectNoConfiguration(first.name);
});

test.each(SHARING)("replicas on %s that stop at the same moment leave no configuration", async (sharing) => {
  const place = await places(sharing);
  const options = [await place(), await place(), await place()];
  const replicas = await Promise.all(options.map((each) => startWebhook({ strict, idle }, each)));
  await Promise.all(replicas.map(({ stop }) => stop()));
  await expectNoConfiguration(options[0]!.name);
  expect(replicas.flatMap(({ lines }) => lines).join()).not.toContain("could not withdraw");
});

test.each(SHARING)("a rolling upgrade on %s loses no request and does not flap", async (sharing) => {
  const place = await places(sharing);
  const old = [
    await startWebhook({ strict, idle }, await place()),
    await startWebhook({ strict, idle }, await place()),
  ];
  const { name } = old[0]!;
  const load = steadyLoad(2);
  // It gains a validator and loses its only mutator.
  await startWebhook({ strict, extra }, { ...(await place()), version: "2" });
  const upgraded = (await configurationOf(name))!;
  expect(upgraded.webhooks).toHaveLength(3);

  // Long enough for the old replicas to take over if they were going to.
  await sleep(4000);
  for (const replica of old) await replica.stop();
  await expect.poll(() => kube.get(Mutating, `watchbill-${name}`)).toBeUndefined();
  expect(await load.end()).toEqual([]);
  expect((await configurationOf(name))!.metadata.generation).toBe(upgraded.metadata.generation);
});

test.each(SHARING)("a rollback on %s loses no request", async (sharing) => {
  const place = await places(sharing);
  const { name } = await startWebhook({ strict }, await place());
  const newer = await startWebhook({ strict, extra }, { ...(await place()), version: "2" });
  const load = steadyLoad(2);
  await newer.stop();
  await expect.poll(async () => (await configurationOf(name))?.webhooks.length).toBe(2);
  expect(await load.end()).toEqual([]);
});

test("a renamed function leaves no unguarded moment, although old replicas cannot answer for it", async () => {
  const place = await places("one URL");
  const old = await startWebhook({ strict }, await place());
  const load = steadyLoad(2);
  await startWebhook({ renamed: strict }, { ...(await place()), version: "2" });
  await old.stop();
  expect((await load.end()).filter((answer) => !answer.includes("try again later"))).toEqual([]);
});

test("a clean stop answers a slow call that is under way", async () => {
  let release: (() => void) | undefined;
  const slow = validator({ for: ConfigMap, validate: () => new Promise((resolve) => (release = resolve)) });
  const { name, stop } = await startWebhook({ slow }, { timeoutMs: 30_000 });
  const { url, ca } = await addressOf(name, "slow");
  const write = outcomeOf(kube.create(ConfigMap, "slow"));
  await expect.poll(() => release).toBeDefined();
  const stopped = stop();
  await expect.poll(() => outcomeOf(call({ url: new URL(url).origin, ca }))).toContain("ECONNREFUSED");
  release!();
  expect(await write).toBe("allowed");
  await stopped;
});
