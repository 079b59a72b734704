import { digest } from "../../nats/subjects.ts";

/** Stands for the platform wherever a service's name would, so that its namespace is `watchbill-system`. */
export const PLATFORM = "system";

/** On each object that `deploy` may prune and `remove` deletes. */
export const OWNER_LABEL = "watchbill.dev/owner";
/** On namespaces and pods. */
export const SERVICE_LABEL = "watchbill.dev/service";
export const ROLE_LABEL = "watchbill.dev/role";
export const WORKLOAD_LABEL = "watchbill.dev/workload";
export const VERSION_ANNOTATION = "watchbill.dev/version";

/** Deleting such an object would take users' data with it, so Argo CD and Flux are asked not to. */
export const NEVER_PRUNED = {
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
};

export interface Metadata {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface Rendered {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

/** Every kind that is rendered, in the order in which it is applied. */
export const API_VERSIONS = {
  Namespace: "v1",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
  PriorityLevelConfiguration: "flowcontrol.apiserver.k8s.io/v1",
  FlowSchema: "flowcontrol.apiserver.k8s.io/v1",
  ServiceAccount: "v1",
  ClusterRole: "rbac.authorization.k8s.io/v1",
  ClusterRoleBinding: "rbac.authorization.k8s.io/v1",
  Role: "rbac.authorization.k8s.io/v1",
  RoleBinding: "rbac.authorization.k8s.io/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  ConfigMap: "v1",
  Service: "v1",
  Job: "batch/v1",
  CronJob: "batch/v1",
  StatefulSet: "apps/v1",
  ValidatingWebhookConfiguration: "admissionregistration.k8s.io/v1",
  MutatingWebhookConfiguration: "admissionregistration.k8s.io/v1",
  Deployment: "apps/v1",
  KnativeService: "serving.knative.dev/v1",
  Function: "openfaas.com/v1",
  HorizontalPodAutoscaler: "autoscaling/v2",
  PodDisruptionBudget: "policy/v1",
  PodMonitor: "monitoring.coreos.com/v1",
  PrometheusRule: "monitoring.coreos.com/v1",
};

export type KindName = keyof typeof API_VERSIONS;

export function typeOf(name: KindName): { apiVersion: string; kind: string } {
  return { apiVersion: API_VERSIONS[name], kind: name === "KnativeService" ? "Service" : name };
}

export const RENDERED_TYPES = (Object.keys(API_VERSIONS) as KindName[]).map(typeOf);

export function object(name: KindName, metadata: Metadata, body: object = {}): Rendered {
  return { ...typeOf(name), metadata, ...body };
}

export function namespaceOf(service: string): string {
  return `watchbill-${service}`;
}

export function ownerLabels(owner: string): Record<string, string> {
  return { "app.kubernetes.io/managed-by": "watchbill", [OWNER_LABEL]: owner };
}

export function owned(owner: string, objects: Rendered[]): Rendered[] {
  return objects.map((each) => ({
    ...each,
    metadata: { ...each.metadata, labels: { ...ownerLabels(owner), ...each.metadata.labels } },
  }));
}

/** Keeps a name within a limit, and apart from others that begin alike. */
export function shortened(name: string, most: number): string {
  return name.length <= most ? name : `${name.slice(0, most - 9)}-${digest(name, 8)}`;
}

/** For what must not change under a running pod: new content has a new name. */
export function hashed(name: string, content: unknown): string {
  return `${name}-${digest(JSON.stringify(content), 8)}`;
}

export function describe({
  apiVersion,
  kind,
  metadata: { namespace, name },
}: Pick<Rendered, "apiVersion" | "kind" | "metadata">): string {
  const type = apiVersion === API_VERSIONS.KnativeService ? "Knative Service" : kind;
  return `${type} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function runsPods({ apiVersion, kind }: Pick<Rendered, "apiVersion" | "kind">): boolean {
  const kinds = ["StatefulSet", "Deployment", "Function", "HorizontalPodAutoscaler"];
  return kinds.includes(kind) || apiVersion === API_VERSIONS.KnativeService;
}

export function isWebhookConfiguration({ kind }: Pick<Rendered, "kind">): boolean {
  return kind.endsWith("WebhookConfiguration");
}

export function inApplyOrder(objects: Rendered[]): Rendered[] {
  const rank = ({ apiVersion, kind }: Rendered): number =>
    RENDERED_TYPES.findIndex((type) => type.kind === kind && type.apiVersion === apiVersion);
  return objects.toSorted((a, b) => rank(a) - rank(b) || (describe(a) < describe(b) ? -1 : 1));
}
