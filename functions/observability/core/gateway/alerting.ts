import {
  applyOrRecreate,
  applySecret,
  ConfigMap,
  containerPorts,
  envVars,
  service,
  Service,
  StatefulSet,
  unexpanded,
  volumeClaim,
  workload,
  type Container,
  type Context,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import { toYaml } from "../../yaml.ts";
import { DEFAULT_ROUTING } from "../default-routing.ts";
import type { Gateway } from "./kind.ts";

const CONTROLLER = "opni-alerting-controller";
const WORKER = "opni-alerting";
const DATA = "opni-alertmanager-data";
const NAME = { "app.kubernetes.io/name": WORKER };

function configNameOf({ spec }: Gateway): string {
  return spec.alerting.configName || "alertmanager-config";
}

/** For the gateway's own configuration. */
export function alertingAddresses(gateway: Gateway): object {
  const { webPort, clusterPort } = gateway.spec.alerting;
  return {
    Namespace: namespaceOf(gateway),
    workerNodeService: WORKER,
    workerStatefulSet: `${WORKER}-internal`,
    workerPort: webPort,
    controllerNodeService: CONTROLLER,
    controllerStatefulSet: `${CONTROLLER}-internal`,
    controllerNodePort: webPort,
    controllerClusterPort: clusterPort,
    configMap: configNameOf(gateway),
  };
}

export async function applyAlerting(
  ctx: Context,
  gateway: Gateway,
  image: Pick<Container, "image" | "imagePullPolicy">,
): Promise<void> {
  const { alerting, nodeSelector, tolerations, affinity } = gateway.spec;
  const { webPort, clusterPort, replicas, cpu, memory, rawConfigMap } = alerting;
  const name = configNameOf(gateway);
  const data = {
    ...(!rawConfigMap && { "alertmanager.yaml": toYaml(DEFAULT_ROUTING) }),
    "internal-routing.yaml": alerting.rawInternalRouting || "{}",
  };
  await ctx.apply(ConfigMap, { metadata: { name, labels: NAME }, data });
  // Receivers hold passwords and webhook tokens, and a ConfigMap's content reaches NATS.
  const ownRouting =
    rawConfigMap && (await applySecret(ctx, { name, labels: NAME }, { "alertmanager.yaml": rawConfigMap }));
  const sources = [{ configMap: { name } }, ...(ownRouting ? [{ secret: { name } }] : [])];

  async function applyNode(node: string, role: Record<string, string>, pods: number, flags: string[]): Promise<void> {
    const selector = { ...NAME, ...role };
    const ports = { "opni-port": 3000, "web-port": webPort, "cluster-port": clusterPort };
    const served = { ...ports, ...(node === WORKER && { "cluster-port": undefined }) };
    await ctx.apply(Service, service({ name: node, selector, ports: served, type: alerting.serviceType }));
    if (pods === 0) return;
    const container = {
      name: "opni-alertmanager",
      ...image,
      args: [
        "alertmanager",
        "--config.file=/etc/config/alertmanager.yaml",
        "--storage.path=/var/lib/alertmanager/data",
        "--log.format=json",
        `--web.listen-address=:${webPort}`,
        `--cluster.listen-address=0.0.0.0:${clusterPort}`,
        ...flags.map(unexpanded),
      ],
      env: envVars({ USER: "alerting" }),
      ports: containerPorts(ports),
      resources: { requests: { cpu, memory } },
      mounts: [
        { name: "config", mountPath: "/etc/config", projected: { sources } },
        { name: DATA, mountPath: "/var/lib/alertmanager/data" },
      ],
    };
    const pod = {
      securityContext: { runAsUser: 1099, runAsGroup: 1099, fsGroup: 1099 },
      imagePullSecrets: gateway.spec.image?.imagePullSecrets,
      nodeSelector,
      tolerations,
      affinity,
      containers: [container],
    };
    const set = { replicas: pods, serviceName: node, volumeClaimTemplates: [volumeClaim(DATA, alerting.storage)] };
    await applyOrRecreate(
      ctx,
      StatefulSet,
      workload({ name: `${node}-internal`, selector, pod, restartOn: [data, ownRouting] }, set),
    );
  }

  await applyNode(CONTROLLER, { "app.alerting.node": "controller" }, 1, [
    `--cluster.settle-timeout=${alerting.clusterSettleTimeout}`,
    `--cluster.pushpull-interval=${alerting.clusterPushPullInterval}`,
    `--cluster.gossip-interval=${alerting.clusterGossipInterval}`,
    "--cluster.peer-timeout=1s",
  ]);
  await applyNode(WORKER, { "app.alerting.type": "node" }, Math.max(replicas - 1, 0), [
    `--cluster.peer=${CONTROLLER}:${clusterPort}`,
  ]);
}
