import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, test, type TestContext } from "vitest";
import { startLocalNats } from "../../infra/local/cluster.ts";
import { inChunks } from "../../infra/loops/waiting.ts";
import { openService } from "../../infra/nats/layout.ts";
import { readStatus } from "../../infra/status/status.ts";
import { defineKind } from "../../shared/index.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { startRuntime, type TestService } from "../support/runtime.ts";
import { withBus } from "../support/streams.ts";

export const names = (count: number, prefix = "k") => Array.from({ length: count }, (_, index) => prefix + index);

/** Holds runs until the test opens it. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

/** Starts one control plane for the file. The `test` that it returns gives each test a scene. */
export function testWithScenes() {
  let cluster: TestCluster;
  let kube: Kube;
  beforeAll(async () => {
    cluster = await startTestCluster();
    kube = await connectKube(cluster.kubeconfig);
  });
  afterAll(async () => {
    await kube?.close();
    await cluster?.stop();
  });

  return test.extend<{ scene: Scene }>({
    scene: async ({ task }, use) => use(await setScene(cluster, kube, task.context)),
  });
}

let kinds = 0;

/** A kind and a NATS of its own, so that tests can run side by side. */
async function setScene(cluster: TestCluster, kube: Kube, { expect, onTestFinished }: TestContext) {
  const Thing = defineKind<{ spec: { value: number }; status?: { seen?: number; count?: number; by?: string } }>({
    apiVersion: "test.example.com/v1",
    kind: `Thing${++kinds}`,
  });
  await kube.define(Thing);
  const local = await startLocalNats({ directory: await mkdtemp(join(cluster.directory, "nats-")) });
  onTestFinished(() => local.stop());
  const servers = { kubeconfig: cluster.kubeconfig, natsUrl: local.natsUrl };
  const status = () => withBus(local.natsUrl, (bus) => readStatus(bus, undefined, new AbortController().signal));
  let edits = 0;

  async function launch(service: TestService) {
    const runtime = await startRuntime(servers, service);
    onTestFinished(() => runtime.stop());
    return runtime;
  }

  /** Waits for the first sweep, which comes after readiness and would rerun the keys that a test is about to make. */
  async function swept(service = "test", functions = 1) {
    const sweeps = () =>
      withBus(local.natsUrl, async (bus) =>
        (await (await openService(bus, "read", service)).records.counts()).filter(([key]) => key.includes(".sweep.")),
      );
    await expect.poll(sweeps).toHaveLength(16 * functions);
  }

  const started = new Set<string>();
  async function start(service: TestService) {
    const { name = "test", functions } = service;
    const isFirst = !!functions && !started.has(name);
    if (isFirst) started.add(name);
    const runtime = await (await launch(service)).ready();
    if (isFirst) await swept(name, Object.keys(functions).length);
    return runtime;
  }

  return {
    expect,
    onTestFinished,
    cluster,
    kube,
    Thing,
    servers,
    nats: local.nats,
    status,
    launch,
    start,
    create: (...keys: string[]) => inChunks(keys, (name) => kube.create(Thing, name, { spec: { value: 0 } }), 16),
    edit: (...keys: string[]) => inChunks(keys, (name) => kube.patch(Thing, name, { spec: { value: ++edits } }), 16),
    /** Waits until all events so far have become work, and that work has been acknowledged. */
    drained: async () => {
      const backlog = async () =>
        (await status()).services.flatMap(({ lag, functions }) => [lag, ...functions.map(({ queued }) => queued)]);
      await expect.poll(async () => Math.max(...(await backlog()))).toBe(0);
    },
    swept,
    replicas: async (expected: number) => {
      const holders = async () => (await status()).services.map(({ replicas, shards }) => [replicas.length, shards]);
      await expect.poll(holders).toEqual([[expected, 16]]);
    },
    unreconciled: async () => {
      const things = await kube.list(Thing);
      return things.flatMap(({ metadata, status }) => (status?.seen === metadata.generation ? [] : metadata.name));
    },
  };
}

export type Scene = Awaited<ReturnType<typeof setScene>>;
