import {
  containerPorts,
  envVars,
  fromField,
  Quantity,
  service,
  spreadOverNodes,
  workload,
  type DesiredOf,
  type Mount,
  type Service,
  type StatefulSet,
} from "watchbill";
import type { NatsCluster } from "../../nats.ts";
import { CONFIG_FILE, PID_FILE, PORTS } from "./config.ts";
import type { Plan } from "./plan.ts";

const CONFIG_PATH = `/opt/nats/conf/${CONFIG_FILE}`;
const HEADROOM = Quantity.parse("1Gi");

export function services({ prefix, labels: selector }: Plan): DesiredOf<typeof Service>[] {
  const client = { "tcp-client": [PORTS.client, "client"] } as const;
  const cluster = { "tcp-cluster": [PORTS.cluster, "cluster"] } as const;
  const headless = { clusterIP: "None", publishNotReadyAddresses: true };
  return [
    service({ name: `${prefix}-client`, selector, ports: client }),
    service({ name: `${prefix}-cluster`, selector, ports: cluster }),
    service({ name: `${prefix}-headless`, selector, ports: { ...client, ...cluster }, ...headless }),
  ];
}

export function statefulSet({ spec }: NatsCluster, plan: Plan): DesiredOf<typeof StatefulSet> {
  const { prefix, labels, replicas, jetStream } = plan;
  const { memory, files } = jetStream ?? {};
  const mounts: Mount[] = [
    { name: "config", mountPath: "/opt/nats/conf", secret: { secretName: `${prefix}-config` } },
    { name: "pid", mountPath: "/opt/nats/pid", emptyDir: {} },
  ];
  const probe = { httpGet: { path: "/", port: "http" }, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 };
  const server = {
    name: "nats",
    image: "nats:2.8.4-alpine",
    command: ["nats-server", "-c", CONFIG_PATH],
    ports: containerPorts(PORTS),
    env: envVars({ POD_NAME: fromField("metadata.name") }),
    livenessProbe: { ...probe, initialDelaySeconds: 30 },
    readinessProbe: { ...probe, initialDelaySeconds: 5 },
    // Without the pid file the command looks for the server by name, and finds the reloader too.
    lifecycle: { preStop: { exec: { command: ["nats-server", "--signal", `ldm=${PID_FILE}`] } } },
    resources: memory && {
      requests: { memory: memory.toString() },
      limits: { memory: memory.plus(HEADROOM).toString() },
    },
    mounts: files ? [...mounts, { name: "data", mountPath: "/var/data", emptyDir: files.emptyDir }] : mounts,
  };
  const reloader = {
    name: "config-reloader",
    image: "natsio/nats-server-config-reloader:0.7.2",
    command: ["nats-server-config-reloader", "-config", CONFIG_PATH, "-pid", PID_FILE],
    mounts,
  };
  return workload(
    {
      name: prefix,
      selector: labels,
      // The reloader sees to credentials and routes. NATS refuses to reload these.
      restartOn: { clustered: replicas > 1, jetStream },
      pod: {
        shareProcessNamespace: true,
        terminationGracePeriodSeconds: 40,
        affinity: spreadOverNodes(labels),
        nodeSelector: spec?.nodeSelector,
        tolerations: spec?.tolerations,
        containers: [server, reloader],
      },
    },
    { replicas, serviceName: `${prefix}-headless`, volumeClaimTemplates: files?.claim && [files.claim] },
  );
}
