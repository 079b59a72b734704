import type { DesiredOf, Ingress, Service } from "watchbill";
import { selector } from "./deployment.ts";
import { portOf, type Grafana } from "./kinds.ts";

const PORT = "grafana";

export function serviceOf(grafana: Grafana): DesiredOf<typeof Service> {
  const { name, labels, annotations, type, clusterIP, ports = [] } = grafana.spec.service ?? {};
  const port = portOf(grafana);
  const others = ports.filter((other) => other.name !== PORT && other.port !== port);
  return {
    metadata: { name: name || "grafana-service", labels, annotations },
    spec: {
      type: type || undefined,
      clusterIP: clusterIP || undefined,
      selector,
      ports: [{ name: PORT, port, targetPort: "grafana-http" }, ...others],
    },
  };
}

export function ingressOf({ spec: { ingress = {} } }: Grafana, serviceName: string): DesiredOf<typeof Ingress> {
  const { labels, annotations, hostname, path, pathType, ingressClassName, targetPort, tlsSecretName } = ingress;
  const port = /^\d+$/.test(targetPort ?? "") ? { number: Number(targetPort) } : { name: targetPort || PORT };
  const backend = { service: { name: serviceName, port } };
  const paths = [{ path: path || "/", pathType: pathType || "ImplementationSpecific", backend }];
  return {
    metadata: { name: "grafana-ingress", labels, annotations },
    spec: {
      ingressClassName: ingressClassName || undefined,
      rules: [{ host: hostname || undefined, http: { paths } }],
      tls: ingress.tlsEnabled ? [{ hosts: hostname ? [hostname] : undefined, secretName: tlsSecretName }] : undefined,
    },
  };
}
