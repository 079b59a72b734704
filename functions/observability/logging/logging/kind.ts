import {
  defineKind,
  hashOf,
  type Container,
  type DesiredOf,
  type EnvVar,
  type Key,
  type ObjectOf,
  type PersistentVolumeClaim,
  type PodSpec,
  type Volume,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import type { StateStatus } from "../../status.ts";
import { isClusterWide, type FlowSpec, type Routing } from "../fluentd/kinds.ts";
import { apiVersion } from "../group.ts";

export interface Image extends Pick<PodSpec, "imagePullSecrets"> {
  repository?: string;
  tag?: string;
  pullPolicy?: string;
}

export interface Storage extends Pick<Volume, "emptyDir" | "hostPath"> {
  pvc?: { spec?: DesiredOf<typeof PersistentVolumeClaim>["spec"]; source?: Volume["persistentVolumeClaim"] };
}

export interface Agent
  extends
    Pick<Container, "resources" | "livenessProbe" | "readinessProbe">,
    Pick<PodSpec, "nodeSelector" | "tolerations" | "affinity" | "topologySpreadConstraints"> {
  image?: Image;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  envVars?: EnvVar[];
  podPriorityClassName?: string;
  logLevel?: string;
  security?: {
    serviceAccount?: string;
    roleBasedAccessControlCreate?: boolean;
    podSecurityPolicyCreate?: boolean;
    securityContext?: Container["securityContext"];
    podSecurityContext?: PodSpec["securityContext"];
  };
  tls?: { enabled?: boolean; secretName?: string; sharedKey?: string };
  metrics?: {
    port?: number;
    path?: string;
    interval?: string;
    timeout?: string;
    serviceMonitor?: boolean;
    serviceMonitorConfig?: { additionalLabels?: Record<string, string> };
    prometheusAnnotations?: boolean;
  };
  bufferStorageVolume?: Storage;
}

export interface Fluentd extends Agent {
  disablePvc?: boolean;
  workers?: number;
  scaling?: { replicas?: number };
  configReloaderImage?: Image;
  fluentLogDestination?: string;
  fluentOutLogrotate?: { enabled?: boolean; path?: string; age?: string; size?: string };
  fluentdPvcSpec?: object;
}

export interface FluentBit extends Agent {
  inputTail?: Record<string, unknown>;
  filterKubernetes?: Record<string, unknown>;
  disableKubernetesFilter?: boolean;
  targetHost?: string;
  targetPort?: number;
  customConfigSecret?: string;
  mountPath?: string;
  extraVolumeMounts?: { source: string; destination: string; readOnly?: boolean }[];
  positiondb?: Storage;
  position_db?: object;
  parser?: string;
}

export interface Agents {
  fluentd?: Fluentd;
  fluentbit?: FluentBit;
}

/** Where a map of agents can hold credentials. */
export function agentSecrets(path: string): string[] {
  return ["tls.sharedKey", "envVars.*.value", "forwardInputConfig"].map((field) => `${path}.*.${field}`);
}

export type Logging = ObjectOf<typeof Logging>;
export const Logging = defineKind<{
  spec: Agents & {
    controlNamespace: string;
    loggingRef?: string;
    watchNamespaces?: string[];
    allowClusterResourcesFromAllNamespaces?: boolean;
    flowConfigCheckDisabled?: boolean;
    flowConfigOverride?: string;
    defaultFlow?: FlowSpec;
    errorOutputRef?: string;
    globalFilters?: object[];
    enableRecreateWorkloadOnImmutableFieldChange?: boolean;
  };
  status?: StateStatus & {
    configCheckResults?: Record<string, boolean>;
    routing?: string;
    nudges?: number;
    secrets?: Key[];
  };
}>({
  apiVersion,
  kind: "Logging",
  secret: [
    ...["flowConfigOverride", "globalFilters", "defaultFlow.filters", "nodeAgents"].map((field) => `spec.${field}`),
    ...agentSecrets("spec"),
  ],
});

/** Stands for the flows and outputs that a Logging takes, and for its peers, which decide whose statuses it writes. */
export function routingDigest(logging: Logging, routing: Routing[], loggings: Logging[]): string {
  const isPeer = ({ metadata, spec }: Logging): boolean =>
    metadata.uid !== logging.metadata.uid && (spec.loggingRef ?? "") === (logging.spec.loggingRef ?? "");
  const inputs = [...routing.filter((object) => takes(logging, object)), ...loggings.filter(isPeer)];
  return hashOf(inputs.map(({ metadata }) => `${metadata.uid}@${metadata.generation}`).sort()).slice(0, 16);
}

/** Whether a flow or an output is one of this Logging's. */
export function takes({ spec }: Logging, object: Routing): boolean {
  if (!spec.fluentd || (spec.loggingRef ?? "") !== (object.spec.loggingRef ?? "")) return false;
  const namespace = namespaceOf(object);
  if (isClusterWide(object))
    return !!spec.allowClusterResourcesFromAllNamespaces || namespace === spec.controlNamespace;
  return !spec.watchNamespaces?.length || spec.watchNamespaces.includes(namespace);
}
