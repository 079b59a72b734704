import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { AppWrapper } from "../../functions/batch/kinds.ts";
import { HEAD, QueueLedger } from "../../functions/batch/ledger/kind.ts";
import { discover } from "../../infra/kube/resources.ts";
import { watchEvents } from "../../infra/kube/watch.ts";
import { ConfigMap, Job, type ObjectOf } from "../../shared/index.ts";
import { startApiProxy, type ApiProxy, type Call } from "../support/api-proxy.ts";
import type { Replica } from "../support/replica.ts";
import { addNode, configMap, job, oneJob, wrapping } from "./fixtures.ts";
import { eventually, startPack, type Pack } from "./pack.ts";

let pack: Pack;
let proxy: ApiProxy;

beforeAll(async () => {
  pack = await startPack();
  proxy = await startApiProxy(pack.cluster.kubeconfig, join(pack.cluster.directory, "proxied"));
  await pack.reset();
});

afterEach(() => pack.halt());

afterAll(async () => {
  await proxy?.stop();
  await pack?.stop();
});

const spawn = async (kubeconfig = proxy.kubeconfig) => (await pack.spawn({ kubeconfig })).ready();
const isWrite = (path: RegExp) => (call: Call) => call.method !== "GET" && path.test(call.path);
const times = (count: number, make: (index: number) => Promise<unknown>) =>
  pLimit(16).map(
    Array.from({ length: count }, (_, index) => index),
    make,
  );

/** Resolves once the replica has died in place of sending that request. */
function killAt(replica: Replica, matches: (call: Call) => boolean) {
  proxy.once(matches, ({ response }) => replica.kill().then(() => response.destroy()));
  return replica.exited;
}

test("11. crashes after the ledger's write and after the first create leave three objects and one entry", async () => {
  const first = killAt(await spawn(), isWrite(/appwrappers\/w\/status$/));
  await pack.submit("w", wrapping([configMap("one"), configMap("two"), job("three", 1, { cpu: 1 })]));
  await first;
  expect([await pack.ledger(), await pack.status("w")]).toEqual([["w"], undefined]);

  let creates = 0;
  await killAt(
    await pack.spawn({ kubeconfig: proxy.kubeconfig }),
    (call) => isWrite(/configmaps$/)(call) && ++creates === 2,
  );
  const one = await pack.kube.get(ConfigMap, "one");
  expect([!!one, await pack.kube.get(ConfigMap, "two")]).toEqual([true, undefined]);

  await spawn();
  await pack.reaches("w", { state: "Running", attempt: 1 });
  const made = [...(await pack.kube.list(ConfigMap, "default")), ...(await pack.kube.list(Job))];
  expect(made.map(({ metadata }) => metadata.name)).toEqual(["one", "two", "three"]);
  expect([made[0], await pack.ledger()]).toEqual([one, ["w"]]);
  await pack.remove("w");
  await eventually(pack.ledger, []);
});

test("after an outage, what finished is not expired, and what completed in a former member can be deleted", async () => {
  await spawn();
  await pack.start("late", oneJob("late", 1, 1, { schedulingSpec: { dispatchDuration: { limit: 3600 } } }));
  await pack.halt();
  await pack.complete("late");
  await pack.kube.patch(AppWrapper, "late", {
    status: { controllerfirstdispatchtimestamp: "2020-01-01T00:00:00.000000Z" },
  });
  await spawn();
  await pack.reaches("late", { state: "Completed" });
  expect(await pack.kube.get(Job, "late")).toBeDefined();

  await pack.kube.patch(AppWrapper, "late", { status: { cluster: "former" } });
  await pack.reset();
  await eventually(pack.ledger, []);
});

test("11. a decider that stalls before its write changes nothing; and a lost ledger is rebuilt", async () => {
  const stalled = await spawn();
  await sleep(600);
  let letThrough = () => {};
  const held = new Promise<Call>((resolve) =>
    proxy.once(isWrite(/queueledgers/), async (call) => {
      // By then its request has left it whole.
      await sleep(100);
      stalled.pause();
      resolve(call);
      await new Promise<void>((release) => (letThrough = release));
    }),
  );
  await pack.submit("early", oneJob("early", 2, 4));
  const { response } = await held;
  await pack.submit("urgent", oneJob("urgent", 2, 4, { priority: 1 }));
  await spawn(pack.cluster.kubeconfig);
  await pack.runs("urgent");

  letThrough();
  await eventually(async () => response.writableEnded && response.statusCode, 409);
  stalled.resume();
  await pack.waits("early", /8 needed, 0 free/);
  expect(await pack.ledger()).toEqual(["urgent"]);

  await pack.dropLedger();
  await eventually(pack.ledger, ["urgent"]);
  await pack.kube.patch(QueueLedger, HEAD, { spec: { entries: "damaged" } });
  await eventually(pack.ledger, ["urgent"]);
  await pack.waits("early", /cpu/);
  await pack.reset();
});

