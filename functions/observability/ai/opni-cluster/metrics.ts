import { createHash } from "node:crypto";
import {
  containerPorts,
  defineKind,
  envVars,
  formatKey,
  ifServed,
  nativeOwnership,
  Service,
  service,
  type Context,
  type DesiredOf,
  type Key,
  type Kind,
  type KubeObject,
} from "watchbill";
import { applyDistant, deleteDistant, namespaceOf, PART_OF_OPNI } from "../../children.ts";
import { resolved } from "../../logging/opensearch/cluster.ts";
import { applyMonitor } from "../../prometheus.ts";
import { isEnabled, nameOf, selectorOf, type ServicePlan } from "./deployment.ts";
import { endpointOf, mayHoldCredentials, urlFault } from "./endpoints.ts";
import type { OpniCluster, Report } from "./kind.ts";

const NAME = nameOf("metrics");
const PORT = 8000;
const NO_ENDPOINT = "the metrics service needs a prometheusEndpoint, or a prometheus that has an externalUrl";
const selector = selectorOf("metrics");

interface RuleSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

type Prometheus = KubeObject & {
  spec?: { externalUrl?: string; ruleSelector?: RuleSelector; ruleNamespaceSelector?: object };
};
/** Its spec can hold credentials in many places, so it is only ever read live. */
export const Prometheus: Kind<Prometheus> = {
  ...defineKind({ apiVersion: "monitoring.coreos.com/v1", kind: "Prometheus" }),
  projection: "metadata",
};

export const PrometheusRule = defineKind<{ spec: object }>({
  apiVersion: "monitoring.coreos.com/v1",
  kind: "PrometheusRule",
});

export function prometheusOf(cluster: OpniCluster): Key | undefined {
  const { name, namespace } = cluster.spec.services?.metrics?.prometheus ?? {};
  return name && isEnabled(cluster, "metrics") ? resolved({ name, namespace }, cluster) : undefined;
}

/** Applies what surrounds the metrics service, and gives the plan of its Deployment, if there is to be one. */
export async function applyMetrics(
  ctx: Context,
  cluster: OpniCluster,
  report: Report,
): Promise<ServicePlan | undefined> {
  const reference = prometheusOf(cluster);
  const prometheus = reference && (await ifServed(ctx.get(Prometheus, reference, { live: true })));
  await report.attempt(() => keepRule(ctx, cluster, prometheus, report));
  if (!isEnabled(cluster, "metrics")) return undefined;

  if (reference && !prometheus) report.waiting(`waiting for Prometheus ${formatKey(reference)}`);
  await ctx.apply(Service, service({ name: NAME, selector, ports: { metrics: PORT } }));
  const spec = { selector: { matchLabels: selector }, endpoints: [{ port: "metrics", scrapeTimeout: "5s" }] };
  if (reference) await applyMonitor(ctx, report, { metadata: { name: NAME, labels: selector }, spec });

  const { prometheusEndpoint, extraVolumeMounts } = cluster.spec.services?.metrics ?? {};
  const url = prometheusEndpoint || prometheus?.spec?.externalUrl;
  if (!url) return void report.failed(NO_ENDPOINT);
  const field = prometheusEndpoint ? "spec.services.metrics.prometheusEndpoint" : "the externalUrl of the Prometheus";
  const fault = urlFault(url, field);
  if (fault) return void report.failed(fault);
  if (!prometheusEndpoint && reference?.namespace !== namespaceOf(cluster) && mayHoldCredentials(url)) {
    return void report.failed(`${field} may hold credentials of another namespace: set prometheusEndpoint`);
  }
  const { value, restartOn } = await endpointOf(ctx, url, "opni-prometheus-endpoint");
  const env = envVars({ PROMETHEUS_ENDPOINT: value });
  const container = { env, ports: containerPorts({ metrics: PORT }), mounts: extraVolumeMounts };
  return { key: "metrics", restartOn, container };
}

async function keepRule(
  ctx: Context,
  cluster: OpniCluster,
  prometheus: Prometheus | undefined,
  report: Report,
): Promise<void> {
  const home = namespaceOf(cluster);
  // Without that selector, a Prometheus looks only in its own namespace.
  const namespace = prometheus && (prometheus.spec?.ruleNamespaceSelector ? home : namespaceOf(prometheus));
  const recorded = cluster.status?.prometheusRuleNamespace;
  if (recorded && recorded !== namespace) {
    // Not left to pruning, which any failed step holds up: the status must name that namespace until the rule has gone.
    await deleteDistant(ctx, cluster, PrometheusRule);
    report.set({ prometheusRuleNamespace: undefined });
  }
  if (!prometheus) return;

  const id = createHash("sha1").update(`${cluster.metadata.name}${home}`).digest("hex").slice(0, 6);
  const labels = { ...PART_OF_OPNI, ...labelsFor(prometheus.spec?.ruleSelector) };
  const rules = [anomaly("Cpu", "cpu_usage", "CPU"), anomaly("Memory", "memory_usage", "memory")];
  const rule: DesiredOf<typeof PrometheusRule> = {
    metadata: { name: `${NAME}-${id}`, namespace, labels },
    spec: { groups: [{ name: "opni-rules", rules }] },
  };
  if (namespace === home) nativeOwnership.setControllerReference(cluster, rule);
  const applied = await ifServed(applyDistant(ctx, cluster, PrometheusRule, rule));
  if (!applied) report.unsupported("PrometheusRule (its CRD is missing)");
  report.set({ prometheusRuleNamespace: applied && namespace !== home ? namespace : undefined });
}

function labelsFor({ matchLabels, matchExpressions = [] }: RuleSelector = {}): Record<string, string> {
  const valuesOf = (key: string, operator: string): string[][] =>
    matchExpressions.filter((term) => term.key === key && term.operator === operator).map(({ values = [] }) => values);
  const demanded = matchExpressions.filter(({ operator }) => operator === "In" || operator === "Exists");
  const chosen = demanded.map(({ key }): [string, string] => {
    const [allowed, refused] = [valuesOf(key, "In"), valuesOf(key, "NotIn").flat()];
    const fits = (value: string): boolean => !refused.includes(value) && allowed.every((set) => set.includes(value));
    return [key, allowed.flat().find(fits) ?? "opni"];
  });
  return { ...Object.fromEntries(chosen), ...matchLabels };
}

function anomaly(resource: string, metric: string, words: string): object {
  return {
    alert: `Cluster${resource}UsageAnomalous`,
    expr: `${metric}{value_type="is_alert"} >= 1`,
    annotations: {
      summary: `Unusual ${words} usage`,
      description: `The cluster's ${words} usage is outside the range that Opni predicted.`,
    },
  };
}
