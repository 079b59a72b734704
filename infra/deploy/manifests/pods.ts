import type { Provider, Resources } from "../../project/provider-schema.ts";
import { PORTS } from "./network.ts";
import { object, ROLE_LABEL, SERVICE_LABEL, WORKLOAD_LABEL, type Rendered } from "./objects.ts";

/** What a container is given. Mounts are read-only volumes, by the folder where they appear. */
export interface Fittings {
  env: object[];
  mounts: Record<string, { name: string; [source: string]: unknown }>;
}

export interface Pod extends Fittings {
  service: string;
  namespace: string;
  /** Also that of its ServiceAccount. */
  name: string;
  role: string;
  image: string;
  imagePullSecrets?: string[];
  args: string[];
  resources: Resources;
  annotations?: Record<string, string>;
  /** More fields for the container, and for the pod. */
  container?: object;
  spec?: object;
}

/** Long enough for every node to stop sending a pod new connections. */
export const DRAIN = { lifecycle: { preStop: { sleep: { seconds: 5 } } } };
export const HTTP_PORT = { name: "http", containerPort: PORTS.http };

export function probe(path: string, port?: string): object {
  return { httpGet: { path, port }, timeoutSeconds: 5 };
}

/** A start may take five minutes, and after it a process may be silent for one. */
export function aliveAt(path: string, port: string): object {
  return {
    startupProbe: { ...probe(path, port), periodSeconds: 1, failureThreshold: 300 },
    livenessProbe: { ...probe(path, port), periodSeconds: 10, failureThreshold: 6 },
  };
}

/** Kubernetes would expand `$(NAME)` in a value, and takes `$$` for `$`. */
export function literalEnv(env: Provider["env"] = {}): object[] {
  return Object.keys(env)
    .sort()
    .map((name) => ({ name, value: env[name]?.replaceAll("$", () => "$$") }));
}

/** Requests have defaults, and limits have none: how much is too much depends on the cluster's size. */
export function resourcesOf(cpu: string, memory: string, { requests, limits }: Resources = {}): Resources {
  const asText = (amounts: object): object =>
    Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]));
  // A default above a given limit would be refused.
  return { requests: asText({ cpu, memory, ...limits, ...requests }), limits: limits && asText(limits) };
}

export function selectorOf({ name }: Pick<Pod, "name">): Record<string, string> {
  return { [WORKLOAD_LABEL]: name };
}

/** It meets the `restricted` Pod Security Standard, with no field that Knative refuses by default. */
export function podTemplate(pod: Pod): { metadata: object; spec: object } {
  const mounts = Object.entries(pod.mounts);
  const container = {
    name: pod.role,
    image: pod.image,
    args: pod.args,
    env: pod.env.length > 0 ? pod.env : undefined,
    resources: pod.resources,
    volumeMounts: mounts.map(([mountPath, { name }]) => ({ name, mountPath, readOnly: true })),
    securityContext: {
      runAsNonRoot: true,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
    ...pod.container,
  };
  return {
    metadata: {
      labels: { [SERVICE_LABEL]: pod.service, [ROLE_LABEL]: pod.role, ...selectorOf(pod) },
      annotations: pod.annotations,
    },
    spec: {
      serviceAccountName: pod.name,
      // A Service named `nats` would otherwise set NATS_PORT and more.
      enableServiceLinks: false,
      imagePullSecrets: pod.imagePullSecrets?.map((name) => ({ name })),
      containers: [container],
      volumes: mounts.map(([, volume]) => volume),
      ...pod.spec,
    },
  };
}

/** A template whose pods keep apart where they can, and a budget that lets a drain take one at a time. */
export function replicated(kind: "Deployment" | "StatefulSet", pod: Pod, spec: object): Rendered[] {
  const { name, namespace } = pod;
  const selector = { matchLabels: selectorOf(pod) };
  const topologySpreadConstraints = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map((topologyKey) => ({
    topologyKey,
    maxSkew: 1,
    whenUnsatisfiable: "ScheduleAnyway",
    labelSelector: selector,
  }));
  const template = podTemplate({ ...pod, spec: { topologySpreadConstraints, ...pod.spec } });
  const budget = { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  return [
    object(kind, { name, namespace }, { spec: { ...spec, selector, template } }),
    object("PodDisruptionBudget", { name, namespace }, { spec: budget }),
  ];
}

export function deployment(pod: Pod, replicas: number | undefined): Rendered[] {
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } };
  return replicated("Deployment", pod, { replicas, strategy, minReadySeconds: 2, revisionHistoryLimit: 3 });
}

export function clusterService(pod: Pod, ports: object[], name = pod.name, spec: object = {}): Rendered {
  return object("Service", { name, namespace: pod.namespace }, { spec: { ...spec, selector: selectorOf(pod), ports } });
}
