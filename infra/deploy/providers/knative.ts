import { ingress, PORTS, withRole } from "../manifests/network.ts";
import { namespaceOf, object, type Rendered } from "../manifests/objects.ts";
import { podTemplate, selectorOf } from "../manifests/pods.ts";
import type { Settings } from "../manifests/role-pod.ts";
import { functionPod, MARGIN_SECONDS, ownWorkloads, type Host, type Workload } from "./workload.ts";

const MOST_CONCURRENT = 1000;
const DEFAULT_RESPONSE_START_SECONDS = 300;

/** A cluster-local Knative Service for each workload. */
export const knative: Host = (service, members, settings) => {
  const workloads = ownWorkloads(service, members, settings);
  // Calls come from the activator or from a gateway, whose namespace and ports depend on how Knative was installed.
  const open = ingress(namespaceOf(service), "functions", withRole("function"), [{}]);
  return {
    workloads,
    via: ["knative-serving", "kourier-system", "istio-system", "contour-internal"],
    objects: [open, ...workloads.flatMap((workload) => objectsOf(service, workload, settings))],
  };
};

function objectsOf(service: string, workload: Workload, settings: Settings): Rendered[] {
  const { name, namespace, min, max, caller } = workload;
  const concurrency = Math.min(workload.concurrency, MOST_CONCURRENT);
  const timeoutSeconds = workload.timeoutSeconds + MARGIN_SECONDS;
  const pod = functionPod(service, workload, settings);
  const template = podTemplate({
    ...pod,
    annotations: {
      ...pod.annotations,
      "autoscaling.knative.dev/min-scale": String(min),
      ...(max && { "autoscaling.knative.dev/max-scale": String(max) }),
      "autoscaling.knative.dev/target": String(concurrency),
    },
    // With no period, Knative probes as often as it can, which shortens a cold start.
    container: {
      ports: [{ name: "http1", containerPort: PORTS.http }],
      readinessProbe: { httpGet: { path: "/readyz" } },
    },
    spec: {
      // An admission request must not wait in a queue.
      containerConcurrency: caller === "webhook" ? 0 : concurrency,
      timeoutSeconds,
      ...(timeoutSeconds > DEFAULT_RESPONSE_START_SECONDS && { responseStartTimeoutSeconds: timeoutSeconds }),
    },
  });
  const labels = { "networking.knative.dev/visibility": "cluster-local" };
  // The pods of several revisions match it, so it names how many must stay.
  const budget = {
    selector: { matchLabels: selectorOf(pod) },
    minAvailable: 1,
    unhealthyPodEvictionPolicy: "AlwaysAllow",
  };
  return [
    object("KnativeService", { name, namespace, labels }, { spec: { template } }),
    ...(min > 1 ? [object("PodDisruptionBudget", { name, namespace }, { spec: budget })] : []),
  ];
}
