import {
  applySecret,
  awaitedRollout,
  ConfigMap,
  service,
  Service,
  ServiceAccount,
  type Container,
  type Context,
  type DesiredOf,
  type RunReport,
  type StatusOf,
} from "watchbill";
import { deleteChild, namespaceOf } from "../../children.ts";
import { applyMonitor, type ServiceMonitor } from "../../prometheus.ts";
import { toYaml } from "../../yaml.ts";
import { DEFAULT_ROUTING } from "../default-routing.ts";
import { CORTEX_TARGETS } from "../tls.ts";
import { CORTEX_VERSION, cortexConfig, PORTS } from "./cortex-config.ts";
import {
  applyWorkload,
  CORTEX,
  FALLBACK_CONFIG,
  labelsOf,
  RUNTIME_CONFIG,
  SHAPES,
  type Target,
} from "./cortex-workloads.ts";
import { isHighlyAvailable, type CortexSpec, type MonitoringCluster } from "./kind.ts";

/** Targets with a headless Service for gRPC, and whether it lists pods that are not ready. */
const HEADLESS = { distributor: true, "query-frontend": true, ingester: false, "store-gateway": false, ruler: false };

/** Applies what the mode calls for, deletes the other workloads, and reports on all of them. */
export async function keepCortex(
  ctx: Context,
  cluster: MonitoringCluster,
  report: RunReport<StatusOf<MonitoringCluster>>,
  { image, alertingPort }: { image: Pick<Container, "image" | "imagePullPolicy">; alertingPort: number },
): Promise<void> {
  const { cortex = {} } = cluster.spec;
  const configHash = cortex.enabled
    ? await applyFiles(ctx, cortexConfig(cortex, namespaceOf(cluster), alertingPort))
    : undefined;
  if (cortex.enabled) {
    await Promise.all(servicesOf(cortex).map((desired) => report.attempt(() => ctx.apply(Service, desired))));
    await Promise.all(
      CORTEX_TARGETS.map((target) => report.attempt(() => applyMonitor(ctx, report, monitorOf(target)))),
    );
  }

  async function awaitedOf(target: Target): Promise<string> {
    const { kind } = SHAPES[target];
    if (configHash && (target !== "all") === isHighlyAvailable(cortex)) {
      const applied = await applyWorkload(ctx, target, cortex, { image, configHash });
      return awaitedRollout(applied) ?? "";
    }
    const isGone = await deleteChild(ctx, cluster, kind, `cortex-${target}`);
    return isGone ? "" : `${kind.kind} cortex-${target} is being deleted`;
  }

  const states = await Promise.all(
    (Object.keys(SHAPES) as Target[]).map(async (target) => {
      const conditions = (await report.attempt(() => awaitedOf(target))) ?? `cortex-${target} could not be applied`;
      return [target, { ready: !conditions, conditions }] as const;
    }),
  );
  const conditions = states.flatMap(([, state]) => state.conditions || []).sort();
  const workloadStatus = Object.fromEntries(states);
  const version = cortex.enabled ? CORTEX_VERSION : undefined;
  report.set({ cortex: { version, workloadsReady: conditions.length === 0, workloadStatus, conditions } });
}

async function applyFiles(ctx: Context, config: string): Promise<string> {
  const labels = CORTEX;
  await ctx.apply(ServiceAccount, { metadata: { name: "cortex", labels } });
  await ctx.apply(ConfigMap, {
    metadata: { name: FALLBACK_CONFIG, labels },
    data: { "fallback.yaml": toYaml(DEFAULT_ROUTING) },
  });
  // Its content is the user's, so it is patched in once and never applied.
  const runtime = await ctx.apply(ConfigMap, { metadata: { name: RUNTIME_CONFIG, labels } });
  if (runtime.data?.["runtime_config.yaml"] === undefined) {
    await ctx.patch(ConfigMap, runtime, { data: { "runtime_config.yaml": "{}" } });
  }
  return applySecret(ctx, { name: "cortex", labels }, { "cortex.yaml": config });
}

/** The gateway addresses each target by its own name, whichever pods play it. */
function servicesOf(cortex: CortexSpec): DesiredOf<typeof Service>[] {
  const podsOf = (target: string): Record<string, string> => labelsOf(isHighlyAvailable(cortex) ? target : "all");
  const { grpc, gossip, ...http } = PORTS;
  return [
    ...CORTEX_TARGETS.map((target) =>
      service({ name: `cortex-${target}`, labels: labelsOf(target), selector: podsOf(target), ports: http }),
    ),
    ...Object.entries(HEADLESS).map(([target, publishNotReadyAddresses]) =>
      service({
        name: `cortex-${target}-headless`,
        labels: labelsOf(target),
        selector: podsOf(target),
        clusterIP: "None",
        publishNotReadyAddresses,
        ports: { grpc },
      }),
    ),
    // A member is not ready until it has joined the ring, and it joins through this name.
    service({
      name: "cortex-memberlist",
      selector: CORTEX,
      clusterIP: "None",
      publishNotReadyAddresses: true,
      ports: { gossip: [gossip, "gossip"] },
    }),
  ];
}

function monitorOf(target: Target): DesiredOf<typeof ServiceMonitor> {
  const from = (key: string): object => ({ name: "cortex-client-cert-keys", key });
  const tlsConfig = {
    serverName: "cortex-server",
    ca: { secret: from("ca.crt") },
    cert: { secret: from("tls.crt") },
    keySecret: from("tls.key"),
  };
  return {
    metadata: { name: `cortex-${target}`, labels: labelsOf(target) },
    spec: {
      selector: { matchLabels: labelsOf(target) },
      endpoints: [{ port: "http-metrics", scheme: "https", path: "/metrics", tlsConfig }],
    },
  };
}
