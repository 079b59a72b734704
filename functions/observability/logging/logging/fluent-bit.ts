import { applySecret, containerPorts, DaemonSet, workload, type Context, type Mount, type RunReport } from "watchbill";
import { hostPath } from "../../mounts.ts";
import {
  CONFIG_FILE,
  FORWARD_PORT,
  forwardTo,
  SERVICE_DEFAULTS,
  TAIL_DEFAULTS,
  toFluentBit,
  type Section,
} from "../fluent-bit-syntax.ts";
import {
  applyEnvironment,
  applyMetrics,
  imageFrom,
  podAnnotations,
  podSettings,
  scrapeOf,
  tlsMounts,
  volumeFrom,
  workloadApplier,
  type Deployed,
  type Scrape,
} from "./agent.ts";
import type { FluentBit } from "./kind.ts";
import { applyRights, RIGHTS } from "./rights.ts";
import { FILTER_KUBERNETES, INPUT_TAIL, within } from "./scope.ts";

export const CONTAINER_LOGS = "/var/lib/docker/containers";
const ACCOUNT_FILES = "/var/run/secrets/kubernetes.io/serviceaccount";
export const TLS_FILES = "/fluent-bit/tls/";

/** A file by itself, so that the image's own parsers.conf stays beside it. */
export function configMount(file: string, source: Omit<Mount, "name" | "mountPath">): Mount {
  return { name: "config", mountPath: `/fluent-bit/etc/${file}`, subPath: file, ...source };
}

export function fluentdHost(logging: string, namespace: string): string {
  return `${logging}-fluentd.${namespace}.svc.cluster.local`;
}

/** For a forward output, with the certificates mounted at TLS_FILES. */
export function tlsEntries(tls: FluentBit["tls"]): object {
  if (!tls?.enabled) return {};
  return {
    tls: "On",
    "tls.ca_file": `${TLS_FILES}ca.crt`,
    "tls.crt_file": `${TLS_FILES}tls.crt`,
    "tls.key_file": `${TLS_FILES}tls.key`,
    ...(tls.sharedKey ? { Shared_Key: tls.sharedKey } : { Empty_Shared_Key: true }),
  };
}

export async function applyFluentBit(
  ctx: Context,
  report: Pick<RunReport<never>, "unsupported">,
  agent: Deployed<FluentBit>,
): Promise<void> {
  const { logging, spec, metadata, selector } = agent;
  const scrape = scrapeOf(spec, 2020, "/api/v1/metrics/prometheus");
  const custom = spec.customConfigSecret;
  const mounts: Mount[] = [
    custom
      ? { name: "config", mountPath: "/fluent-bit/etc/", secret: { secretName: custom } }
      : configMount(CONFIG_FILE, { secret: { secretName: metadata.name } }),
    hostPath("/var/log", { name: "varlogs", readOnly: true }),
    hostPath(spec.mountPath || CONTAINER_LOGS, { name: "varlibcontainers", mountPath: CONTAINER_LOGS, readOnly: true }),
    ...(spec.extraVolumeMounts ?? []).map(({ source, destination, readOnly = true }, at) =>
      hostPath(source, { name: `extra-${at}`, mountPath: destination, readOnly }),
    ),
    { name: "positiondb", mountPath: "/tail-db", ...volumeFrom(spec.positiondb) },
    { name: "buffers", mountPath: "/buffers", ...volumeFrom(spec.bufferStorageVolume) },
    ...tlsMounts(spec.tls, TLS_FILES),
  ];
  const checksum = !custom && (await applySecret(ctx, metadata, { [CONFIG_FILE]: configOf(agent, scrape) }));
  await applyRights(ctx, agent, { cluster: RIGHTS.fluentbit });
  const { env, hash } = await applyEnvironment(ctx, agent);
  const container = {
    name: "fluent-bit",
    ...imageFrom(spec.image, "fluent/fluent-bit", "1.8.12"),
    resources: spec.resources ?? { requests: { cpu: "100m", memory: "50M" }, limits: { cpu: "200m", memory: "100M" } },
    ports: scrape && containerPorts({ monitor: scrape.port }),
    livenessProbe: spec.livenessProbe,
    readinessProbe: spec.readinessProbe,
    securityContext: spec.security?.securityContext,
    env,
    // A container cannot have two mounts at one path.
    mounts: [...new Map(mounts.map((mount) => [mount.mountPath, mount])).values()],
  };
  const desired = workload({
    ...metadata,
    selector,
    restartOn: hash,
    podAnnotations: { ...podAnnotations(spec, scrape), ...(checksum && { [`checksum/${CONFIG_FILE}`]: checksum }) },
    pod: { ...podSettings(agent), containers: [container] },
  });
  await workloadApplier(logging)(ctx, DaemonSet, desired);
  if (scrape) await applyMetrics(ctx, report, agent, scrape);
}

function configOf({ logging, spec, metadata }: Deployed<FluentBit>, scrape: Scrape | undefined): string {
  const server = scrape && { HTTP_Server: "On", HTTP_Listen: "0.0.0.0", HTTP_Port: scrape.port };
  const { Parser_N = [], "multiline.parser": multiline = [], ...given } = within(INPUT_TAIL, spec.inputTail);
  const tail = {
    ...TAIL_DEFAULTS,
    Path: "/var/log/containers/*.log",
    Tag: "kubernetes.*",
    Parser: "cri",
    Refresh_Interval: 5,
    Skip_Long_Lines: "On",
    ...given,
    ...Object.fromEntries([Parser_N].flat().map((parser, at) => [`Parser_${at + 1}`, parser])),
    "multiline.parser": [multiline].flat().join(", "),
  };
  const kubernetes = {
    Name: "kubernetes",
    Match: "kubernetes.*",
    Kube_URL: "https://kubernetes.default.svc:443",
    Kube_CA_File: `${ACCOUNT_FILES}/ca.crt`,
    Kube_Token_File: `${ACCOUNT_FILES}/token`,
    Kube_Tag_Prefix: "kubernetes.var.log.containers",
    Merge_Log: "On",
    Buffer_Size: 0,
    ...within(FILTER_KUBERNETES, spec.filterKubernetes),
  };
  const host = spec.targetHost || fluentdHost(logging.metadata.name, metadata.namespace);
  const filters: Section[] = spec.disableKubernetesFilter ? [] : [["FILTER", kubernetes]];
  return toFluentBit([
    ["SERVICE", { ...SERVICE_DEFAULTS, Log_Level: spec.logLevel || "info", ...server }],
    ["INPUT", tail],
    ...filters,
    forwardTo(host, { Port: spec.targetPort || FORWARD_PORT, ...tlsEntries(spec.tls) }),
  ]);
}
