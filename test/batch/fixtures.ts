import { Node } from "../../shared/index.ts";
import type { Kube } from "../support/kube.ts";

export function podSpec(requests: object, rest: object = {}) {
  // Kubernetes wants an extended resource's limit to equal its request.
  const limits = Object.fromEntries(Object.entries(requests).filter(([name]) => name.includes("/")));
  return {
    restartPolicy: "Never",
    containers: [{ name: "main", image: "work", resources: { requests, limits } }],
    ...rest,
  };
}

export function job(name: string, parallelism: number, requests: object, spec: object = {}) {
  const template = { spec: podSpec(requests) };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec: { parallelism, template, ...spec } };
}

export function configMap(name: string) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { made: "by a wrapper" } };
}

/** A wrapper's spec. An entry is a manifest, or a whole item if it has `generictemplate`. */
export function wrapping(items: object[], spec: object = {}) {
  const GenericItems = items.map((item) => ("generictemplate" in item ? item : { generictemplate: item }));
  return { resources: { GenericItems }, ...spec };
}

/** One Job of so many pods, which completes the wrapper. A number is cpu. */
export function oneJob(name: string, pods: number, each: number | object, spec: object = {}) {
  const generictemplate = job(name, pods, typeof each === "number" ? { cpu: each } : each);
  return wrapping([{ generictemplate, completionstatus: "Complete" }], spec);
}

/** A Ready node without the taint that the API server gives a new one. */
export async function addNode(kube: Kube, name: string, room: object = {}, labels: object = {}) {
  const allocatable = { cpu: 4, memory: "16Gi", pods: 110, ...room };
  const status = { allocatable, capacity: allocatable, conditions: [{ type: "Ready", status: "True" }] };
  await kube.create(Node, name, { metadata: { labels }, status });
  await kube.patch(Node, name, { spec: { taints: null } });
}

/** What the Job controller writes when all pods have succeeded. */
export function completeStatus() {
  const now = new Date().toISOString();
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  return { status: { startTime: now, completionTime: now, conditions } };
}
