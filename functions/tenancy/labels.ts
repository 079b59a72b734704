export const LABELS = {
  kind: "edge-net.io/kind",
  tenant: "edge-net.io/tenant",
  tenantUid: "edge-net.io/tenant-uid",
  clusterUid: "edge-net.io/cluster-uid",
  subtenant: "edge-net.io/subtenant",
  generated: "edge-net.io/generated",
  notification: "edge-net.io/notification",
} as const;

export const GENERATED = { [LABELS.generated]: "true" };

/** The annotation that says which nodes a namespace's pods may use. */
export const NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector";
export const SHARED_NODES = "edge-net.io/access=public,edge-net.io/slice=none";
