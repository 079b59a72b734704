import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { AppWrapper } from "../../functions/batch/kinds.ts";
import { HEAD, QueueLedger } from "../../functions/batch/ledger/kind.ts";
import { discover } from "../../infra/kube/resources.ts";
import { watchEvents } from "../../infra/kube/watch.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { Job } from "../../shared/index.ts";
import { addNode, oneJob } from "../batch/fixtures.ts";
import { startTestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { NODE_ROOM, waitingSpec } from "./batch-pass.ts";
import { median, residentMegabytes, serverCount, withRig, type Figure } from "./rig.ts";

const JOBS = 1000;
const NODES = 100;
const ROUNDS = 3;
const WAITING = 10_000;
const IN_TURN = 41;
const REST_MS = 10_000;

interface Queue {
  kube: Kube;
  replica: Replica;
  /** Creates a wrapper that fits. `started` resolves when a watch shows its Job. */
  submit(name: string): Promise<{ started: Promise<void> }>;
}

const each = <T>(count: number, make: (index: number) => Promise<T>) =>
  pLimit(32).map(
    Array.from({ length: count }, (_, index) => index),
    make,
  );

/** One replica with default settings and admission, on a new control plane. */
async function withQueue<T>(measure: (queue: Queue) => Promise<T>) {
  const cluster = await startTestCluster();
  const kube = await connectKube(cluster.kubeconfig);
  const config = await writeProject(cluster.directory, { "serverless.yml": "service: lab\npacks:\n  batch: {}\n" });
  await watchbill(cluster, "install", "--config", config);
  await each(NODES, (index) => addNode(kube, `node-${index}`, NODE_ROOM));
  const url = `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`;
  const replica = spawnReplica(cluster, config, ["--webhook-url", url]);
  const stop = new AbortController();
  const awaited = new Map<string, () => void>();
  const watching = (async () => {
    const resource = await discover(kube.api, Job);
    let { resourceVersion } = (await kube.api.json<any>({ path: "/apis/batch/v1/jobs" })).metadata;
    while (!stop.signal.aborted) {
      for await (const events of watchEvents(kube.api, resource, {
        resourceVersion,
        silenceMs: 600_000,
        signal: stop.signal,
      })) {
        for (const { metadata } of events.map(({ object }) => object)) {
          resourceVersion = metadata.resourceVersion;
          awaited.get(metadata.name)?.();
        }
      }
    }
  })().catch((error: unknown) => stop.signal.aborted || Promise.reject(error));

  async function submit(name: string) {
    const started = new Promise<void>((resolve) => awaited.set(name, resolve));
    await kube.create(AppWrapper, name, { spec: oneJob(name, 1, 1) });
    return { started };
  }

  try {
    await replica.ready();
    await sleep(2000);
    return await measure({ kube, replica, submit });
  } finally {
    stop.abort();
    await Promise.all([watching, replica.kill()]);
    await kube.close();
    await cluster.stop();
  }
}

async function dispatchRate({ submit }: Queue) {
  const began = performance.now();
  await Promise.all((await each(JOBS, (index) => submit(`fits-${index}`))).map(({ started }) => started));
  return (1000 * JOBS) / (performance.now() - began);
}

export async function batchThroughput(): Promise<Figure[]> {
  const rounds: { top: number; ours: number }[] = [];
  while (rounds.length < ROUNDS) {
    const top = await withRig(({ driver }) => sleep(2000).then(() => driver.createMany(3000)), { ceiling: true });
    rounds.push({ top, ours: await withQueue(dispatchRate) });
    console.error(JSON.stringify(rounds.at(-1)));
  }
  const shares = rounds.map(({ top, ours }) => ours / top);
  const [top, ours] = (["top", "ours"] as const).map((who) => median(rounds.map((round) => round[who])).toFixed(0));
  const spread = `${Math.min(...shares).toFixed(2)} to ${Math.max(...shares).toFixed(2)}`;
  return [
    {
      measure: "Batch: 1,000 one-pod Jobs with admission, share of the Widget ceiling",
      result: `${median(shares).toFixed(2)} (${spread}); ${ours} Jobs/s against ${top} Widgets/s`,
      target: "at least 0.30",
      met: median(shares) >= 0.3,
    },
  ];
}

export function batchBacklog(): Promise<Figure[]> {
  return withQueue(async ({ kube, replica, submit }) => {
    async function delay(prefix: string) {
      const times: number[] = [];
      while (times.length < IN_TURN) {
        const began = performance.now();
        await submit(`${prefix}-${times.length}`).then(({ started }) => started);
        times.push(performance.now() - began);
        await sleep(200);
      }
      return median(times);
    }

    // The empty queue must not seem slow for being the first to run the code.
    await Promise.all((await each(300, (index) => submit(`warm-${index}`))).map(({ started }) => started));
    await sleep(2000);
    const empty = await delay("alone");
    // A holder takes six of each node's eight GPUs.
    await kube.create(AppWrapper, "holder", {
      spec: oneJob("holder", NODES, { "nvidia.com/gpu": 6 }, { priority: 10 }),
    });
    await each(WAITING, (index) => kube.create(AppWrapper, `waiting-${index}`, { spec: waitingSpec(index, NODES) }));
    const writes = () =>
      serverCount(kube.api, "apiserver_request_total", "POST|PATCH|PUT|APPLY|DELETE", "appwrappers|queueledgers|jobs");
    const settle = async () => {
      for (
        let before = -1;
        before !== (before = await writes()) || (await kube.get(QueueLedger, HEAD))?.spec.orders !== "[]";
      )
        await sleep(2000);
    };
    await settle();
    const crowded = await delay("past");
    await settle();
    const before = await writes();
    await sleep(REST_MS);
    const atRest = (await writes()) - before;
    return [
      {
        measure: "Batch: delay of a wrapper that fits, with 10,000 waiting against none",
        result: `${(crowded / empty).toFixed(2)} times; ${crowded.toFixed(0)} against ${empty.toFixed(0)} ms; the replica has ${residentMegabytes(replica.pid)} MB`,
        target: "at most 3",
        met: crowded / empty <= 3,
      },
      {
        measure: "Batch: writes at rest, with 10,000 waiting",
        result: `${atRest} in ${REST_MS / 1000} s`,
        target: "none",
        met: atRest === 0,
      },
    ];
  });
}
