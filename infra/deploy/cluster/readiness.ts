import { messageOf, type Condition, type Key, type KubeObject } from "../../../shared/index.ts";
import { pause } from "../../loops/waiting.ts";
import { PORTS } from "../manifests/network.ts";
import { API_VERSIONS, describe, ROLE_LABEL, typeOf, WORKLOAD_LABEL, type Rendered } from "../manifests/objects.ts";
import { SENT_ANNOTATION, type FaasFunction } from "../providers/openfaas.ts";
import { POD, type Cluster, type Named } from "./cluster.ts";

const POLL_MS = 250;

/** Says what is still awaited, or nothing. It throws if waiting cannot help. */
export type Check = () => Promise<string | undefined>;

export interface Workload {
  spec?: { replicas?: number; template?: { metadata?: { annotations?: Record<string, string> } } };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[] | null;
  };
}

interface Pod {
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: { state?: Record<string, { reason?: string; message?: string }> }[];
  };
}

/** Waits until no check has anything to say. When time runs out, the error lists what they last said. */
export async function waitFor(checks: Check[], deadline: number): Promise<void> {
  for (let pending = checks; pending.length > 0;) {
    const awaited = await Promise.all(pending.map((check) => check()));
    pending = pending.filter((_, position) => awaited[position]);
    if (pending.length === 0) return;
    if (Date.now() > deadline) throw new Error(["timed out waiting for:", ...awaited.filter(Boolean)].join("\n  "));
    await pause(POLL_MS);
  }
}

export function conditionOf(live: Workload | undefined, type: string): Condition | undefined {
  return live?.status?.conditions?.find((condition) => condition.type === type);
}

/** For an object that was applied. Kinds that need no time have no check. */
export function ready(cluster: Cluster, object: Rendered): Check[] {
  const isKnative = object.apiVersion === API_VERSIONS.KnativeService;
  if (!isKnative && !["Job", "Deployment", "StatefulSet"].includes(object.kind)) return [];
  const check: Check = async () => {
    const live = await cluster.get<Workload>(object);
    if (!live) throw new Error(`${describe(object)} has been deleted`);
    const lacking = object.kind === "Job" ? ofJob(live) : ofWorkload(live, isKnative);
    if (!lacking) return undefined;
    const label = object.kind === "Job" ? "job-name" : WORKLOAD_LABEL;
    const message = [`${describe(object)}: ${lacking}`, ...(await troubleOf(cluster, object, label))].join("; ");
    if (conditionOf(live, "Failed")?.status === "True") throw new Error(message);
    return message;
  };
  return [check];
}

/** OpenFaaS counts old replicas as available, so this asks the Deployment that it makes for a function. */
export function rolledOut(
  cluster: Cluster,
  { service: name, namespace, annotations }: Pick<FaasFunction, "service" | "namespace" | "annotations">,
): Check {
  const named = { ...typeOf("Deployment"), metadata: { namespace, name } };
  return async () => {
    const live = await cluster.get<Workload>(named);
    const isCurrent = live?.spec?.template?.metadata?.annotations?.[SENT_ANNOTATION] === annotations[SENT_ANNOTATION];
    const lacking = live && isCurrent ? ofWorkload(live, false) : "OpenFaaS has not applied this version";
    return (
      lacking && [`${describe(named)}: ${lacking}`, ...(await troubleOf(cluster, named, "faas_function"))].join("; ")
    );
  };
}

function ofJob(live: KubeObject & Workload): string | undefined {
  if (conditionOf(live, "Complete")?.status === "True") return undefined;
  const { namespace, name } = live.metadata;
  return `not complete (see kubectl logs -n ${namespace} job/${name})`;
}

function ofWorkload(live: KubeObject & Workload, isKnative: boolean): string | undefined {
  const { observedGeneration, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = live.status ?? {};
  if (observedGeneration !== live.metadata.generation) return "its controller has not seen it";
  if (isKnative) {
    const { status, message } = conditionOf(live, "Ready") ?? {};
    return status === "True" ? undefined : message || "not ready";
  }
  const wanted = live.spec?.replicas ?? 1;
  if (updatedReplicas >= wanted && replicas === updatedReplicas && availableReplicas >= wanted) return undefined;
  const refusal = conditionOf(live, "ReplicaFailure")?.message;
  return refusal ?? `${updatedReplicas} of ${wanted} pods are new, and ${availableReplicas} available`;
}

/** Why its pods do not run, such as an image that cannot be pulled or a volume that is not bound. */
async function troubleOf(cluster: Cluster, { metadata: { namespace, name } }: Named, label: string): Promise<string[]> {
  const labels = `${label}=${name}`;
  const reasons = (await cluster.list<Pod>(POD, { namespace, labels })).flatMap(({ status }) => [
    ...(status?.conditions ?? []).filter((each) => each.type === "PodScheduled" && each.status === "False"),
    ...(status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting ?? []),
  ]);
  return [...new Set(reasons.map(({ reason, message }) => [reason, message].filter(Boolean).join(": ")))];
}

export async function runningPods(cluster: Cluster, namespace: string, labels: string): Promise<Key[]> {
  const pods = await cluster.list<Pod>(POD, { namespace, labels });
  const isServing = (pod: KubeObject & Pod): boolean =>
    !pod.metadata.deletionTimestamp && conditionOf(pod, "Ready")?.status === "True";
  return pods.filter(isServing).map(({ metadata: { name } }) => ({ namespace, name }));
}

/** Every loop of these roles works. Their probes do not ask for that much. */
export function healthy(cluster: Cluster, namespace: string, roles: readonly string[]): Check {
  async function problemsOf(pod: Key): Promise<string[]> {
    const { forwardPort } = await import("../../kube/port-forward.ts");
    const forwarding = await forwardPort(async () => pod, PORTS.http);
    try {
      const response = await fetch(`http://127.0.0.1:${forwarding.port}/readyz`, {
        signal: AbortSignal.timeout(10_000),
      });
      // The bridge's watches may be another service's. A dispatcher reports on those that it needs.
      const failing = (await response.text()).split("\n").filter((line) => /^\[-\](?!watch\/)/.test(line));
      return failing.length > 0 ? [`Pod ${namespace}/${pod.name}: ${failing.join("; ")}`] : [];
    } catch (error) {
      return [`Pod ${namespace}/${pod.name}: cannot ask /readyz: ${forwarding.failure ?? messageOf(error)}`];
    } finally {
      forwarding.close();
    }
  }
  return async () => {
    if (roles.length === 0) return undefined;
    const pods = await runningPods(cluster, namespace, `${ROLE_LABEL} in (${roles.join()})`);
    return (await Promise.all(pods.map(problemsOf))).flat().join("\n  ") || undefined;
  };
}

export function gone(cluster: Cluster, named: Named): Check {
  return async () => ((await cluster.get(named)) ? `${describe(named)} to go` : undefined);
}

export function podsGone(cluster: Cluster, labels: string): Check {
  return async () => {
    const pods = await cluster.list<Pod>(POD, { labels });
    const live = pods.filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed");
    return live.length > 0 ? `${live.map(describe).join(", ")} to go` : undefined;
  };
}
