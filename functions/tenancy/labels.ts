export const LABELS = {
  kind: "edge-net.io/kind",
  tenant: "edge-net.io/tenant",
  tenantUid: "edge-net.io/tenant-uid",
  clusterUid: "edge-net.io/cluster-uid",
  subtenant: "edge-net.io/subtenant",
  generated: "edge-net.io/generated",
  notification: "edge-net.io/notification",
  /** The name of the SubNamespace that made a child. */
  owner: "edge-net.io/owner",
  parent: "edge-net.io/parent-namespace",
  inheritedFrom: "edge-net.io/inherited-from",
  cordoned: "edge-net.io/cordoned",
  access: "edge-net.io/access",
  slice: "edge-net.io/slice",
  reservation: "edge-net.io/pre-reservation",
} as const;

export const GENERATED = { [LABELS.generated]: "true" };

/** The annotation that says which nodes a namespace's pods may use. */
export const NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector";
export const SHARED_NODES = "edge-net.io/access=public,edge-net.io/slice=none";

export const NO_SLICE = "none";
export const FREE_NODE = { [LABELS.access]: "public", [LABELS.slice]: NO_SLICE, [LABELS.reservation]: NO_SLICE };

export function nodesOfSlice(name: string): string {
  return `${LABELS.access}=private,${LABELS.slice}=${name}`;
}

/** The node labels that a namespace's pods must ask for. */
export function nodeLabelsOf({
  metadata,
}: {
  metadata: { annotations?: Record<string, string> };
}): Map<string, string> {
  const pairs = (metadata.annotations?.[NODE_SELECTOR] ?? "").split(",").filter((pair) => pair.trim());
  return new Map(
    pairs.map((pair) => {
      const [key = "", ...value] = pair.split("=");
      return [key.trim(), value.join("=").trim()];
    }),
  );
}
