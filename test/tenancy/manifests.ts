export const OWNER = "owner@example.org";
export const RBAC = "rbac.authorization.k8s.io";
export const SELECTOR = "scheduler.alpha.kubernetes.io/node-selector";
export const SHARED_NODES = "edge-net.io/access=public,edge-net.io/slice=none";
export const FREE = {
  "edge-net.io/access": "public",
  "edge-net.io/slice": "none",
  "edge-net.io/pre-reservation": "none",
};

export const user = (name: string) => ({ apiGroup: RBAC, kind: "User", name });
export const binding = (role: string, name: string) => ({
  roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
  subjects: [user(name)],
});
export const at = (namespace: string, name: string) => ({ namespace, name });
export const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();

/** So many CPUs, and as many GiB. */
export const units = (count: number) => ({ cpu: `${count}`, memory: count ? `${count}Gi` : "0" });

export const tenantSpec = (name: string, more: object = {}) => ({
  fullname: name,
  shortname: name,
  url: "",
  contact: { email: OWNER },
  enabled: true,
  ...more,
});

export const workspace = (size?: number, more: object = {}) => ({
  workspace: { ...(size !== undefined && { resourceallocation: units(size) }), ...more },
});

export const subtenant = (size: number, email: string) => ({
  subtenant: { resourceallocation: units(size), owner: { email } },
});

/** Nodes of a zone, with 1 to 2 CPUs and as many GiB. */
export const nodesIn = (zone: string, nodecount: number) => ({
  nodeselector: {
    selector: { nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "In", values: [zone] }] }] },
    nodecount,
    resources: { requests: { cpu: 1, memory: "1Gi" }, limits: { cpu: 2, memory: "2Gi" } },
  },
});

export const readyNode = (capacity: object, more: object = {}) => ({
  capacity,
  conditions: [{ type: "Ready", status: "True" }],
  ...more,
});

export const pod = (spec: object = {}, metadata: object = {}) => ({
  metadata,
  spec: { containers: [{ name: "main", image: "none" }], ...spec },
});

export const ownerBinding = (namespace: string) => ({ namespace, name: "edgenet:tenant-owner" });
export const baseline = (namespace: string) => ({ namespace, name: "baseline" });
export const PORTS = [{ protocol: "TCP", port: 1, endPort: 32768 }];
export const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];
