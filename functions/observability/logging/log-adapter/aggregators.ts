import {
  applyOrRecreate,
  applySecret,
  ConfigMap,
  DaemonSet,
  ServiceAccount,
  TerminalError,
  workload,
  type Context,
  type Mount,
  type PodSpec,
} from "watchbill";
import { hostPath } from "../../mounts.ts";
import {
  CONFIG_FILE,
  forwardTo,
  SERVICE_DEFAULTS,
  TAIL_DEFAULTS,
  toFluentBit,
  type Section,
} from "../fluent-bit-syntax.ts";
import { imageFrom, tlsMounts } from "../logging/agent.ts";
import { configMount, CONTAINER_LOGS, fluentdHost, TLS_FILES, tlsEntries } from "../logging/fluent-bit.ts";
import type { FluentBit } from "../logging/kind.ts";
import { controlNamespaceOf, LOG_READER, type LogAdapter } from "./kind.ts";
import { withDefaults } from "./loggings.ts";

const SCRIPT_FILE = "received_at.lua";
const SCRIPT = `function append(tag, time, record)
  record["timestamp"] = os.date("!%Y-%m-%dT%H:%M:%SZ")
  return 2, time, record
end
`;
const RKE_LOGS = "/var/lib/rancher/rke/log";
const RKE2_LOGS = "/var/lib/rancher/rke2/agent/logs";

/** A Fluent Bit of the adapter's own, for logs that a Logging cannot read. */
interface Aggregator {
  suffix: string;
  sections: Section[];
  mounts: Mount[];
  files?: Record<string, string>;
  tolerations?: PodSpec["tolerations"];
}

export async function applyAggregator(ctx: Context, adapter: LogAdapter): Promise<void> {
  const aggregator = aggregatorOf(adapter.spec);
  if (!aggregator) return;
  const namespace = controlNamespaceOf(adapter);
  const root = `opni-${adapter.metadata.name}`;
  const configName = `${root}-${adapter.spec.provider}`;
  const name = `${configName}-${aggregator.suffix}`;
  const tls = tlsOf(adapter.spec);
  // Fluentd's certificate is for the name that the root Fluent Bit dials.
  const host = tls ? fluentdHost(root, namespace) : `${root}-fluentd.${namespace}.svc`;
  const config = toFluentBit([...aggregator.sections, forwardTo(host, tlsEntries(tls))]);
  const source = tls ? { secret: { secretName: configName } } : { configMap: { name: configName } };
  const data = { [CONFIG_FILE]: config, ...aggregator.files };
  const { image, resources, nodeSelector, tolerations = [] } = withDefaults(adapter.spec.fluentConfig).fluentbit ?? {};
  const container = {
    name: "fluentbit",
    ...imageFrom(image, "", ""),
    resources,
    securityContext: LOG_READER,
    mounts: [
      ...Object.keys(data).map((file) => configMount(file, source)),
      ...tlsMounts(tls, TLS_FILES),
      ...aggregator.mounts,
      { name: "positiondb", mountPath: "/tail-db", emptyDir: {} },
      { name: "buffers", mountPath: "/buffers", emptyDir: {} },
    ],
  };
  const pod = {
    serviceAccountName: name,
    imagePullSecrets: image?.imagePullSecrets,
    nodeSelector,
    tolerations: [...(aggregator.tolerations ?? []), ...tolerations],
    containers: [container],
  };
  const metadata = { name: configName, namespace };
  // With TLS, the configuration holds the shared key.
  const restartOn = tls ? await applySecret(ctx, metadata, data) : data;
  if (!tls) await ctx.apply(ConfigMap, { metadata, data });
  await ctx.apply(ServiceAccount, { metadata: { name, namespace } });
  const daemonSet = workload({ name, namespace, selector: { name }, restartOn, pod });
  await applyOrRecreate(ctx, DaemonSet, daemonSet);
}

/** The root Fluent Bit's settings, if the root Fluentd asks for TLS. */
function tlsOf({ rootFluentConfig: { fluentd, fluentbit } = {} }: LogAdapter["spec"]): FluentBit["tls"] {
  if (!fluentd?.tls?.enabled) return undefined;
  if (fluentbit?.tls?.enabled) return fluentbit.tls;
  throw new TerminalError("with rootFluentConfig.fluentd.tls, the nodes' logs need rootFluentConfig.fluentbit.tls");
}

function aggregatorOf({ provider, k3s, rke, rke2, containerLogDir }: LogAdapter["spec"]): Aggregator | undefined {
  const tail = (Path: string, more?: object): Section => [
    "INPUT",
    { ...TAIL_DEFAULTS, Tag: provider, Path, Path_Key: "filename", ...more },
  ];
  if (provider === "k3s" && k3s?.containerEngine !== "openrc") return journal(provider, k3s?.logPath, ["k3s"]);
  if (provider === "rke2") {
    const { sections, mounts, ...rest } = journal(provider, rke2?.logPath, ["rke2-server", "rke2-agent"]);
    return {
      ...rest,
      sections: [...sections, tail(`${RKE2_LOGS}/kubelet.log`)],
      mounts: [...mounts, hostPath(RKE2_LOGS, { name: "kubelet-logs", readOnly: true, type: "DirectoryOrCreate" })],
    };
  }
  if (provider !== "rke") return undefined;
  const role = (name: string, effect: string): object => ({
    key: `node-role.kubernetes.io/${name}`,
    value: "true",
    effect,
  });
  return {
    suffix: "aggregator",
    sections: [
      ["SERVICE", { Log_Level: rke?.logLevel || "info", Parsers_File: "parsers.conf" }],
      tail(`${RKE_LOGS}/*.log`, { Parser: "docker" }),
    ],
    mounts: [
      hostPath(RKE_LOGS, { name: "rke-logs", readOnly: true }),
      hostPath(containerLogDir || CONTAINER_LOGS, { name: "containers", readOnly: true }),
    ],
    tolerations: [role("controlplane", "NoSchedule"), role("etcd", "NoExecute")],
  };
}

function journal(Tag: string, logPath: string | undefined, units: string[]): Aggregator {
  const Path = logPath || "/var/log/journal";
  const Systemd_Filter = units.map((unit) => `_SYSTEMD_UNIT=${unit}.service`);
  return {
    suffix: "journald-aggregator",
    sections: [
      ["SERVICE", SERVICE_DEFAULTS],
      ["INPUT", { Name: "systemd", Tag, Path, Systemd_Filter, Strip_Underscores: "On" }],
      ["FILTER", { Name: "lua", Match: "*", script: SCRIPT_FILE, call: "append" }],
    ],
    files: { [SCRIPT_FILE]: SCRIPT },
    mounts: [
      hostPath(Path, { name: "journal", readOnly: true }),
      hostPath("/etc/machine-id", { name: "machine-id", readOnly: true, type: "File" }),
    ],
  };
}
