import { setTimeout as sleep } from "node:timers/promises";
import { CATALOGUE } from "../../infra/project/own-package.ts";
import { readPacks } from "../../infra/project/packs.ts";
import { partsOf } from "../../infra/project/parts.ts";
import { keyOf, type Kind, type KubeObject } from "../../shared/index.ts";
import type { Kube } from "../support/kube.ts";

export type Part = "core" | "logging" | "ai";

/** The files of a user's project that has only these parts on. */
export async function packProject(on: string[], settings: object = {}) {
  const parts = partsOf((await readPacks(CATALOGUE)).get("observability")!);
  const switches = Object.fromEntries(parts.map((part) => [part, on.includes(part)]));
  return {
    "serverless.yml": JSON.stringify({ service: "opni", packs: { observability: { ...switches, ...settings } } }),
  };
}

/** Gives a workload the status that it would have with all its pods ready. */
export function markRolledOut(kube: Kube, kind: Kind, workload: KubeObject & { spec?: { replicas?: number } }) {
  const pods = workload.spec?.replicas ?? 1;
  const counts =
    kind.kind === "DaemonSet"
      ? ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"]
      : ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
  const status = Object.fromEntries(counts.map((count) => [count, pods]));
  return kube.patch(kind, keyOf(workload), { status: { ...status, observedGeneration: workload.metadata.generation } });
}

/** What a part brings to the benchmark: one resource of each kind, and whatever stands in for the rest of the world. */
export interface PartScene {
  part: Part;
  /** Other operators' kinds, which get permissive CRDs. */
  foreign: (Kind | [Kind, "Cluster"])[];
  /** Its functions that have an outside server, and so run on a timer. */
  rechecking: string[];
  /** Starts its fakes. Their settings are merged with those of the other parts. */
  start?(): Promise<{ settings: Record<string, any>; close(): Promise<void> }>;
  /** Creates the resources in an existing namespace, plays other operators and the kubelet, and ends once all are ready. */
  converge(kube: Kube, namespace: string): Promise<void>;
}

/** Reads until the answer is truthy, and gives it. For the benchmark, which has no vitest. */
export async function eventually<T>(what: string, read: () => Promise<T | undefined | false>): Promise<T> {
  for (const started = Date.now(); Date.now() - started < 60_000; await sleep(50)) {
    const value = await read();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${what}`);
}
