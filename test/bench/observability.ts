import { setTimeout as sleep } from "node:timers/promises";
import { Namespace, overlay } from "../../shared/index.ts";
import { aiScene } from "../observability/ai/scene.ts";
import { coreScene } from "../observability/core/scene.ts";
import { loggingScene } from "../observability/logging/scene.ts";
import { packProject, type PartScene } from "../observability/project.ts";
import { listen } from "../observability/servers.ts";
import { startTestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { createNatsClusters, writesOfOne, type Writes } from "./observability-nats.ts";
import { median, type Figure } from "./rig.ts";

const SCENES: PartScene[] = [coreScene, loggingScene, aiScene];

const REST_SECONDS = 60;
const NATS_CLUSTERS = 200;
const ROUNDS = 3;

/** A new control plane with the CRDs of these parts. Their functions run once `start` is called. */
async function withPack<T>(scenes: PartScene[], measure: (kube: Kube, start: () => Promise<Replica>) => Promise<T>) {
  const cluster = await startTestCluster();
  const kube = await connectKube(cluster.kubeconfig);
  const sink = await listen((_, response) => response.writeHead(502).end());
  const fakes = await Promise.all(scenes.map((scene) => scene.start?.()));
  let replica: Replica | undefined;
  try {
    const base: Record<string, unknown> = { serviceAddresses: { "*": sink.address } };
    const settings = fakes.reduce((all, fake) => overlay(all, fake?.settings), base);
    const config = await writeProject(
      cluster.directory,
      await packProject(
        scenes.map(({ part }) => part),
        settings,
      ),
    );
    await watchbill(cluster, "install", "--config", config);
    const foreign = scenes
      .flatMap((scene) => scene.foreign)
      .map((entry) => (Array.isArray(entry) ? entry : ([entry] as const)));
    for (const [kind, scope] of new Map(foreign.map((entry) => [entry[0].kind, entry])).values())
      await kube.define(kind, scope);
    return await measure(kube, () => (replica = spawnReplica(cluster, config)).ready());
  } finally {
    await replica?.kill();
    await Promise.all([sink, kube, ...fakes].map((server) => server?.close()));
    await cluster.stop();
  }
}

async function activityOf(replica: Replica, rechecking: string[]) {
  const sum = async (prefixes: string[]) =>
    (await Promise.all(prefixes.map(replica.metric))).reduce((a, b) => a + b, 0);
  const rechecks = await sum(rechecking.map((name) => `watchbill_runs_total{function="${name}"`));
  return {
    writes: await sum(
      ["POST", "PUT", "PATCH", "DELETE"].map((method) => `watchbill_api_requests_total{method="${method}"`),
    ),
    runs: (await replica.metric("watchbill_runs_total")) - rechecks,
    rechecks,
  };
}

/** One resource of each kind. The timer stays at 60 s, so anything that needed it to converge would show. */
export function observabilityAtRest(): Promise<Figure[]> {
  return withPack(SCENES, async (kube, start) => {
    const replica = await start();
    const rechecking = SCENES.flatMap((scene) => scene.rechecking);
    for (const { part } of SCENES) await kube.create(Namespace, part);
    const started = performance.now();
    await Promise.all(SCENES.map((scene) => scene.converge(kube, scene.part)));
    const seconds = (performance.now() - started) / 1000;
    await sleep(3000);
    const before = await activityOf(replica, rechecking);
    if (before.writes === 0 || before.runs === 0) throw new Error("the replica's counters show no work");
    await sleep(REST_SECONDS * 1000);
    const after = await activityOf(replica, rechecking);
    const [writes, runs] = [after.writes - before.writes, after.runs - before.runs];
    return [
      {
        measure: `Observability: one resource of each kind converges (${SCENES.map(({ part }) => part).join(", ")})`,
        result: `${seconds.toFixed(1)} s, ${before.writes} writes`,
        target: "before any timer, 60 s",
        met: seconds < 60,
      },
      {
        measure: `Observability: ${REST_SECONDS} s at rest`,
        result: `${writes} writes, ${runs} runs, and ${after.rechecks - before.rechecks} checks of outside servers`,
        target: "no write, no run but those checks",
        met: writes === 0 && runs === 0,
      },
    ];
  });
}

export async function natsClusterRate(): Promise<Figure[]> {
  const rounds: { ours: number; bare: number }[] = [];
  let writes: Writes | undefined;
  const timed = async (kube: Kube, own?: Writes) =>
    sleep(2000).then(() => createNatsClusters(kube, NATS_CLUSTERS, own));
  while (rounds.length < ROUNDS) {
    const ours = await withPack([coreScene], async (kube, start) => {
      await start();
      const rate = await timed(kube);
      writes ??= await writesOfOne(kube);
      return rate;
    });
    rounds.push({ ours, bare: await withPack([coreScene], (kube) => timed(kube, writes)) });
    console.error(JSON.stringify(rounds.at(-1)));
  }
  const shares = rounds.map(({ ours, bare }) => ours / bare);
  const of = (who: "ours" | "bare") => median(rounds.map((round) => round[who])).toFixed(1);
  const spread = `${Math.min(...shares).toFixed(2)} to ${Math.max(...shares).toFixed(2)}`;
  return [
    {
      measure: `Observability: ${NATS_CLUSTERS} NatsClusters, share of a bare client's rate`,
      result: `${median(shares).toFixed(2)} (${spread}); ${of("ours")} against ${of("bare")} a second`,
      target: "at least 0.70",
      met: median(shares) >= 0.7,
    },
  ];
}
