import { TerminalError } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { toYaml } from "../../yaml.ts";
import { camelCase, CORTEX_TARGETS } from "../tls.ts";
import { alertingAddresses } from "./alerting.ts";
import { hostnameOf, NOAUTH, noauthIssuer, type Gateway } from "./kind.ts";

const WITH_GRPC = ["distributor", "ingester", "store-gateway", "ruler", "query-frontend"];

export type Ports = ReturnType<typeof portsOf>;

/** The gateway's listeners, by the names of its container's ports. */
export function portsOf({
  spec: { management, auth },
}: Gateway): Record<
  "http" | "grpc" | "metrics" | "management-http" | "management-grpc" | "web" | "noauth",
  number | undefined
> {
  const portOf = (field: keyof typeof management, scheme = ""): number => {
    const port = Number(new RegExp(`^${scheme}(?:[\\w.-]*|\\[[\\da-fA-F:]+\\]):(\\d+)$`).exec(management[field])?.[1]);
    if (port >= 1 && port <= 65535) return port;
    throw new TerminalError(`spec.management.${field}: expected ${scheme}HOST:PORT, found "${management[field]}"`);
  };
  const isSocket = management.grpcListenAddress.startsWith("unix://");
  return {
    http: 8080,
    grpc: 9090,
    metrics: 8086,
    "management-http": portOf("httpListenAddress"),
    "management-grpc": isSocket ? undefined : portOf("grpcListenAddress", "tcp://"),
    web: portOf("webListenAddress"),
    noauth: auth?.provider === "noauth" ? NOAUTH.port : undefined,
  };
}

export function gatewayConfig(gateway: Gateway, ports: Ports): string {
  const { management, profiling, pluginSearchDirs = [], storageType, auth } = gateway.spec;
  const components = CORTEX_TARGETS.map((target): [string, object] => [
    camelCase(target),
    {
      httpAddress: `cortex-${target}:8080`,
      grpcAddress: WITH_GRPC.includes(target) ? `cortex-${target}-headless:9095` : undefined,
    },
  ]);
  const spec = {
    hostname: hostnameOf(gateway),
    httpListenAddress: `:${ports.http}`,
    grpcListenAddress: `:${ports.grpc}`,
    metricsListenAddress: `:${ports.metrics}`,
    management,
    profiling,
    authProvider: auth?.provider,
    plugins: { dirs: ["/var/lib/opni/plugins", ...pluginSearchDirs] },
    certs: {
      caCert: "/run/opni/certs/ca.crt",
      servingCert: "/run/opni/certs/tls.crt",
      servingKey: "/run/opni/certs/tls.key",
    },
    cortex: {
      management: { clusterDriver: "opni-manager" },
      certs: clientCerts("cortex"),
      ...Object.fromEntries(components),
    },
    storage: {
      type: storageType,
      etcd: storageType === "etcd" ? { endpoints: ["etcd:2379"], certs: clientCerts("etcd") } : undefined,
      customResources: storageType === "customResources" ? { namespace: namespaceOf(gateway) } : undefined,
    },
    alerting: alertingAddresses(gateway),
  };
  const provider = { type: auth?.provider, options: authOptions(gateway, ports) };
  return toYaml(
    { apiVersion: "v1beta1", kind: "GatewayConfig", spec },
    { apiVersion: "v1beta1", kind: "AuthProvider", metadata: { name: auth?.provider }, spec: provider },
  );
}

function authOptions(gateway: Gateway, ports: Ports): object {
  const { provider = "", openid, noauth } = gateway.spec.auth ?? {};
  if (provider === "openid") {
    const { discovery, wellKnownConfiguration, identifyingClaim } = openid ?? {};
    if (discovery || wellKnownConfiguration) return { discovery, wellKnownConfiguration, identifyingClaim };
    throw new TerminalError("spec.auth.openid: expected discovery or wellKnownConfiguration");
  }
  if (provider !== "noauth") {
    throw new TerminalError(`spec.auth.provider: expected openid or noauth, found "${provider}"`);
  }
  const issuer = noauthIssuer(gateway);
  return {
    ...NOAUTH,
    issuer,
    openid: { discovery: { issuer } },
    redirectURI: `https://${noauth?.grafanaHostname || `grafana.${hostnameOf(gateway)}`}/login/generic_oauth`,
    managementAPIEndpoint: `opni-internal:${ports["management-grpc"] ?? 11090}`,
  };
}

function clientCerts(server: string): object {
  const directory = `/run/${server}/certs`;
  return {
    serverCA: `${directory}/server/ca.crt`,
    clientCA: `${directory}/client/ca.crt`,
    clientCert: `${directory}/client/tls.crt`,
    clientKey: `${directory}/client/tls.key`,
  };
}
