import { rm } from "node:fs/promises";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap, defineIndex, validator, type ReadContext } from "../../shared/index.ts";
import { discover } from "../../infra/kube/resources.ts";
import { changesSince } from "../../infra/reading/recent-changes.ts";
import { Widget } from "../support/kube.ts";
import { spawnReplica, WIDGET_PROJECT } from "../support/replica.ts";
import { cluster, createWidget, kube, startWebhook, unique, useCluster, verdictsOf } from "./world.ts";

const byColour = defineIndex(ConfigMap, "colour", ({ data }) => (data?.colour ? [data.colour] : []));
const paint = (name: string, colour: string) =>
  kube.create(ConfigMap, name, { metadata: { labels: { colour } }, data: { colour } });
const keyOf = (name: string) => ({ namespace: "default", name });

/** A platform in a process of its own, and a validator that lends its context to the test. */
async function startReader() {
  const platform = spawnReplica(cluster, WIDGET_PROJECT, ["--roles", "bridge,audit"]);
  onTestFinished(async () => void (await platform.kill()));
  await platform.ready();
  let use: (ctx: ReadContext) => Promise<unknown>;
  let result: unknown;
  const reader = validator({
    for: Widget,
    reads: [ConfigMap],
    indexes: [byColour],
    validate: async (_, ctx) => void (result = await use(ctx)),
  });
  const webhook = await startWebhook({ reader });
  const requests: string[] = [];

  async function read<T>(action: (ctx: ReadContext) => Promise<T>) {
    use = action;
    requests.length = 0;
    expect(await createWidget()).toBe("allowed");
    return result as T;
  }
  const open = webhook.api.open.bind(webhook.api);
  webhook.api.open = (request) => {
    const { path, query } = request;
    if (path.includes("configmaps")) requests.push(query?.watch ? "watch" : query?.limit ? "list" : "get");
    return open(request);
  };
  const find = (colour: string) =>
    read(async (ctx) => (await ctx.find(byColour, colour)).map(({ name }) => name).sort());
  /** Reads a ConfigMap that is named after its colour in every cached way. */
  const look = (name: string) =>
    read(async (ctx) => [
      (await ctx.get(ConfigMap, keyOf(name)))?.data?.colour,
      await ctx.exists(ConfigMap, keyOf(name)),
      (await ctx.list(ConfigMap, { selector: `colour=${name}` })).length,
    ]);
  async function warm() {
    const name = unique("warm");
    await paint(name, name);
    await expect.poll(async () => [await look(name), requests]).toEqual([[name, true, 1], []]);
    // The place of the API server's cache is asked for only once the index is loaded.
    await expect.poll(async () => [await find(name), requests[0]]).toEqual([[name], "get"]);
  }
  async function expectFresh() {
    const name = unique("fresh");
    await paint(name, name);
    expect(await find(name)).toEqual([name]);
    await expect.poll(() => look(name), { interval: 300 }).toEqual([name, true, 1]);
    return name;
  }
  await warm();
  return { ...webhook, platform, requests, read, find, look, warm, expectFresh };
}

function testFind() {
  test("find sees creations, changes and deletions that the cache has not", async () => {
    const [red, a, b, c, d] = ["red", "a", "b", "c", "d"].map(unique) as [string, string, string, string, string];
    await Promise.all([paint(a, red), paint(b, red), paint(c, "other")]);
    const reader = await startReader();
    expect(await reader.find(red)).toEqual([a, b]);
    reader.platform.pause();
    await kube.delete(ConfigMap, a);
    await kube.patch(ConfigMap, b, { data: { colour: "other" } });
    await kube.patch(ConfigMap, c, { data: { colour: red } });
    await paint(d, red);
    expect(await reader.find(red)).toEqual([c, d]);
  });

  test("find never misses an object that was created just before", async () => {
    const { find } = await startReader();
    for (let round = 0; round < 25; round++) {
      const names = ["x", "y", "z"].map((name) => `${name}-${round}`);
      await Promise.all(names.map((name) => paint(name, `round-${round}`)));
      expect(await find(`round-${round}`)).toEqual(names);
    }
  });
}

async function changesFrom(resourceVersion: string) {
  const resource = await discover(kube.api, ConfigMap);
  const changes = await changesSince(kube.api, resource, "whole", resourceVersion, new AbortController().signal);
  return changes?.map(({ type, object }) => `${type} ${object.metadata.name}`);
}

