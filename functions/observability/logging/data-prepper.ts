import {
  applyOrRecreate,
  applySecret,
  containerPorts,
  defineKind,
  Deployment,
  fieldsOutside,
  reconciler,
  Secret,
  secretValue,
  Service,
  service,
  TerminalError,
  unredacted,
  watch,
  withReport,
  workload,
  type ObjectOf,
  type PodSpec,
} from "watchbill";
import { namespaceOf, PART_OF_OPNI, pruned } from "../children.ts";
import { imageIn, imageOf, type ImageSpec } from "../images.ts";
import type { SecretKeyRef } from "../nats.ts";
import { stateAndConditions, type ConditionsStatus } from "../status.ts";
import { toYaml } from "../yaml.ts";
import { apiVersion, CLUSTER_ID } from "./group.ts";
import { settings, type Settings } from "./settings.ts";

const FILE = "pipelines.yaml";
const STATES = { Ready: "ready", Working: "pending", Error: "error" };

export type DataPrepper = ObjectOf<typeof DataPrepper>;
export const DataPrepper = defineKind<{
  spec: ImageSpec &
    Pick<PodSpec, "nodeSelector" | "tolerations"> & {
      opensearch: { endpoint?: string; insecureDisableSSLVerify?: boolean };
      passwordFrom: SecretKeyRef & { optional?: boolean };
      username?: string;
      cluster?: string;
      enableTracing?: boolean;
      version?: string;
      defaultRepo?: string;
    };
  status?: ConditionsStatus;
}>({ apiVersion, kind: "DataPrepper", secret: ["spec.opensearch.endpoint"] });

/** Runs Data Prepper, which takes logs and traces over HTTP and writes them to OpenSearch. */
export default reconciler({
  for: DataPrepper,
  settings,
  owns: pruned(Secret, Service, Deployment),
  watches: [watch(Secret, { references: ({ spec }: DataPrepper) => [{ name: spec.passwordFrom.name }] })],

  reconcile: withReport(
    (progress) => ({ ...stateAndConditions(progress), state: STATES[progress.state] }),
    async (prepper, ctx, report) => {
      const { metadata, spec } = await unredacted(ctx, DataPrepper, prepper);
      const { name } = metadata;
      const { endpoint, insecureDisableSSLVerify, ignored } = targetOf({ ...prepper, spec }, ctx.settings);
      report.unsupported(...ignored);
      if (spec.passwordFrom.optional) report.unsupported("spec.passwordFrom.optional");
      if (!endpoint) throw new TerminalError("spec.opensearch.endpoint is required");
      const password = await secretValue(ctx, { name: spec.passwordFrom.name, key: spec.passwordFrom.key });
      report.conceal(password);
      const login = {
        hosts: [endpoint],
        username: spec.username,
        password,
        insecure: insecureDisableSSLVerify || undefined,
      };

      const selector = { "app.kubernetes.io/name": "dataprepper", ...PART_OF_OPNI, [CLUSTER_ID]: spec.cluster ?? "" };
      const secretName = `${name}-config`;
      const file = toYaml(pipelinesOf(spec, login));
      const annotations = {
        "opni.io/config": await applySecret(ctx, { name: secretName, labels: selector }, { [FILE]: file }),
      };
      const ports = { logs: 2021, traces: spec.enableTracing ? 21890 : undefined };
      const container = {
        name: "data-prepper",
        ...imageOf(spec, imageIn(spec.defaultRepo || "docker.io/opensearchproject", "data-prepper", spec.version)),
        ports: containerPorts(ports),
        mounts: [
          {
            name: "config",
            mountPath: `/usr/share/data-prepper/pipelines/${FILE}`,
            subPath: FILE,
            secret: { secretName },
          },
        ],
      };
      const { nodeSelector, tolerations, imagePullSecrets } = spec;
      const pod = { nodeSelector, tolerations, imagePullSecrets, containers: [container] };
      // Without its own name, each Service would also reach the pods of other DataPreppers for the same cluster.
      const own = { ...selector, "app.kubernetes.io/instance": name };
      const deployment = workload({ name, selector: own, annotations, podAnnotations: annotations, pod });
      await applyOrRecreate(ctx, Deployment, deployment);
      await ctx.apply(Service, service({ name, selector: own, ports }));
    },
  ),
});

/** Where it writes, and the fields of the spec that have no say in that. */
export function targetOf(
  prepper: DataPrepper,
  { centralCluster }: Pick<Settings, "centralCluster">,
): DataPrepper["spec"]["opensearch"] & { ignored: string[] } {
  const { opensearch } = prepper.spec;
  if (!centralCluster) return { ...opensearch, ignored: [] };
  return {
    endpoint: `https://opni-opensearch-svc.${namespaceOf(prepper)}:9200`,
    insecureDisableSSLVerify: true,
    ignored: fieldsOutside(opensearch, {}, "spec.opensearch"),
  };
}

function pipelinesOf({ enableTracing, cluster = "" }: DataPrepper["spec"], login: object): object {
  const buffer = (buffer_size: number, batch_size: number): object => ({
    bounded_blocking: { buffer_size, batch_size },
  });
  const traces = (processor: string, index: string): object => ({
    source: { pipeline: { name: "entry-pipeline" } },
    processor: [{ [processor]: null }, { add_entries: { entries: [{ key: "cluster_id", value: cluster }] } }],
    sink: [{ opensearch: { ...login, index, index_type: "management_disabled" } }],
  });
  const tracing = {
    "entry-pipeline": {
      workers: 8,
      delay: 100,
      buffer: buffer(4096, 160),
      source: { otel_trace_source: { ssl: false } },
      sink: ["raw-pipeline", "service-map-pipeline"].map((name) => ({ pipeline: { name } })),
    },
    "raw-pipeline": { workers: 8, buffer: buffer(4096, 160), ...traces("otel_trace_raw", "otel-v1-apm-span") },
    "service-map-pipeline": {
      workers: 1,
      delay: 100,
      buffer: buffer(512, 8),
      ...traces("service_map_stateful", "otel-v1-apm-service-map"),
    },
  };
  return {
    "log-pipeline": {
      workers: 8,
      delay: 100,
      buffer: buffer(4096, 512),
      source: { http: { ssl: false } },
      sink: [{ opensearch: { ...login, index: "logs" } }],
    },
    ...(enableTracing && tracing),
  };
}
