type Panel = [title: string, unit: string, query: string];

const NAMESPACE = 'namespace=~"$namespace"';
const POD = `${NAMESPACE},pod=~"$pod"`;
const NODE = 'node=~"$node"';

/** Where each variable finds its values. A dashboard gets those that its queries use. */
const VARIABLES = {
  namespace: "label_values(kube_pod_info, namespace)",
  pod: `label_values(kube_pod_info{${NAMESPACE}}, pod)`,
  workload: `label_values(kube_pod_owner{${NAMESPACE}}, owner_name)`,
  node: "label_values(kube_node_info, node)",
  slo: "label_values(slo:objective:ratio, slo_opni_name)",
};

const rate = (series: string): string => `rate(${series}[$__rate_interval])`;
const sumBy = (label: string, series: string): string => `sum by (${label}) (${series})`;
const p99 = (label: string, histogram: string, filter = ""): string =>
  `histogram_quantile(0.99, ${sumBy(`le, ${label}`, rate(`${histogram}_bucket{${filter}}`))})`;

/** Sums series of pods by a label. `owner_name` is that of the pod's controller. */
function byPods(label: string, series: string, owners = ""): string {
  const joined = `${series} * on (namespace, pod) group_left (owner_name) max by (namespace, pod, owner_name) (kube_pod_owner{${owners}})`;
  return sumBy(label, label === "owner_name" || owners ? joined : series);
}

function compute(label: string, filter = "", owners = ""): Panel[] {
  const containers = ['container!=""', filter].filter(Boolean).join();
  return [
    ["CPU", "none", byPods(label, rate(`container_cpu_usage_seconds_total{${containers}}`), owners)],
    ["Memory", "bytes", byPods(label, `container_memory_working_set_bytes{${containers}}`, owners)],
  ];
}

function network(label: string, filter = "", owners = ""): Panel[] {
  return [
    ["Received", "Bps", byPods(label, rate(`container_network_receive_bytes_total{${filter}}`), owners)],
    ["Sent", "Bps", byPods(label, rate(`container_network_transmit_bytes_total{${filter}}`), owners)],
  ];
}

function component(job: string, ...panels: Panel[]): Panel[] {
  return [
    ["Instances up", "none", sumBy("job", `up{job="${job}"}`)],
    ["Memory", "bytes", sumBy("instance", `process_resident_memory_bytes{job="${job}"}`)],
    ...panels,
  ];
}

function objectives(filter = ""): Panel[] {
  return [
    ["Error budget left", "percentunit", sumBy("slo_opni_name", `slo:period_error_budget_remaining:ratio{${filter}}`)],
    ["Burn rate", "none", sumBy("slo_opni_name", `slo:current_burn_rate:ratio{${filter}}`)],
  ];
}

const WORKLOAD = 'owner_name=~"$workload"';
const DASHBOARDS: Record<string, [title: string, panels: Panel[]]> = {
  "opni-home": [
    "Opni",
    [
      ["Nodes", "none", "count by (__tenant_id__) (kube_node_info)"],
      ["Pods", "none", sumBy("phase", "kube_pod_status_phase")],
      ["Firing alerts", "none", sumBy("alertname", 'ALERTS{alertstate="firing"}')],
    ],
  ],
  "opni-gateway": [
    "Opni gateway",
    component("opni", ["Samples received", "cps", sumBy("user", rate("cortex_distributor_received_samples_total"))]),
  ],
  "slo-overview": ["Service level objectives", objectives()],
  "slo-detailed": ["One service level objective", objectives('slo_opni_name=~"$slo"')],
  apiserver: [
    "API server",
    component(
      "apiserver",
      ["Requests", "reqps", sumBy("code", rate("apiserver_request_total"))],
      ["Latency, 99th percentile", "s", p99("verb", "apiserver_request_duration_seconds", 'verb!~"WATCH|CONNECT"')],
    ),
  ],
  "controller-manager": [
    "Controller manager",
    component("kube-controller-manager", [
      "Queue depth",
      "none",
      sumBy("name", 'workqueue_depth{job="kube-controller-manager"}'),
    ]),
  ],
  kubelet: [
    "Kubelet",
    component(
      "kubelet",
      ["Running pods", "none", sumBy("instance", "kubelet_running_pods")],
      ["Pod start, 99th percentile", "s", p99("instance", "kubelet_pod_start_duration_seconds")],
    ),
  ],
  proxy: [
    "Proxy",
    component("kube-proxy", [
      "Rule sync, 99th percentile",
      "s",
      p99("instance", "kubeproxy_sync_proxy_rules_duration_seconds"),
    ]),
  ],
  scheduler: [
    "Scheduler",
    component(
      "kube-scheduler",
      ["Attempts", "ops", sumBy("result", rate("scheduler_schedule_attempts_total"))],
      ["Pending pods", "none", sumBy("queue", "scheduler_pending_pods")],
    ),
  ],
  persistentvolumesusage: [
    "Persistent volumes",
    [
      [
        "Space used",
        "percentunit",
        `kubelet_volume_stats_used_bytes{${NAMESPACE}} / kubelet_volume_stats_capacity_bytes`,
      ],
      ["Inodes used", "percentunit", `kubelet_volume_stats_inodes_used{${NAMESPACE}} / kubelet_volume_stats_inodes`],
    ],
  ],
  "cluster-total": ["Network of the cluster", network("namespace")],
  "namespace-by-pod": ["Network of a namespace, by pod", network("pod", NAMESPACE)],
  "namespace-by-workload": ["Network of a namespace, by workload", network("owner_name", NAMESPACE)],
  "pod-total": ["Network of a pod", network("interface", POD)],
  "workload-total": ["Network of a workload", network("pod", NAMESPACE, WORKLOAD)],
  "k8s-resources-cluster": ["Resources of the cluster", compute("namespace")],
  "k8s-resources-multicluster": ["Resources of all clusters", compute("__tenant_id__")],
  "k8s-resources-namespace": ["Resources of a namespace, by pod", compute("pod", NAMESPACE)],
  "k8s-resources-node": ["Resources of a node", compute("pod", NODE)],
  "k8s-resources-pod": ["Resources of a pod", compute("container", POD)],
  "k8s-resources-workload": ["Resources of a workload", compute("pod", NAMESPACE, WORKLOAD)],
  "k8s-resources-workloads-namespace": ["Resources of a namespace, by workload", compute("owner_name", NAMESPACE)],
};

/** Small dashboards on the subjects that Opni's cover. Each one's name is its uid. */
export function builtInDashboards(): { name: string; json: string }[] {
  return Object.entries(DASHBOARDS).map(([name, [title, panels]]) => {
    const variables = Object.entries(VARIABLES)
      .filter(([variable]) => panels.some(([, , query]) => query.includes(`$${variable}`)))
      .map(([variable, query]) => ({ name: variable, type: "query", datasource: "Opni", query, refresh: 2 }));
    const dashboard = {
      uid: name,
      title,
      tags: ["opni"],
      schemaVersion: 30,
      time: { from: "now-1h", to: "now" },
      templating: { list: variables },
      panels: panels.map(([heading, unit, expr], at) => ({
        id: at + 1,
        type: "timeseries",
        title: heading,
        datasource: "Opni",
        gridPos: { x: (at % 2) * 12, y: Math.floor(at / 2) * 9, w: 12, h: 9 },
        fieldConfig: { defaults: { unit } },
        targets: [{ refId: "A", expr }],
      })),
    };
    return { name, json: JSON.stringify(dashboard) };
  });
}
