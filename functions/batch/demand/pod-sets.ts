import { isMapping } from "watchbill";
import type { Manifest, PodTemplate } from "../kinds.ts";

/** So many pods of one template. The template is the manifest's own, so editing it edits the manifest. */
export interface PodSet {
  template: PodTemplate;
  count: number;
}

type Fields = Record<string, unknown>;

function fields(value: unknown): Fields {
  return isMapping(value) ? value : {};
}

function list(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fields) : [];
}

export function countOf(value: unknown, otherwise = 1): number {
  const count = value ?? otherwise;
  if (typeof count !== "number" || !Number.isInteger(count) || count < 0) {
    throw new RangeError("a number of pods must be a whole number, and not negative");
  }
  return count;
}

/** Finds the pods of built-in workloads, Ray, Kubeflow and JobSet, and of any kind that has `spec.template`. */
export function podSetsOf(manifest: Manifest): PodSet[] {
  if (manifest.apiVersion === "v1" && manifest.kind === "Pod") return setOf(manifest, 1);
  const spec = fields(manifest.spec);
  if (manifest.apiVersion === "batch/v1") return ofJob(fields(fields(spec.jobTemplate).spec ?? spec), 1);
  const ray = fields(spec.rayClusterSpec ?? spec.rayClusterConfig ?? spec);
  const roles = Object.keys(spec).flatMap((name) =>
    name.endsWith("ReplicaSpecs") ? Object.values(fields(spec[name])) : [],
  );
  return [
    ...[spec, ...roles.map(fields)].flatMap(({ template, replicas }) => setOf(template, replicas)),
    ...setOf(fields(ray.headGroupSpec).template, 1),
    ...list(ray.workerGroupSpecs).flatMap(({ template, replicas, minReplicas, numOfHosts }) =>
      setOf(template, Math.max(countOf(replicas ?? minReplicas), countOf(minReplicas, 0)) * countOf(numOfHosts)),
    ),
    ...list(spec.replicatedJobs).flatMap(({ template, replicas }) =>
      ofJob(fields(fields(template).spec), countOf(replicas)),
    ),
  ];
}

function ofJob({ template, parallelism, completions }: Fields, jobs: number): PodSet[] {
  const atOnce = countOf(parallelism);
  return setOf(template, jobs * Math.min(atOnce, countOf(completions, atOnce)));
}

function setOf(template: unknown, count: unknown): PodSet[] {
  const isPod = Array.isArray(fields(fields(template).spec).containers);
  return isPod ? [{ template: template as PodTemplate, count: countOf(count) }] : [];
}
