import { dirname } from "node:path/posix";
import { overlay, type DesiredOf } from "watchbill";
import { FORWARD_PORT } from "../fluent-bit-syntax.ts";
import { CONTAINER_LOGS } from "../logging/fluent-bit.ts";
import type { Agents, FluentBit, Logging } from "../logging/kind.ts";
import { controlNamespaceOf, LOG_READER, type LogAdapter } from "./kind.ts";

const DEFAULTS: Agents = {
  fluentbit: { image: { repository: "rancher/mirrored-fluent-fluent-bit", tag: "1.7.4" } },
  fluentd: {
    image: { repository: "quay.io/dbason/banzaicloud-fluentd", tag: "alpine-1.13-2" },
    configReloaderImage: { repository: "rancher/mirrored-jimmidyson-configmap-reload", tag: "v0.4.0" },
  },
};
const UNCONFIGURED_FLUENTD = {
  disablePvc: true,
  livenessProbe: { tcpSocket: { port: FORWARD_PORT }, initialDelaySeconds: 30, periodSeconds: 15 },
};
const security = { roleBasedAccessControlCreate: true, podSecurityPolicyCreate: false };

const ENHANCE = {
  in_namespace_path: ["$.kubernetes.namespace_name"],
  in_pod_path: ["$.kubernetes.pod_name"],
  api_groups: ["apps/v1"],
};

export function withDefaults({ fluentd = UNCONFIGURED_FLUENTD, fluentbit }: Agents = {}): Agents {
  return overlay(overlay(DEFAULTS, { fluentd, fluentbit }), { fluentd: { security }, fluentbit: { security } });
}

/** The Logging for containers' logs. */
export function rootLogging(adapter: LogAdapter): DesiredOf<typeof Logging> {
  const { provider, containerLogDir, seLinuxEnabled, rootFluentConfig } = adapter.spec;
  const mountPath = containerLogDir || CONTAINER_LOGS;
  const fluentbit: FluentBit = {
    mountPath,
    extraVolumeMounts: mountPath === CONTAINER_LOGS ? undefined : [readOnly(mountPath)],
    security: seLinuxEnabled ? { securityContext: LOG_READER } : undefined,
    filterKubernetes: ["k3s", "rke2"].includes(provider) ? { Kube_URL: "https://kubernetes.default:443" } : undefined,
  };
  const { metadata, spec } = loggingOf(adapter, "", rootFluentConfig, fluentbit);
  return { metadata, spec: { ...spec, globalFilters: [{ enhanceK8s: ENHANCE }] } };
}

/** The Logging for the node's own services, where they write to a file that Fluent Bit can tail. */
export function nodeLogging(adapter: LogAdapter): DesiredOf<typeof Logging> | undefined {
  const { provider, k3s, fluentConfig } = adapter.spec;
  const k3sLog = k3s?.logPath || "/var/log/k3s.log";
  const byProvider: Partial<Record<string, FluentBit>> = {
    aks: { inputTail: { Path: "/var/log/azure/kubelet-status.log" } },
    eks: { inputTail: { Path: "/var/log/messages", Parser: "syslog" } },
    gke: { inputTail: { Path: "/var/log/kube-proxy.log" } },
    k3s:
      k3s?.containerEngine === "openrc"
        ? { inputTail: { Path: k3sLog, Path_Key: "filename" }, extraVolumeMounts: [readOnly(dirname(k3sLog))] }
        : undefined,
  };
  const fluentbit = byProvider[provider];
  return (
    fluentbit && loggingOf(adapter, `-${provider}`, fluentConfig, overlay(fluentbit, { inputTail: { Tag: provider } }))
  );
}

function loggingOf(
  adapter: LogAdapter,
  suffix: string,
  config: Agents | undefined,
  fluentbit: FluentBit,
): DesiredOf<typeof Logging> {
  return {
    metadata: { name: `opni-${adapter.metadata.name}${suffix}` },
    spec: {
      ...overlay(withDefaults(config), { fluentbit }, "concatenate"),
      controlNamespace: controlNamespaceOf(adapter),
    },
  };
}

function readOnly(path: string): { source: string; destination: string; readOnly: true } {
  return { source: path, destination: path, readOnly: true };
}
