import { expect, test } from "vitest";
import { inChunks } from "../../infra/loops/waiting.ts";
import { ConfigMap } from "../../shared/index.ts";
import type { Call } from "../support/api-proxy.ts";
import { shareCluster, startRoles, type Rig } from "./rig.ts";

const setUp = shareCluster();
const isLaterPage = ({ query }: Call) => !!query.continue;

let filled: Promise<unknown> | undefined;

/** ConfigMaps for two pages, made once. */
async function setUpTwoPages(): Promise<Rig> {
  const rig = await setUp(ConfigMap);
  const names = Array.from({ length: 520 }, (_, index) => `c${String(index).padStart(3, "0")}`);
  await (filled ??= inChunks(names, (name) => rig.kube.create(ConfigMap, name), 32));
  return rig;
}

test("W1, W2, W4, W11: a consistent list comes first, and the watch starts from the list's resourceVersion", async () => {
  const rig = await setUp();
  const item = await rig.create("a");
  const later = await rig.kube.create(ConfigMap, "moves-the-revision");
  await rig.bridge();

  expect(rig.proxy.calls.map(({ verb }) => verb).filter((verb) => verb !== "other")).toEqual(["list", "watch"]);
  expect(rig.proxy.lists()[0]!.query).toEqual({ limit: "500" });
  const { resourceVersion, timeoutSeconds, ...rest } = rig.proxy.watches()[0]!.query;
  expect(rest).toEqual({ watch: "true", allowWatchBookmarks: "true" });
  expect(BigInt(resourceVersion!)).toBeGreaterThanOrEqual(BigInt(later.metadata.resourceVersion));
  expect(Number(timeoutSeconds)).toBeGreaterThanOrEqual(300);
  expect(Number(timeoutSeconds)).toBeLessThanOrEqual(600);
  expect(await rig.events()).toMatchObject([{ origin: "list", data: { object: item } }]);
});

test("W1: a resourceVersion is passed on as text, however large", async () => {
  const rig = await setUp();
  const resourceVersion = "90071992547409931";
  rig.proxy.once(
    ({ verb }) => verb === "list",
    ({ response }) => response.end(JSON.stringify({ items: null, metadata: { resourceVersion } })),
  );
  await rig.want();
  await startRoles(rig.servers);
  await expect.poll(() => rig.proxy.watches()[0]?.query.resourceVersion).toBe(resourceVersion);
});

test("W3: an expired continue token starts the list again, and each object is announced once", async () => {
  const rig = await setUpTwoPages();
  rig.proxy.once(isLaterPage, (call) => call.refuse(410));
  await rig.bridge();

  expect(rig.proxy.lists().map(isLaterPage)).toEqual([false, true, false, true]);
  const all = await rig.kube.list(ConfigMap);
  expect((await rig.summaries()).sort()).toEqual(all.map(({ metadata }) => `created ${metadata.name}`).sort());
});

test("W3: a kind does not count as synced while a page of its first list is missing", async () => {
  const rig = await setUpTwoPages();
  const mend = rig.proxy.always((call) => isLaterPage(call) && call.refuse(500));
  await rig.want();
  const bridge = await startRoles(rig.servers);

  await expect.poll(() => rig.checkpoint()).toMatchObject({ problem: "injected 500" });
  expect(await rig.checkpoint()).not.toHaveProperty("resource");
  expect(bridge.problems()).toEqual(["watch/ConfigMap/v1: injected 500"]);
  mend();
  await expect.poll(() => rig.checkpoint()).toMatchObject({ served: true });
  await rig.converged();
});

test.for<[string, (call: Call) => unknown]>([
  ["is refused", (call) => call.refuse(500)],
  ["breaks off", ({ response }) => (response.write('{"items":['), response.destroy())],
  ["is not JSON", ({ response }) => response.end("hunter2, said the gateway")],
])("W3, S3: a relist whose second page %s deletes nothing", async ([, spoil]) => {
  const rig = await setUpTwoPages();
  const bridge = await rig.bridge();
  const before = await rig.summaries();
  rig.proxy.once(
    ({ verb }) => verb === "watch",
    (call) => call.refuse(410),
  );
  rig.proxy.once(isLaterPage, spoil);
  rig.proxy.closeWatches();

  await rig.watching(3);
  expect(rig.proxy.lists()).toHaveLength(6);
  expect(await rig.summaries()).toEqual(before);
  expect(bridge.lines.join("")).not.toContain("hunter2");
});

test("S3, S4: a relist reports what was changed, deleted, and deleted and recreated during the gap", async () => {
  const rig = await setUp();
  const [, changed, gone, old] = await Promise.all(
    ["same", "changed", "gone", "reborn"].map((name) => rig.create(name)),
  );
  await (await rig.bridge()).stop();
  await rig.update("changed", { n: 1 });
  await rig.kube.delete(rig.kind, "gone");
  await rig.kube.delete(rig.kind, "reborn");
  const reborn = await rig.create("reborn");
  rig.proxy.once(
    ({ verb }) => verb === "watch",
    (call) => call.refuse(410),
  );
  await rig.bridge();

  const events = (await rig.events()).slice(4);
  const of = (name: string) => events.filter((event) => event.name === name);
  expect(events.map(({ origin }) => origin)).toEqual(Array(4).fill("relist"));
  expect(of("changed")).toMatchObject([{ data: { object: { spec: { n: 1 } }, previous: changed } }]);
  expect(of("gone")).toMatchObject([{ type: "dev.watchbill.object.deleted", data: { object: gone } }]);
  expect(of("reborn")).toMatchObject([
    { type: "dev.watchbill.object.deleted", uid: old!.metadata.uid },
    { type: "dev.watchbill.object.created", uid: reborn.metadata.uid },
  ]);
  await rig.converged();
});

test("J1, S4: a clean restart makes no list, and catches up on all that happened while everything was down", async () => {
  const rig = await setUp();
  await rig.create("gone");
  const first = await rig.bridge();
  await rig.create("reborn");
  await rig.converged();
  await first.stop();
  await rig.nats.stop();
  await rig.kube.delete(rig.kind, "gone");
  await rig.kube.delete(rig.kind, "reborn");
  await rig.create("reborn");
  await rig.nats.start();
  await startRoles(rig.servers);

  await expect.poll(() => rig.summaries()).toHaveLength(5);
  const summaries = await rig.summaries();
  expect(summaries.filter((line) => line.endsWith("gone"))).toEqual(["created gone", "deleted gone"]);
  expect(summaries.filter((line) => line.endsWith("reborn"))).toEqual([
    "created reborn",
    "deleted reborn",
    "created reborn",
  ]);
  expect(rig.proxy.lists()).toHaveLength(1);
});
