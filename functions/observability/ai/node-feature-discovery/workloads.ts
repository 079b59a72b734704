import {
  containerPorts,
  envVars,
  fromField,
  unexpanded,
  workload,
  type ContainerPlan,
  type DaemonSet,
  type DesiredOf,
  type PodSpec,
} from "watchbill";
import { imageOf } from "../../images.ts";
import { hostPath } from "../../mounts.ts";
import { MASTER, WORKER, type NodeFeatureDiscovery } from "./kind.ts";

type Spec = NodeFeatureDiscovery["spec"];

export const CONFIG_KEY = "nfd-worker-conf";
const CONFIG_DIRECTORY = "/etc/kubernetes/node-feature-discovery";
const ROLE = "node-role.kubernetes.io";
const CONTROL_PLANE = [`${ROLE}/master`, `${ROLE}/control-plane`];

export function portOf({ operand }: Spec): number {
  return operand.servicePort || 12000;
}

export function master(spec: Spec): DesiredOf<typeof DaemonSet> {
  const flags = {
    port: String(portOf(spec)),
    instance: spec.instance,
    "extra-label-ns": spec.extraLabelNs?.join(),
    "resource-labels": spec.resourceLabels?.join(),
    "label-whitelist": spec.labelWhiteList,
  };
  const args = Object.entries(flags).flatMap(([flag, value]) => (value ? [`--${flag}=${unexpanded(value)}`] : []));
  const pod = {
    serviceAccountName: MASTER,
    affinity: onNodesWithAny(CONTROL_PLANE.map((key) => ({ key, operator: "Exists" }))),
    tolerations: CONTROL_PLANE.map((key) => ({ key, operator: "Exists", effect: "NoSchedule" })),
    containers: [{ ...operand(spec, MASTER), args, ports: containerPorts({ nfd: portOf(spec) }) }],
  };
  return workload<object>({ name: MASTER, selector: { app: MASTER }, pod });
}

export function worker(spec: Spec): DesiredOf<typeof DaemonSet> {
  const items = [{ key: CONFIG_KEY, path: "nfd-worker.conf" }];
  const mounts = [
    ...["/boot", "/etc/os-release", "/sys"].map((path) =>
      hostPath(path, { mountPath: `/host-${path.slice(1)}`, readOnly: true }),
    ),
    { name: "config", mountPath: CONFIG_DIRECTORY, configMap: { name: WORKER, items } },
    ...["source.d", "features.d"].map((name) => hostPath(`${CONFIG_DIRECTORY}/${name}`, { readOnly: true })),
  ];
  const pod = {
    serviceAccountName: WORKER,
    dnsPolicy: "ClusterFirstWithHostNet",
    affinity: onNodesWithAny([
      { key: `${ROLE}/master`, operator: "DoesNotExist" },
      { key: `${ROLE}/node`, operator: "Exists" },
    ]),
    tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
    containers: [{ ...operand(spec, WORKER), args: [`--server=${MASTER}:${portOf(spec)}`], mounts }],
  };
  return workload<object>({
    name: WORKER,
    selector: { app: WORKER },
    pod,
    restartOn: spec.workerConfig?.configData ?? "",
  });
}

function operand(spec: Spec, name: string): ContainerPlan {
  return {
    name,
    ...imageOf(spec.operand, spec.operand.image),
    command: [name],
    env: envVars({ NODE_NAME: fromField("spec.nodeName") }),
    securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  };
}

function onNodesWithAny(requirements: { key: string; operator: string }[]): PodSpec["affinity"] {
  const nodeSelectorTerms = requirements.map((requirement) => ({ matchExpressions: [requirement] }));
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}
