import type { Desired } from "../functions/context.ts";
import { hashOf } from "../json.ts";
import type {
  DaemonSet,
  Deployment,
  PersistentVolumeClaim,
  RoleBinding,
  Service,
  StatefulSet,
} from "../kinds/built-in.ts";
import type { KubeObject } from "../kinds/object.ts";
import type { DesiredOf, PodSpec, ServiceSpec } from "./kinds.ts";
import { podSpec, type PodPlan } from "./pods.ts";

type Labels = Record<string, string>;

interface Named {
  name: string;
  /** The default is the namespace of the key. */
  namespace?: string;
  /** Added to those of the selector. */
  labels?: Labels;
  annotations?: Labels;
}

export interface WorkloadPlan extends Named {
  selector: Labels;
  pod: PodPlan;
  podAnnotations?: Labels;
  /** Whatever the pods read only at start. Its hash becomes a pod annotation, so a change replaces them. */
  restartOn?: unknown;
}

interface WorkloadSpec {
  selector: { matchLabels: Labels };
  template: { metadata: { labels: Labels; annotations?: Labels }; spec: PodSpec };
}

type FieldOf<Spec> = Spec extends object ? keyof Spec : never;

type WorkloadFields = { [Field in FieldOf<(Deployment | StatefulSet | DaemonSet)["spec"]>]?: unknown };

export const CONFIG_HASH = "watchbill.dev/config-hash";

/** A Deployment, StatefulSet or DaemonSet, for `ctx.apply`. `spec` holds what only that kind has, such as `replicas`. */
export function workload<const Spec extends object = object>(
  { name, namespace, selector, annotations, pod, podAnnotations, restartOn, ...plan }: WorkloadPlan,
  // The second branch makes the compiler name a field that no workload has.
  spec?: keyof Spec extends keyof WorkloadFields ? Spec : WorkloadFields,
): Desired<KubeObject> & { spec: WorkloadSpec & Writable<Spec> } {
  const labels = { ...plan.labels, ...selector };
  const hashed = restartOn === undefined ? podAnnotations : { ...podAnnotations, [CONFIG_HASH]: hashOf(restartOn) };
  const template = { metadata: { labels, annotations: hashed }, spec: podSpec(pod) };
  return {
    metadata: { name, namespace, labels, annotations },
    spec: { ...(spec as Writable<Spec>), selector: { matchLabels: selector }, template },
  };
}

type Writable<T> = { -readonly [Field in keyof T]: Writable<T[Field]> };

export interface ServicePlan extends Named, Omit<ServiceSpec, "ports" | "selector"> {
  selector: Labels;
  /** By name: a port, or a port and its target. Those that are undefined are left out. */
  ports: Record<string, number | readonly [port: number, target: number | string] | undefined>;
}

export function service({ name, namespace, labels, annotations, ...spec }: ServicePlan): DesiredOf<typeof Service> {
  const ports = Object.entries(spec.ports).flatMap(([portName, entry]) => {
    if (entry === undefined) return [];
    const [port, targetPort] = typeof entry === "number" ? [entry, entry] : entry;
    return [{ name: portName, port, targetPort }];
  });
  return {
    metadata: { name, namespace, labels: { ...spec.selector, ...labels }, annotations },
    spec: { ...spec, ports },
  };
}

/** A claim, or a StatefulSet's claim template. An empty class means the cluster's default. */
export function volumeClaim(
  name: string,
  size: string | number,
  { storageClass, accessModes }: { storageClass?: string; accessModes?: string[] } = {},
): DesiredOf<typeof PersistentVolumeClaim> {
  return {
    metadata: { name },
    spec: {
      accessModes: accessModes?.length ? accessModes : ["ReadWriteOnce"],
      storageClassName: storageClass || undefined,
      resources: { requests: { storage: String(size) } },
    },
  };
}

/** A RoleBinding or ClusterRoleBinding that gives ServiceAccounts a role. */
export function accountBinding(
  metadata: Named,
  role: { kind: "Role" | "ClusterRole"; name: string },
  ...accounts: { name: string; namespace: string }[]
): DesiredOf<typeof RoleBinding> {
  return {
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", ...role },
    subjects: accounts.map(({ name, namespace }) => ({ kind: "ServiceAccount", name, namespace })),
  };
}
