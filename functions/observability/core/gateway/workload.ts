import {
  applyOrRecreate,
  containerPorts,
  Deployment,
  envVars,
  fromField,
  PrivateEnv,
  service,
  workload,
  type Container,
  type Context,
  type DesiredOf,
  type Service,
} from "watchbill";
import type { NatsWiring } from "../../nats.ts";
import type { ServiceMonitor } from "../../prometheus.ts";
import { clientCertMounts } from "../tls.ts";
import { SERVING_SECRET } from "./certificates.ts";
import type { Ports } from "./config.ts";
import type { Gateway } from "./kind.ts";
import { ACCOUNT } from "./rbac.ts";

export const NAME = "opni-gateway";
export const PUBLIC_SERVICE = "opni";
export const selector = { "app.kubernetes.io/name": NAME };
const PUBLIC = { "service-type": "public" };
const defaultMode = 0o400;

export async function applyDeployment(
  ctx: Context,
  { apiVersion, metadata, spec }: Gateway,
  parts: { image: Pick<Container, "image" | "imagePullPolicy">; ports: Ports; config: string; nats: NatsWiring },
): Promise<void> {
  const hidden = new PrivateEnv(`${NAME}-env`);
  const { nodeSelector, tolerations, affinity, alerting } = spec;
  const probe = { httpGet: { path: "/healthz", port: "metrics" }, periodSeconds: 10, failureThreshold: 3 };
  const own = {
    POD_NAMESPACE: fromField("metadata.namespace"),
    GATEWAY_NAME: metadata.name,
    GATEWAY_API_VERSION: apiVersion,
  };
  const container = {
    name: "gateway",
    ...parts.image,
    command: ["opni"],
    args: ["gateway"],
    ports: containerPorts(parts.ports),
    env: [...hidden.hideAll(spec.extraEnvVars), ...envVars(own), ...parts.nats.env],
    livenessProbe: probe,
    readinessProbe: probe,
    startupProbe: { ...probe, failureThreshold: 10 },
    mounts: [
      { name: "config", mountPath: "/etc/opni", configMap: { name: NAME, defaultMode } },
      { name: "certs", mountPath: "/run/opni/certs", secret: { secretName: SERVING_SECRET, defaultMode } },
      ...clientCertMounts("cortex", defaultMode),
      ...clientCertMounts("etcd", defaultMode),
      ...parts.nats.mounts,
      ...(spec.extraVolumeMounts ?? []),
      ...((alerting.enabled && alerting.alertVolumeMounts) || []),
    ],
  };
  const pod = {
    serviceAccountName: ACCOUNT,
    imagePullSecrets: spec.image?.imagePullSecrets,
    nodeSelector,
    tolerations,
    affinity,
    containers: [container],
  };
  const restartOn = [parts.config, await hidden.apply(ctx)];
  await applyOrRecreate(ctx, Deployment, workload({ name: NAME, selector, pod, restartOn }, { replicas: 1 }));
}

export function publicService({ spec }: Gateway, { grpc, noauth }: Ports): DesiredOf<typeof Service> {
  const { serviceType: type, serviceAnnotations: annotations } = spec;
  return service({ name: PUBLIC_SERVICE, selector, labels: PUBLIC, annotations, type, ports: { grpc, noauth } });
}

export function privateServices({ web, ...ports }: Ports): DesiredOf<typeof Service>[] {
  const internal = { ...ports, grpc: undefined, noauth: undefined };
  return [
    service({ name: "opni-internal", selector, labels: { "service-type": "internal" }, ports: internal }),
    service({ name: "opni-admin-dashboard", selector, ports: { web } }),
  ];
}

export function monitor({ metrics }: Ports): DesiredOf<typeof ServiceMonitor> {
  return {
    metadata: { name: NAME, labels: selector },
    spec: {
      selector: { matchLabels: { ...selector, ...PUBLIC } },
      endpoints: [{ targetPort: metrics, path: "/metrics" }],
    },
  };
}
