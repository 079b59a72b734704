import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer } from "node:net";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { startLocalNats, startLocalNatsCluster } from "../../infra/local/nats.ts";
import { temporaryDirectory } from "./sandbox.ts";

async function start(starter, options = {}) {
  const started = await starter({ directory: options.directory ?? (await temporaryDirectory()), ...options });
  onTestFinished(() => started.stop());
  return started;
}

async function withBucket(url, use, replicas = 1) {
  const connection = await connect({ servers: url.split(",") });
  try {
    return await use(await connection.jetstream().views.kv("bucket", { replicas }));
  } finally {
    await connection.close();
  }
}

const put = (bucket) => bucket.put("key", "value");
const get = async (bucket) => (await bucket.get("key"))?.string();

test("a server comes back with its data after a kill, and without it after a wipe", async () => {
  const { nats, natsUrl } = await start(startLocalNats);
  await withBucket(natsUrl, put);
  await nats.kill();
  expect(nats.pid).toBeUndefined();
  await nats.start();
  expect(await withBucket(natsUrl, get)).toBe("value");

  await nats.stop();
  await rm(nats.dataDirectory, { recursive: true });
  await nats.start();
  expect(await withBucket(natsUrl, get)).toBeUndefined();
});

test("only a death that nobody asked for is reported as a crash", async () => {
  const crashes = [];
  const { nats } = await start(startLocalNats, { onCrash: (error) => crashes.push(error.message) });
  await nats.stop();
  await nats.start();
  await nats.kill();
  await nats.start();
  process.kill(nats.pid, "SIGKILL");
  await expect.poll(() => crashes).toEqual([expect.stringMatching(/^nats was ended by SIGKILL.*JetStream/s)]);
});

test("a directory serves one cluster at a time", async () => {
  const directory = await temporaryDirectory();
  const first = await start(startLocalNats, { directory });
  await expect(startLocalNats({ directory })).rejects.toThrow(`is in use by process ${process.pid}`);
  await first.stop();
  expect((await start(startLocalNats, { directory })).natsUrl).toBe(first.natsUrl);
});

test("a port that something else took meanwhile is replaced", async () => {
  const directory = await temporaryDirectory();
  const first = await start(startLocalNats, { directory });
  await withBucket(first.natsUrl, put);
  await first.stop();
  const squatter = createServer().listen(Number(new URL(first.natsUrl).port), "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");

  const second = await start(startLocalNats, { directory });
  expect(second.natsUrl).not.toBe(first.natsUrl);
  expect(await withBucket(second.natsUrl, get)).toBe("value");
});

test("three nodes take a replicated bucket at once, and keep it when one is killed", async () => {
  const cluster = await start(startLocalNatsCluster);
  await withBucket(cluster.natsUrl, put, 3);
  await cluster.nodes[0].kill();
  await cluster.ready();
  await expect.poll(() => withBucket(cluster.natsUrl, get, 3)).toBe("value");

  await cluster.nodes[1].kill();
  await expect(cluster.ready()).rejects.toThrow("Too few NATS nodes");
  await cluster.nodes[0].start();
  await cluster.nodes[1].start();
  await cluster.ready();
  await expect.poll(() => withBucket(cluster.nodes[0].url, get, 3)).toBe("value");
});
