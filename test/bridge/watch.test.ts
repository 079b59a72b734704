import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { formatKind } from "../../shared/index.ts";
import { statusOf, type Call } from "../support/api-proxy.ts";
import { shareCluster, startRoles, type Rig } from "./rig.ts";

const setUp = shareCluster();
const isWatch = ({ verb }: Call) => verb === "watch";
const line = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;

/** A bridge whose watch has seen one change, so that a clean close is no failure. */
async function setUpWatching(options?: Parameters<Rig["bridge"]>[0]) {
  const rig = await setUp();
  const bridge = await rig.bridge(options);
  const { resourceVersion } = (await rig.create("a")).metadata;
  await expect.poll(() => rig.summaries()).toEqual(["created a"]);
  return { rig, bridge, resourceVersion, watch: await rig.watching() };
}

test("W4: a bookmark moves the resume point and is no event", async () => {
  const { rig, watch } = await setUpWatching();
  const resourceVersion = String(BigInt(watch.query.resourceVersion!) + 1000n);
  watch.response.end(line("BOOKMARK", { ...rig.kind, metadata: { resourceVersion } }));

  await expect.poll(() => rig.proxy.watches()[1]?.query.resourceVersion).toBe(resourceVersion);
  await expect.poll(() => rig.checkpoint()).toMatchObject({ resume: { resourceVersion } });
  expect(await rig.summaries()).toEqual(["created a"]);
});

test("W5: watches that are closed in the middle of a burst resume with no list, gap or repeat", async () => {
  const rig = await setUp();
  rig.proxy.always((call) => {
    let left = 7;
    call.onLine = (text) => (--left > 0 ? call.response.write(text) : call.response.end(text));
  });
  const bridge = await rig.bridge();
  const names = Array.from({ length: 60 }, (_, index) => `n${index}`);
  await Promise.all(names.map((name) => rig.create(name)));

  await rig.converged();
  await expect.poll(async () => (await rig.summaries()).sort()).toEqual(names.map((name) => `created ${name}`).sort());
  expect(rig.proxy.watches().length).toBeGreaterThan(8);
  expect(rig.proxy.lists()).toHaveLength(1);
  expect(bridge.lines.join("")).not.toContain("cannot watch");
});

test("W5, W7: watches that end at once count as failures, and are retried ever more slowly", async () => {
  const rig = await setUp();
  rig.proxy.always((call) => isWatch(call) && call.response.end());
  await rig.want();
  const bridge = await startRoles(rig.servers);

  await expect.poll(() => rig.proxy.watches().length).toBe(3);
  const [first, second, third] = rig.proxy.watches().map(({ at }) => at);
  expect(second! - first!).toBeGreaterThan(790);
  expect(third! - second!).toBeGreaterThan(1590);
  await expect.poll(() => bridge.problems().join()).toContain("closed the watch at once");
});

test("W6: an ERROR event with 410 causes a relist, keeps the events before it, and is never stored", async () => {
  const { rig, watch } = await setUpWatching();
  watch.onLine = (text) => watch.response.end(text.toString() + line("ERROR", statusOf(410)));
  await rig.create("b");

  await rig.watching(2);
  expect(rig.proxy.lists()).toHaveLength(2);
  expect(await rig.events()).toMatchObject([{ name: "a" }, { name: "b", origin: "watch" }]);
  await rig.converged();
});

test.for([
  ...[401, 403, 429, 503].map((code) => ({ code, lists: 1 })),
  ...[400, 410, 500, 502, 504].map((code) => ({ code, lists: 2 })),
])(
  "W6, W7: a watch that is refused with $code is reported, and brings the lists to $lists",
  async ({ code, lists }) => {
    const { rig, bridge, resourceVersion } = await setUpWatching();
    rig.proxy.once(isWatch, (call) => call.refuse(code));
    rig.proxy.closeWatches();
    await expect.poll(() => bridge.problems()).toEqual([`watch/${formatKind(rig.kind)}: injected ${code}`]);
    await rig.create("b");

    await expect.poll(() => rig.summaries()).toEqual(["created a", "created b"]);
    expect(rig.proxy.lists()).toHaveLength(lists);
    expect((await rig.watching(3)).query.resourceVersion === resourceVersion).toBe(lists === 1);
    await expect.poll(() => bridge.problems()).toEqual([]);
    await expect.poll(() => rig.checkpoint()).not.toHaveProperty("problem");
  },
);

test("W8: a 429 with Retry-After is tried again after that time, and is no failure", async () => {
  const { rig, bridge } = await setUpWatching();
  rig.proxy.once(isWatch, (call) => call.refuse(429, { "retry-after": "2" }));
  rig.proxy.closeWatches();

  const { at } = await rig.watching(3);
  expect(at - rig.proxy.watches()[1]!.at).toBeGreaterThan(1990);
  expect(bridge.lines.join("")).not.toContain("cannot watch");
});

