import { object, ROLE_LABEL, type Rendered } from "./objects.ts";

export const PORTS = { http: 8080, cache: 8081, webhook: 8443, nats: 4222, routes: 6222, natsMonitor: 8222 };

export function withRole(...values: string[]): object {
  return { matchExpressions: [{ key: ROLE_LABEL, operator: "In", values }] };
}

export function inNamespace(name: string, podSelector?: object): object {
  return { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } }, podSelector };
}

/** Without `from`, the port is open to all. */
export function opening(port: number, from?: object[]): object {
  return { ports: [{ protocol: "TCP", port }], from };
}

/** The pods take only these connections. */
export function ingress(namespace: string, name: string, podSelector: object, openings: object[]): Rendered {
  const spec = { podSelector, policyTypes: ["Ingress"], ...(openings.length > 0 && { ingress: openings }) };
  return object("NetworkPolicy", { name, namespace }, { spec });
}

/** Closes every pod in a namespace of ours, but to Prometheus. Other policies open what is needed. */
export function closedNamespace(namespace: string, monitoring: { namespace: string } | undefined): Rendered {
  return ingress(
    namespace,
    "default",
    {},
    monitoring ? [opening(PORTS.http, [inNamespace(monitoring.namespace)])] : [],
  );
}
