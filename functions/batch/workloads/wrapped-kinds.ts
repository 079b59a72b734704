import {
  ConfigMap,
  defineKind,
  Deployment,
  formatKind,
  Job,
  metadataOf,
  NetworkPolicy,
  PersistentVolumeClaim,
  Pod,
  ReplicaSet,
  Secret,
  Service,
  StatefulSet,
  type Kind,
} from "watchbill";
import type { Settings } from "../settings.ts";

const BUILT_IN: Kind[] = [
  Deployment,
  StatefulSet,
  ReplicaSet,
  Service,
  Secret,
  ConfigMap,
  PersistentVolumeClaim,
  NetworkPolicy,
];
const COMMON = [
  { apiVersion: "ray.io/v1", kind: "RayCluster", plural: "rayclusters" },
  { apiVersion: "ray.io/v1", kind: "RayJob", plural: "rayjobs" },
  { apiVersion: "kubeflow.org/v1", kind: "PyTorchJob", plural: "pytorchjobs" },
  { apiVersion: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", plural: "jobsets" },
];

/**
 * The kinds that are watched, and for which rights are asked, by `formatKind`. Only Jobs and Pods are cached whole: for
 * the rest it is enough to hear of a change.
 */
export function wrappedKinds(settings: Settings): Map<string, Kind> {
  const others = [...BUILT_IN, ...[...COMMON, ...settings.wrappedKinds].map((kind) => defineKind(kind))];
  return new Map([...others.map(metadataOf), Job, Pod].map((kind) => [formatKind(kind), kind]));
}
