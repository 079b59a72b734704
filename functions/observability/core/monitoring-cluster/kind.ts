import {
  defineKind,
  type Container,
  type EnvVar,
  type ObjectOf,
  type PodSpec,
  type Volume,
  type VolumeMount,
} from "watchbill";
import type { ImageSpec } from "../../images.ts";
import type { StateStatus } from "../../status.ts";
import { containerSecrets } from "../../user-containers.ts";
import { SECRET_FIELDS, type GrafanaSpec } from "../grafana/kinds.ts";

export interface Overrides {
  replicas?: number;
  extraArgs?: string[];
  extraEnvVars?: EnvVar[];
  extraVolumes?: Volume[];
  extraVolumeMounts?: VolumeMount[];
  sidecarContainers?: Container[];
  initContainers?: Container[];
  deploymentStrategy?: object;
  updateStrategy?: object;
  securityContext?: Container["securityContext"];
  affinity?: PodSpec["affinity"];
}

export const BACKENDS = ["filesystem", "s3", "gcs", "azure", "swift"] as const;
export type Backend = (typeof BACKENDS)[number];

export interface Storage extends Partial<Record<Backend, Record<string, unknown>>> {
  backend?: Backend;
  retentionPeriod?: { seconds?: number };
}

export interface CortexSpec {
  enabled?: boolean;
  deploymentMode?: "AllInOne" | "HighlyAvailable" | "";
  image?: ImageSpec;
  logLevel?: string;
  extraEnvVars?: EnvVar[];
  storage?: Storage;
  workloads?: Record<string, Overrides | undefined>;
}

export interface CortexStatus {
  version?: string;
  workloadsReady: boolean;
  workloadStatus: Record<string, { ready: boolean; conditions: string }>;
  conditions: string[];
}

export type MonitoringCluster = ObjectOf<typeof MonitoringCluster>;
export const MonitoringCluster = defineKind<{
  spec: {
    gateway: { name: string };
    cortex?: CortexSpec;
    grafana?: GrafanaSpec & { enabled?: boolean; hostname?: string };
  };
  status?: StateStatus & { image?: string; imagePullPolicy?: string; cortex?: CortexStatus };
}>({
  apiVersion: "core.opni.io/v1beta1",
  kind: "MonitoringCluster",
  secret: [
    ...["s3.accessKeyID", "s3.secretAccessKey", "gcs.serviceAccount", "azure.storageAccountKey", "swift.password"].map(
      (path) => `spec.cortex.storage.${path}`,
    ),
    "spec.cortex.extraEnvVars.*.value",
    "spec.cortex.workloads.*.extraEnvVars.*.value",
    ...containerSecrets("spec.cortex.workloads.*.sidecarContainers"),
    ...containerSecrets("spec.cortex.workloads.*.initContainers"),
    ...SECRET_FIELDS.map((path) => `spec.grafana.${path}`),
  ],
});

export function isHighlyAvailable({ deploymentMode }: CortexSpec): boolean {
  return deploymentMode === "HighlyAvailable";
}