test("10. three replicas on late and doubled events never admit too much, nor anything twice", async () => {
  let delayMs = 0;
  const end = proxy.always((call) => {
    let sent: Promise<unknown> = Promise.resolve();
    call.onLine = (line) => {
      const due = sleep(delayMs);
      sent = sent.then(() => due).then(() => call.open && call.response.write(Buffer.concat([line, line])));
    };
  });
  await Promise.all([spawn(), spawn(), spawn()]);

  const created: string[] = [];
  const unfinished = new Set<string>();
  let most = 0;
  let completing = false;
  const stop = new AbortController();
  const { metadata } = await pack.kube.api.json<any>({ path: "/apis/batch/v1/jobs" });
  const options = { resourceVersion: metadata.resourceVersion, silenceMs: 300_000, signal: stop.signal };
  const watching = (async () => {
    for await (const events of watchEvents(pack.kube.api, await discover(pack.kube.api, Job), options)) {
      for (const { type, object } of events) {
        const { name } = object.metadata;
        if ((object as ObjectOf<typeof Job>).status?.completionTime) unfinished.delete(name);
        if (type !== "ADDED") continue;
        created.push(name);
        most = Math.max(most, unfinished.add(name).size);
        if (completing) await pack.complete(name);
      }
    }
  })().catch((error) => stop.signal.aborted || Promise.reject(error));

  delayMs = 3000;
  await times(200, (index) => pack.submit(`w${index}`, oneJob(`w${index}`, 1, 1)));
  await eventually(async () => created.length, 8, 60_000);
  await sleep(delayMs);
  expect(created).toHaveLength(8);

  // At 3 s a hop, the other 24 rounds would take minutes.
  [delayMs, completing] = [10, true];
  await Promise.all([...unfinished].map((name) => pack.complete(name)));
  await eventually(async () => new Set(created).size, 200, 150_000);
  await eventually(pack.ledger, []);
  stop.abort();
  await watching;
  end();
  expect([most, created.length]).toEqual([8, 200]);
}, 240_000);

test("23. many start past those that never can, the ledger spreads over chunks, and then nothing is written", async () => {
  const namespace = "default";
  await times(100, (index) => addNode(pack.kube, `big-${index}`, { cpu: 32 }));
  const replica = await spawn(pack.cluster.kubeconfig);
  await times(50, (index) => pack.submit(`never-${index}`, oneJob(`never-${index}`, 1, 64, { priority: 1 })));
  await times(150, (index) => pack.submit(`fits-${index}`, oneJob(`fits-${index}`, 1, 1)));
  const states = async () => (await pack.kube.list(AppWrapper, namespace)).map(({ status }) => status?.queuejobstate);
  const count = async (state: string) => (await sleep(300), (await states()).filter((each) => each === state).length);
  await eventually(() => count("Dispatched"), 150, 120_000);
  await eventually(() => count("Backoff"), 50);
  await eventually(() => pack.kube.get(QueueLedger, HEAD), { spec: { orders: "[]" } });
  expect((await pack.kube.list(QueueLedger)).length).toBeGreaterThan(1);
  expect(await pack.ledger()).toHaveLength(150);

  await sleep(500);
  const writes = async () =>
    (await replica.metric('watchbill_api_requests_total{method="P')) +
    (await replica.metric('watchbill_api_requests_total{method="D'));
  const before = await writes();
  // It causes a pass, which changes how much is free and no one's reason to wait.
  await addNode(pack.kube, "one-more");
  await sleep(2000);
  expect(await writes()).toBe(before);

  await times(150, (index) => pack.complete(`fits-${index}`));
  await eventually(pack.ledger, [], 60_000);
  await eventually(async () => (await pack.kube.list(QueueLedger)).length, 1);
}, 240_000);
