import type { Provider } from "../../project/provider-schema.ts";
import { namespaceOf, object, PLATFORM, ROLE_LABEL, type Rendered } from "./objects.ts";

interface Alert {
  alert: string;
  expr: string;
  for?: string;
  labels: { severity: "critical" | "warning"; namespace?: string; container?: string };
  annotations: { summary: string };
}

function alert(
  name: string,
  severity: Alert["labels"]["severity"],
  expr: string,
  wait: string | undefined,
  summary: string,
): Alert {
  return { alert: `Watchbill${name}`, expr, for: wait, labels: { severity }, annotations: { summary } };
}

/**
 * A Prometheus rule group for the platform or one service, whose pods have these roles. It expects the labels
 * `namespace`, `pod` and `container`, which the Prometheus Operator gives.
 */
export function alertGroup(owner: string, roles: readonly string[]): { name: string; rules: Alert[] } {
  const namespace = namespaceOf(owner);
  const here = `namespace="${namespace}"`;
  const rules = [
    ...roles.map((role) =>
      alert(
        "Absent",
        "critical",
        `absent(watchbill_healthy{${here},container="${role}"})`,
        "5m",
        `No ${role} in ${namespace} reports its health.`,
      ),
    ),
    alert(
      "LoopStopped",
      "critical",
      `watchbill_healthy{${here}} == 0`,
      "5m",
      "{{ $labels.check }} has stopped in {{ $labels.pod }}. Its /readyz and `watchbill status` say why.",
    ),
    alert(
      "LoopFlapping",
      "warning",
      `increase(watchbill_interruptions_total{${here}}[15m]) > 10`,
      "15m",
      "{{ $labels.check }} keeps failing and starting again in {{ $labels.pod }}.",
    ),
    alert(
      "HistoryGap",
      "warning",
      `increase(watchbill_history_gaps_total{${here}}[1h]) > 0`,
      undefined,
      "The audit log has missed records from {{ $labels.pod }}.",
    ),
  ];
  const byFunction = (series: string): string => `sum by (namespace, function) (${series})`;
  if (owner === PLATFORM) {
    rules.push(
      alert(
        "BridgeSilent",
        "critical",
        `time() - max by (namespace) (watchbill_watch_last_contact_seconds{${here}}) > 300`,
        "5m",
        "No watch has heard from the API server for five minutes.",
      ),
    );
  }
  if (roles.includes("dispatcher")) {
    rules.push(
      alert(
        "KeysFailing",
        "warning",
        `${byFunction(`watchbill_keys{${here},state=~"failing|set-aside"}`)} > 0`,
        "30m",
        "Keys of {{ $labels.function }} keep failing. `watchbill status` shows their errors.",
      ),
      alert(
        "QueueStuck",
        "critical",
        `${byFunction(`watchbill_keys{${here},state="ready"}`)} > 0 unless ${byFunction(`rate(watchbill_runs_total{${here}}[10m])`)} > 0`,
        "15m",
        "Keys of {{ $labels.function }} are waiting, and no run finishes.",
      ),
    );
  }
  if (roles.includes("webhook")) {
    rules.push(
      alert(
        "AdmissionFailing",
        "critical",
        `${byFunction(`rate(watchbill_verdicts_total{${here},outcome="error"}[5m])`)} > 0`,
        "10m",
        "{{ $labels.function }} cannot judge some requests.",
      ),
    );
  }
  // Rules of one name must differ in their labels. The first are those for the roles.
  const labelled = rules.map((rule, position) => {
    const container = roles[position];
    return { ...rule, labels: { ...rule.labels, namespace, ...(container && { container }) } };
  });
  return { name: namespace, rules: labelled };
}

export function monitors(owner: string, roles: readonly string[], { monitoring }: Provider): Rendered[] {
  if (!monitoring?.prometheusOperator) return [];
  const metadata = { name: "watchbill", namespace: namespaceOf(owner) };
  const selector = { matchExpressions: [{ key: ROLE_LABEL, operator: "In", values: [...roles, "function"] }] };
  return [
    object("PodMonitor", metadata, { spec: { selector, podMetricsEndpoints: [{ port: "http" }] } }),
    object("PrometheusRule", metadata, { spec: { groups: [alertGroup(owner, roles)] } }),
  ];
}