describe("with the API server's watch cache", () => {
  useCluster();
  testFind();

  test("the changes since a version are exact, whatever has happened to other kinds", async () => {
    const start = (await paint("start", "none")).metadata.resourceVersion!;
    await paint("next", "none");
    await kube.delete(ConfigMap, "start");
    const elsewhere = (await kube.create(Widget, "elsewhere")).metadata.resourceVersion!;
    await expect.poll(() => changesFrom(start)).toEqual(["ADDED next", "DELETED start"]);
    expect(await changesFrom(elsewhere)).toEqual([]);
  });

  test("find does not list the kind", async () => {
    const { find, requests } = await startReader();
    const afterChange = async () => {
      const name = unique("changed");
      await paint(name, name);
      await find(name);
      return requests;
    };
    await expect.poll(afterChange).toEqual(["get", "watch"]);
  });

  test("a cached miss makes no API read, a live read does, and an undeclared kind is an error", async () => {
    const { read, look, requests } = await startReader();
    await expect.poll(async () => [await look("missing"), requests]).toEqual([[undefined, false, 0], []]);
    expect([await read((ctx) => ctx.exists(ConfigMap, keyOf("missing"), { live: true })), requests]).toEqual([
      false,
      ["get"],
    ]);
    expect(await read((ctx) => ctx.exists(ConfigMap, keyOf("../secrets"), { live: true }))).toBe(false);
    const Other = { ...ConfigMap, kind: "Pod" };
    expect(await read((ctx) => ctx.get(Other, keyOf("x")).catch(String))).toContain('add it to "reads"');
  });

  test("with the bridge dead it reads live", async () => {
    const { platform, expectFresh } = await startReader();
    await platform.kill();
    await expectFresh();
  });

  test.each(["stopped", "frozen"])("with NATS %s it reads live, and its verdicts arrive afterwards", async (how) => {
    const { name, expectFresh, warm, problems } = await startReader();
    const { nats } = cluster;
    if (how === "stopped") await nats.stop();
    else process.kill(nats.pid!, "SIGSTOP");
    try {
      await expectFresh();
      expect(await createWidget("hello", `while-${how}`)).toBe("allowed");
      await expect.poll(() => problems().join()).toContain("verdicts: ");
    } finally {
      if (how === "stopped") await nats.start();
      else process.kill(nats.pid!, "SIGCONT");
    }
    await warm();
    const recorded = async () => (await verdictsOf(name)).filter(({ key }) => key.name === `while-${how}`);
    await expect.poll(recorded).toHaveLength(1);
    await expect.poll(problems).toEqual([]);
  });

  test("after NATS is wiped nothing that was learnt from it counts", async () => {
    const { find, expectFresh, requests } = await startReader();
    await cluster.nats.stop();
    await rm(cluster.nats.dataDirectory, { recursive: true });
    const name = await expectFresh();
    await cluster.nats.start();
    const answers = new Set<string>();
    await expect.poll(async () => (answers.add((await find(name)).join()), requests[0])).toBe("get");
    expect([...answers]).toEqual([name]);
  });
});

describe("without the API server's watch cache", () => {
  useCluster({ apiServerArgs: ["--watch-cache=false"] });
  testFind();

  test("silence ends the changes where no event proves that they are all", async () => {
    const start = (await paint("start", "none")).metadata.resourceVersion!;
    await paint("next", "none");
    await kube.create(Widget, "elsewhere");
    expect(await changesFrom(start)).toEqual(["ADDED next"]);
  });

  test("a busy event loop is not taken for silence", async () => {
    async function* late() {
      await sleep(10);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
      await sleep(20);
      yield `${JSON.stringify({ type: "ADDED", object: { metadata: { name: "late", resourceVersion: "3" } } })}\n`;
    }
    const api: any = {
      json: async () => ({ metadata: { resourceVersion: "3" } }),
      open: async ({ signal }: { signal: AbortSignal }) => Readable.from(late(), { objectMode: false, signal }),
    };
    const resource = await discover(kube.api, ConfigMap);
    expect(await changesSince(api, resource, "whole", "1", new AbortController().signal)).toHaveLength(1);
  });
});
