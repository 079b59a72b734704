import {
  applyOrRecreate,
  PrivateEnv,
  Service,
  service,
  TerminalError,
  type Container,
  type Context,
  type EnvVar,
  type Mount,
  type PodPlan,
  type RunReport,
  type Volume,
} from "watchbill";
import { applyMonitor } from "../../prometheus.ts";
import type { Agent, Image, Logging, Storage } from "./kind.ts";
import { accountOf } from "./rights.ts";
import { MONITOR_FIELDS, within } from "./scope.ts";

type Labels = Record<string, string>;

/** Fluentd or Fluent Bit, as one Logging runs it. */
export interface Deployed<Spec extends Agent = Agent> {
  logging: Logging;
  spec: Spec;
  metadata: { name: string; namespace: string; labels: Labels };
  selector: Labels;
}

export function deployed<Spec extends Agent>(
  logging: Logging,
  app: "fluentd" | "fluentbit",
  spec: Spec,
): Deployed<Spec> {
  const selector = {
    "app.kubernetes.io/name": app,
    "app.kubernetes.io/managed-by": logging.metadata.name,
    ...(app === "fluentd" && { "app.kubernetes.io/component": app }),
  };
  const labels = { ...spec.labels, ...selector };
  const metadata = { name: `${logging.metadata.name}-${app}`, namespace: logging.spec.controlNamespace, labels };
  return { logging, spec, selector, metadata };
}

/** The metadata of one more object of an agent's. */
export function suffixed({ metadata }: Deployed, suffix: string): Deployed["metadata"] {
  return { ...metadata, name: `${metadata.name}-${suffix}` };
}

export function imageFrom(
  image: Image | undefined,
  repository: string,
  tag: string,
): Pick<Container, "image" | "imagePullPolicy"> {
  return {
    image: `${image?.repository || repository}:${image?.tag || tag}`,
    imagePullPolicy: image?.pullPolicy || "IfNotPresent",
  };
}

export function podSettings(agent: Deployed): Omit<PodPlan, "containers"> {
  const { nodeSelector, tolerations, affinity, topologySpreadConstraints, podPriorityClassName, security, image } =
    agent.spec;
  return {
    serviceAccountName: accountOf(agent),
    priorityClassName: podPriorityClassName,
    securityContext: security?.podSecurityContext,
    imagePullSecrets: image?.imagePullSecrets,
    nodeSelector,
    tolerations,
    affinity,
    topologySpreadConstraints,
  };
}

export function volumeFrom({ hostPath, pvc, emptyDir = {} }: Storage = {}): Omit<Volume, "name"> {
  return hostPath ? { hostPath } : pvc?.source ? { persistentVolumeClaim: pvc.source } : { emptyDir };
}

export function tlsMounts(tls: Agent["tls"], mountPath: string): Mount[] {
  if (!tls?.enabled) return [];
  if (!tls.secretName) throw new TerminalError("tls.enabled needs tls.secretName");
  return [{ name: "tls", mountPath, readOnly: true, secret: { secretName: tls.secretName } }];
}

/** Applies the Secret of the spec's variables, whose text may be a credential. The hash is for `restartOn`. */
export async function applyEnvironment(ctx: Context, agent: Deployed): Promise<{ env: EnvVar[]; hash?: string }> {
  const { name, namespace } = suffixed(agent, "env");
  const hidden = new PrivateEnv(name);
  const env = hidden.hideAll(agent.spec.envVars);
  return { env, hash: await hidden.apply(ctx, namespace) };
}

export interface Scrape {
  port: number;
  path: string;
}

export function scrapeOf({ metrics }: Agent, port: number, path: string): Scrape | undefined {
  return metrics && { port: metrics.port || port, path: metrics.path || path };
}

export function podAnnotations({ annotations, metrics }: Agent, scrape: Scrape | undefined): Labels {
  if (!scrape || !metrics?.prometheusAnnotations) return { ...annotations };
  const { port, path } = scrape;
  return {
    ...annotations,
    "prometheus.io/scrape": "true",
    "prometheus.io/port": `${port}`,
    "prometheus.io/path": path,
  };
}

export async function applyMetrics(
  ctx: Context,
  report: Pick<RunReport<never>, "unsupported">,
  agent: Deployed,
  { port, path }: Scrape,
): Promise<void> {
  const { selector, spec } = agent;
  const metadata = suffixed(agent, "metrics");
  await ctx.apply(Service, service({ ...metadata, selector, ports: { "http-metrics": port }, clusterIP: "None" }));
  const { serviceMonitor, serviceMonitorConfig: config, interval = "15s", timeout = "5s" } = spec.metrics ?? {};
  if (!serviceMonitor) return;
  const endpoint = { port: "http-metrics", path, interval, scrapeTimeout: timeout, ...within(MONITOR_FIELDS, config) };
  await applyMonitor(ctx, report, {
    metadata: { ...metadata, labels: { ...metadata.labels, ...config?.additionalLabels } },
    spec: { selector: { matchLabels: selector }, endpoints: [endpoint] },
  });
}

/** How a Logging's workloads are applied. Without leave to recreate them, the API server's refusal is reported. */
export function workloadApplier({ spec }: Logging): typeof applyOrRecreate {
  return spec.enableRecreateWorkloadOnImmutableFieldChange
    ? applyOrRecreate
    : (ctx, kind, desired) => ctx.apply(kind, desired);
}
