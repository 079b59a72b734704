import { changed, type Node as NodeKind, type ObjectOf } from "watchbill";

export type NodeObject = ObjectOf<typeof NodeKind>;

export function isReady({ status }: NodeObject): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** Leaves out the heartbeats. */
export const nodeChanged = changed<NodeObject>((node) => [
  node.metadata.labels,
  node.metadata.ownerReferences,
  node.metadata.deletionTimestamp,
  node.spec?.unschedulable,
  node.status?.capacity,
  node.status?.addresses,
  isReady(node),
]);
