import {
  applyOrRecreate,
  containerPorts,
  Deployment,
  fieldsOutside,
  PrivateEnv,
  spreadOverNodes,
  StatefulSet,
  volumeClaim,
  workload,
  type Container,
  type Context,
  type Kind,
  type KubeObject,
  type Mount,
} from "watchbill";
import { PART_OF_OPNI } from "../../children.ts";
import { unsupportedHeaders, withoutSecrets } from "../../user-containers.ts";
import { camelCase, clientCertMounts, type CORTEX_TARGETS } from "../tls.ts";
import { CERTS, FALLBACK_FILE, PORTS } from "./cortex-config.ts";
import type { CortexSpec, Overrides } from "./kind.ts";

export type Target = (typeof CORTEX_TARGETS)[number] | "all";

export const RUNTIME_CONFIG = "cortex-runtime-config";
export const FALLBACK_CONFIG = "alertmanager-fallback-config";
export const CORTEX = { "app.kubernetes.io/name": "cortex", "app.kubernetes.io/instance": "cortex", ...PART_OF_OPNI };

interface Shape {
  kind: Kind;
  replicas: number;
  without?: (keyof typeof PORTS)[];
  /** It holds samples that are in no bucket yet. */
  ingests?: true;
}

export const SHAPES: Record<Target, Shape> = {
  all: { kind: StatefulSet, replicas: 1, ingests: true },
  alertmanager: { kind: StatefulSet, replicas: 3 },
  compactor: { kind: StatefulSet, replicas: 3 },
  distributor: { kind: Deployment, replicas: 1 },
  ingester: { kind: StatefulSet, replicas: 3, ingests: true },
  purger: { kind: Deployment, replicas: 1, without: ["gossip", "grpc"] },
  querier: { kind: StatefulSet, replicas: 3, without: ["gossip", "grpc"] },
  "query-frontend": { kind: Deployment, replicas: 1, without: ["gossip"] },
  ruler: { kind: Deployment, replicas: 3 },
  "store-gateway": { kind: StatefulSet, replicas: 3 },
};

export function labelsOf(target: string): Record<string, string> {
  return { ...CORTEX, "app.kubernetes.io/component": target };
}

/** Applies one target, and the Secret for its variables. */
export async function applyWorkload(
  ctx: Context,
  target: Target,
  cortex: CortexSpec,
  { image, configHash }: { image: Pick<Container, "image" | "imagePullPolicy">; configHash: string },
): Promise<KubeObject> {
  const { kind, replicas, without = [], ingests } = SHAPES[target];
  const own: Overrides = cortex.workloads?.[overridesKey(target)] ?? {};
  const name = `cortex-${target}`;
  const hidden = new PrivateEnv(`${name}-env`);
  const probe = { exec: curl("/ready"), timeoutSeconds: 5 };
  const container = {
    name: target,
    ...image,
    args: ["cortex", `-target=${target}`, "-config.file=/etc/cortex/cortex.yaml", ...(own.extraArgs ?? [])],
    env: [...hidden.hideAll(cortex.extraEnvVars), ...hidden.hideAll(own.extraEnvVars)],
    ports: containerPorts({ ...PORTS, ...Object.fromEntries(without.map((port) => [port, undefined])) }),
    securityContext: own.securityContext ?? { readOnlyRootFilesystem: true },
    readinessProbe: probe,
    // Replaying its log can take an ingester longer than any probe should wait.
    ...(!ingests && { livenessProbe: probe, startupProbe: { ...probe, failureThreshold: 60 } }),
    lifecycle: target === "ingester" ? { preStop: { exec: curl("/ingester/shutdown") } } : undefined,
    mounts: mountsOf(target),
    volumeMounts: own.extraVolumeMounts,
  };
  const pod = {
    serviceAccountName: "cortex",
    imagePullSecrets: cortex.image?.imagePullSecrets,
    affinity: own.affinity ?? spreadOverNodes({ "app.kubernetes.io/component": target }),
    terminationGracePeriodSeconds: ingests && 600,
    initContainers: withoutSecrets(own.initContainers, hidden),
    containers: [container, ...withoutSecrets(own.sidecarContainers, hidden)],
    volumes: own.extraVolumes,
  };
  const rollout =
    kind === Deployment
      ? {
          strategy: own.deploymentStrategy ?? {
            type: "RollingUpdate",
            rollingUpdate: { maxSurge: 0, maxUnavailable: 1 },
          },
        }
      : {
          serviceName: target === "store-gateway" ? `${name}-headless` : name,
          updateStrategy: own.updateStrategy,
          volumeClaimTemplates: ingests && [volumeClaim("data", "64Gi")],
        };
  const desired = workload(
    { name, selector: labelsOf(target), pod, restartOn: [configHash, await hidden.apply(ctx)] },
    { ...rollout, replicas: target === "all" ? 1 : (own.replicas ?? replicas) },
  );
  return applyOrRecreate(ctx, kind, desired);
}

/** Cortex's HTTP port wants a client certificate, which the kubelet cannot show. Its own does not name 127.0.0.1. */
function curl(path: string): { command: string[] } {
  const identity = ["--cert", `${CERTS}/client/tls.crt`, "--key", `${CERTS}/client/tls.key`];
  return { command: ["curl", "--silent", "--fail", "--insecure", ...identity, `https://127.0.0.1:8080${path}`] };
}

function mountsOf(target: Target): Mount[] {
  const secret = { secretName: "cortex-serving-cert-keys" };
  const rules = { name: "rules", mountPath: "/rules", emptyDir: {} };
  const fallback = {
    name: "fallback",
    mountPath: FALLBACK_FILE,
    subPath: "fallback.yaml",
    configMap: { name: FALLBACK_CONFIG },
  };
  return [
    { name: "data", mountPath: "/data", emptyDir: SHAPES[target].ingests ? undefined : {} },
    { name: "config", mountPath: "/etc/cortex", secret: { secretName: "cortex" } },
    { name: "runtime-config", mountPath: "/etc/cortex-runtime-config", configMap: { name: RUNTIME_CONFIG } },
    { name: "client-certs", mountPath: `${CERTS}/client`, readOnly: true, secret },
    { name: "server-certs", mountPath: `${CERTS}/server`, readOnly: true, secret },
    ...clientCertMounts("etcd"),
    ...(target === "all" || target === "ruler" ? [rules] : []),
    ...(target === "all" || target === "alertmanager" ? [fallback] : []),
  ];
}

/** Overrides that the workload's kind has no place for. One pod is all that an in-memory ring can have. */
export function unsupportedOverrides({ workloads = {} }: CortexSpec = {}): string[] {
  return Object.entries(SHAPES).flatMap(([target, { kind }]) => {
    const key = overridesKey(target);
    const {
      replicas = 1,
      updateStrategy,
      deploymentStrategy,
      sidecarContainers,
      initContainers,
    } = workloads[key] ?? {};
    const misplaced =
      kind === Deployment ? { updateStrategy } : { deploymentStrategy, replicas: target === "all" && replicas !== 1 };
    const path = `spec.cortex.workloads.${key}`;
    return [
      ...fieldsOutside(misplaced, {}, path),
      ...unsupportedHeaders(sidecarContainers, `${path}.sidecarContainers`),
      ...unsupportedHeaders(initContainers, `${path}.initContainers`),
    ];
  });
}

function overridesKey(target: string): string {
  return target === "all" ? "allInOne" : camelCase(target);
}
