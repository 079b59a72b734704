import {
  defineKind,
  type Container,
  type Deployment,
  type Key,
  type LabelSelector,
  type ObjectOf,
  type PodSpec,
  type Probe,
  type Progress,
  type ReportedStatus,
  type ServiceSpec,
} from "watchbill";
import type { SecretKeyRef } from "../../nats.ts";
import type { StateStatus } from "../../status.ts";
import { containerSecrets } from "../../user-containers.ts";

const apiVersion = "grafana.opni.io/v1alpha1";

/** Keys of grafana.ini that hold credentials, in whichever section. `*` stands for any text. */
export const SECRET_KEYS = ["*password*", "*secret*", "*token", "*_key", "connstr", "sentry_dsn"];
/** The secret paths of a Grafana's spec, which a MonitoringCluster holds too. */
export const SECRET_FIELDS = [
  ...SECRET_KEYS.map((key) => `config.*.${key}`),
  "config.database.url",
  "deployment.httpProxy.url",
  "deployment.httpProxy.secureUrl",
  "deployment.env.*.value",
  ...containerSecrets("containers"),
  ...containerSecrets("deployment.extraInitContainers"),
];

interface Metadata {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface Plugin {
  name: string;
  version: string;
}

export type Ini = Record<string, Record<string, unknown>>;

export interface GrafanaSpec {
  baseImage?: string;
  initImage?: string;
  config?: Ini;
  client?: { preferService?: boolean; timeout?: number };
  containers?: Container[];
  secrets?: string[];
  configMaps?: string[];
  resources?: Container["resources"];
  initResources?: Container["resources"];
  livenessProbeSpec?: Probe & { scheme?: string };
  readinessProbeSpec?: Probe & { scheme?: string };
  dashboardLabelSelector?: LabelSelector[];
  dashboardNamespaceSelector?: LabelSelector;
  dashboardContentCacheDuration?: string;
  dataStorage?: Metadata & { size?: string | number; class?: string; accessModes?: string[]; volumeName?: string };
  serviceAccount?: Metadata & { skip?: boolean; imagePullSecrets?: PodSpec["imagePullSecrets"] };
  service?: Metadata & Pick<ServiceSpec, "type" | "clusterIP" | "ports"> & { name?: string };
  ingress?: Metadata & {
    enabled?: boolean;
    hostname?: string;
    path?: string;
    pathType?: string;
    ingressClassName?: string;
    targetPort?: string;
    tlsEnabled?: boolean;
    tlsSecretName?: string;
  };
  deployment?: Metadata &
    Pick<Container, "env" | "envFrom"> &
    Pick<PodSpec, "affinity" | "hostNetwork" | "nodeSelector" | "priorityClassName" | "securityContext"> &
    Pick<PodSpec, "terminationGracePeriodSeconds" | "tolerations"> &
    Pick<NonNullable<ObjectOf<typeof Deployment>["spec"]>, "replicas" | "strategy"> & {
      containerSecurityContext?: Container["securityContext"];
      extraInitContainers?: Container[];
      extraVolumes?: PodSpec["volumes"];
      extraVolumeMounts?: Container["volumeMounts"];
      httpProxy?: { enabled?: boolean; url?: string; secureUrl?: string; noProxy?: string };
      skipCreateAdminAccount?: boolean;
    };
}

/** `reconciling` is the healthy value. */
export interface PhaseStatus extends ReportedStatus {
  phase?: "reconciling" | "failing";
  message?: string;
}

export function phaseAndMessage({ message }: Pick<Progress, "message">): PhaseStatus {
  return message ? { phase: "failing", message } : { phase: "reconciling", message: "success" };
}

export type Grafana = ObjectOf<typeof Grafana>;
export const Grafana = defineKind<{
  spec: GrafanaSpec;
  status?: PhaseStatus & {
    previousServiceName?: string;
    readyReplicas?: number;
    installedPlugins?: Plugin[];
    failedPlugins?: Plugin[];
    dashboards?: (Key & Pick<Placement, "uid" | "hash" | "folderId" | "folderName">)[];
  };
}>({ apiVersion, kind: "Grafana", secret: SECRET_FIELDS.map((path) => `spec.${path}`) });

/** Of several Grafanas in a namespace, only the one that has the children ever gets as far as its Service. */
export function isServing({ metadata, status }: Grafana): boolean {
  return !!status?.previousServiceName && !metadata.deletionTimestamp;
}

export function portOf({ spec }: Grafana): number {
  return Number(spec.config?.server?.http_port || 3000);
}

export function schemeOf({ spec }: Grafana): "http" | "https" {
  return spec.config?.server?.protocol === "https" ? "https" : "http";
}

/** A dashboard in one Grafana. It is recorded before it is sent; the optional fields follow once it is there. */
export interface Placement {
  grafana: Required<Key>;
  uid: string;
  title: string;
  folderName: string;
  folderId?: number;
  hash?: string;
  /** Grafana's own count, which an edit by hand raises. */
  version?: number;
}

export type GrafanaDashboard = ObjectOf<typeof GrafanaDashboard>;
export const GrafanaDashboard = defineKind<{
  spec: {
    json?: string;
    gzipJson?: string;
    jsonnet?: string;
    url?: string;
    grafanaCom?: { id: number; revision?: number };
    configMapRef?: SecretKeyRef & { optional?: boolean };
    gzipConfigMapRef?: SecretKeyRef & { optional?: boolean };
    contentCacheDuration?: string;
    customFolderName?: string;
    datasources?: { inputName: string; datasourceName: string }[];
    plugins?: Plugin[];
    useAsHomeDashboard?: boolean;
  };
  status?: StateStatus & {
    /** Those that select it. */
    grafanas?: Required<Key>[];
    placements?: Placement[];
    contentCache?: string;
    contentTimestamp?: string;
    contentUrl?: string;
    error?: { code: number; error: string; retries: number };
  };
}>({ apiVersion, kind: "GrafanaDashboard", secret: ["spec.url", "status.contentUrl"] });

export interface DataSource extends Record<string, unknown> {
  name?: string;
  uid?: string;
  url?: string;
  orgId?: number;
  isDefault?: boolean;
  jsonData?: Record<string, unknown>;
}

export const DATA_SOURCE_SECRETS = ["password", "basicAuthPassword", "secureJsonData", "customSecureJsonData"];
export const JSON_DATA_SECRETS = ["apiToken", "xHeaderKey"];

export type GrafanaDataSource = ObjectOf<typeof GrafanaDataSource>;
export const GrafanaDataSource = defineKind<{
  spec: { name?: string; datasources: DataSource[] };
  status?: PhaseStatus;
}>({
  apiVersion,
  kind: "GrafanaDataSource",
  secret: ["url", ...DATA_SOURCE_SECRETS, ...JSON_DATA_SECRETS.map((key) => `*.${key}`)].map(
    (path) => `spec.datasources.*.${path}`,
  ),
});

export const ADMIN = {
  secret: "grafana-admin-credentials",
  user: "GF_SECURITY_ADMIN_USER",
  password: "GF_SECURITY_ADMIN_PASSWORD",
};
/** A ConfigMap, and a Secret for the files that hold credentials. */
export const DATA_SOURCES = "grafana-datasources";
export const LAST_CONFIG = "last-config";
