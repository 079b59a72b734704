import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiClient } from "../../infra/kube/client.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { spawnReplica, watchbill, WIDGET_PROJECT, type Replica } from "../support/replica.ts";
import { startDriver, type Driver } from "./driver.ts";

/** One line of the report. `met` is undefined where there is no target. */
export interface Figure {
  measure: string;
  result: string;
  target?: string;
  met?: boolean;
}

export interface Rig {
  cluster: TestCluster;
  driver: Driver;
  /** Starts `watchbill run` with default settings. */
  spawn(config?: string, args?: string[]): Replica;
}

/** Gives a measurement a new control plane and NATS, so that none inherits another's objects. */
export async function withRig<T>(measure: (rig: Rig) => Promise<T>, options?: { ceiling: boolean }) {
  const cluster = await startTestCluster();
  const replicas: Replica[] = [];
  try {
    await watchbill(cluster, "install", "--config", WIDGET_PROJECT);
    const driver = await startDriver(cluster.kubeconfig, options);
    const spawn = (config = WIDGET_PROJECT, args?: string[]) =>
      replicas[replicas.push(spawnReplica(cluster, config, args)) - 1]!;
    return await measure({ cluster, driver, spawn }).finally(() => driver.close());
  } finally {
    await Promise.all(replicas.map((replica) => replica.kill()));
    await cluster.stop();
  }
}

export async function untilBalanced(replicas: Replica[]) {
  const shards = () => Promise.all(replicas.map((replica) => replica.metric('watchbill_healthy{check="work/')));
  while ((await shards()).some((count) => count !== 16 / replicas.length)) await sleep(100);
}

/** A size, times BENCH_SCALE. With 0.1, say, a suite that heeds it can be tried quickly. */
export function scaled(size: number) {
  const scale = Number(process.env.BENCH_SCALE ?? 1);
  if (!(scale > 0)) throw new Error("BENCH_SCALE must be a number above 0, such as 0.1");
  return Math.ceil(size * scale);
}

export function whole(value: number) {
  return Math.round(value).toLocaleString("en");
}

/** Asking can be work for what is being measured, so it takes no more than a tenth of the time. */
export async function until(what: string, holds: () => boolean | Promise<boolean>) {
  for (const started = Date.now(); Date.now() - started < 600_000;) {
    const asked = Date.now();
    if (await holds()) return;
    await sleep(Math.min(Math.max(100, 9 * (Date.now() - asked)), 1000));
  }
  throw new Error(`timed out waiting for ${what}`);
}

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

export function residentMegabytes(pid: number | undefined) {
  return Math.round(Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024);
}

/** The API server's own count of something, for Widgets and ConfigMaps. */
export async function serverCount(api: ApiClient, metric: string, verbs: string, resources = "widgets|configmaps") {
  const series = new RegExp(`^${metric}\\{.*resource="(?:${resources})".*verb="(?:${verbs})".*\\} (\\S+)$`, "gm");
  const text = await api.text({ path: "/metrics", accept: "text/plain" });
  return [...text.matchAll(series)].reduce((sum, [, value]) => sum + Number(value), 0);
}
