import { ingress, opening, PORTS, withRole } from "../manifests/network.ts";
import { object, typeOf, type Rendered } from "../manifests/objects.ts";
import { aliveAt, clusterService, deployment, DRAIN, HTTP_PORT, probe, selectorOf } from "../manifests/pods.ts";
import type { Settings } from "../manifests/role-pod.ts";
import { functionPod, MARGIN_SECONDS, ownWorkloads, type Host, type Workload } from "./workload.ts";

/** A Deployment for each workload. Nothing would wake one, so none goes below one replica. */
export const kubernetes: Host = (service, members, settings) => {
  const workloads = ownWorkloads(service, members, settings);
  return { workloads, via: [], objects: workloads.flatMap((workload) => objectsOf(service, workload, settings)) };
};

function objectsOf(service: string, workload: Workload, settings: Settings): Rendered[] {
  const { name, namespace, caller, max = 0, timeoutSeconds } = workload;
  const min = Math.max(workload.min, 1);
  const pod = {
    ...functionPod(service, workload, settings),
    container: {
      ports: [HTTP_PORT],
      ...aliveAt("/healthz", HTTP_PORT.name),
      readinessProbe: { ...probe("/readyz", HTTP_PORT.name), periodSeconds: 2 },
      ...DRAIN,
    },
    spec: { terminationGracePeriodSeconds: timeoutSeconds + MARGIN_SECONDS },
  };
  const scaling = {
    scaleTargetRef: { ...typeOf("Deployment"), name },
    minReplicas: min,
    maxReplicas: max,
    // A process has one thread for functions, whatever its request.
    metrics: [{ type: "Resource", resource: { name: "cpu", target: { type: "AverageValue", averageValue: "600m" } } }],
  };
  return [
    ...deployment(pod, max > min ? undefined : min),
    ...(max > min ? [object("HorizontalPodAutoscaler", { name, namespace }, { spec: scaling })] : []),
    clusterService(pod, [{ name: "http", port: 80, targetPort: HTTP_PORT.name }]),
    ingress(namespace, name, { matchLabels: selectorOf(pod) }, [
      opening(PORTS.http, [{ podSelector: withRole(caller) }]),
    ]),
  ];
}