test("W8: Retry-After is followed ten times for one request, and then it has failed", async () => {
  const { rig, bridge } = await setUpWatching();
  rig.proxy.always((call) => isWatch(call) && call.refuse(503, { "retry-after": "0" }));
  rig.proxy.closeWatches();

  await expect.poll(() => bridge.problems().join(), { interval: 5 }).toContain("injected 503");
  expect(rig.proxy.watches()).toHaveLength(1 + 11);
});

test("W9: a silent watch is reopened from the same resourceVersion, and quiet is no failure", async () => {
  const { rig, bridge, watch, resourceVersion } = await setUpWatching({ watchSilenceMs: 2000 });
  const lastContact = async () => (await bridge.telemetry.metrics.lastContact.get()).values[0]!.value;
  const before = await lastContact();
  watch.onLine = () => {};
  await rig.create("b");

  await expect.poll(() => rig.summaries()).toEqual(["created a", "created b"]);
  expect(rig.proxy.watches().at(-1)!.query.resourceVersion).toBe(resourceVersion);
  expect(watch.open).toBe(false);
  expect(await lastContact()).toBeGreaterThan(before);
  expect(rig.proxy.lists()).toHaveLength(1);
  expect(bridge.lines.join("")).not.toContain("cannot watch");
});

test("W9: a watch that gets no answer at all is given up and tried again", async () => {
  const { rig } = await setUpWatching({ watchSilenceMs: 2000 });
  rig.proxy.once(isWatch, ({ response }) => new Promise((resolve) => response.on("close", resolve)));
  rig.proxy.closeWatches();
  await rig.create("b");

  await expect.poll(() => rig.summaries()).toEqual(["created a", "created b"]);
  expect(rig.proxy.lists()).toHaveLength(1);
});

test.for(["end", "destroy"] as const)(
  "W7, W10: a line that is cut inside a character by the connection's %s is dropped, and comes again whole",
  async (how) => {
    const { rig, watch, resourceVersion } = await setUpWatching();
    watch.onLine = (text) =>
      watch.response.write(text.subarray(0, text.indexOf("⚓") + 1), () => watch.response[how]());
    await rig.create("b", { text: "⚓" });

    await rig.converged();
    expect(rig.proxy.watches()[1]!.query.resourceVersion).toBe(resourceVersion);
    expect(rig.proxy.lists()).toHaveLength(1);
  },
);

test("W10: a character that is split between chunks arrives whole", async () => {
  const { rig, watch } = await setUpWatching();
  watch.onLine = (text) => {
    const cut = text.indexOf("⚓") + 1;
    watch.response.write(text.subarray(0, cut));
    void sleep(50).then(() => watch.response.write(text.subarray(cut)));
  };
  await rig.create("b", { text: "⚓" });

  await rig.converged();
  expect(rig.proxy.watches()).toHaveLength(1);
});

test("W10: an object of the wrong kind is reported and skipped", async () => {
  const { rig, bridge, watch } = await setUpWatching();
  watch.response.write(line("ADDED", { kind: "Pod", metadata: { name: "stray", uid: "1", resourceVersion: "1" } }));
  await rig.create("b");

  await expect.poll(() => rig.summaries()).toEqual(["created a", "created b"]);
  expect(bridge.lines.join("")).toContain("wrong kind");
});

test.for(["hunter2\n", "null\n"])("W10: the line %j causes a relist, and is not logged", async (text) => {
  const { rig, bridge, watch } = await setUpWatching();
  watch.response.write(text);

  await rig.watching(2);
  expect(rig.proxy.lists()).toHaveLength(2);
  expect(bridge.lines.join("")).not.toContain("hunter2");
});

test("W7, W10: a token file that is wrong, then missing, is reported, and read again once it has rotated", async () => {
  const rig = await setUp();
  const config = JSON.parse(await readFile(rig.proxy.kubeconfig, "utf8"));
  const [{ token }, tokenFile] = [config.users[0].user, join(rig.directory, "token")];
  config.users[0].user = { tokenFile };
  await writeFile(rig.proxy.kubeconfig, JSON.stringify(config));
  await writeFile(tokenFile, "expired");
  await rig.create("a");
  await rig.want();
  await startRoles(rig.servers);

  await expect.poll(async () => (await rig.checkpoint())?.problem).toBe("Unauthorized");
  await rm(tokenFile);
  await expect.poll(async () => (await rig.checkpoint())?.problem).toContain("cannot get credentials");
  await writeFile(tokenFile, `${token}\n`);
  await rig.converged();
});

test("W5: if the API server's start time is forbidden, a clean close resumes and only a broken link relists", async () => {
  const rig = await setUp();
  rig.proxy.always((call) => call.path === "/metrics/slis" && call.refuse(403));
  await rig.bridge();
  await rig.create("a");
  await rig.converged();
  rig.proxy.closeWatches();
  const second = await rig.watching(2);
  expect(rig.proxy.lists()).toHaveLength(1);

  second.response.destroy();
  await rig.watching(3);
  expect(rig.proxy.lists()).toHaveLength(2);
});
