import { defineIndex, type Context, type KubeObject } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { CLUSTER_ID } from "../group.ts";
import { resolved } from "../opensearch/cluster.ts";
import { LoggingCluster, LoggingClusterBinding } from "./kinds.ts";

function idIn(object: KubeObject, id: string | undefined): string[] {
  return id ? [`${namespaceOf(object)}/${id}`] : [];
}

export const clustersById = defineIndex(LoggingCluster, "id", (cluster) =>
  idIn(cluster, cluster.metadata.labels?.[CLUSTER_ID]),
);
export const bindingsById = defineIndex(LoggingClusterBinding, "id", (binding) =>
  idIn(binding, binding.spec.loggingCluster.id),
);

/** The LoggingClusters that a binding may mean. */
export async function clustersOf(ctx: Context, binding: LoggingClusterBinding): Promise<LoggingCluster[]> {
  const [id] = bindingsById.values(binding);
  if (id) {
    const cached = await ctx.lookup(clustersById, id);
    if (cached.length !== 1 || cached[0]?.status?.readRole === binding.status?.rolename) return cached;
    // A new grant follows, and the cache may not have a second cluster of this id yet.
    const selector = { matchLabels: { [CLUSTER_ID]: binding.spec.loggingCluster.id ?? "" } };
    return ctx.list(LoggingCluster, { namespace: namespaceOf(binding), selector, live: true });
  }
  const { loggingClusterName } = binding.spec.loggingCluster;
  const named = loggingClusterName && (await ctx.get(LoggingCluster, resolved(loggingClusterName, binding)));
  return named ? [named] : [];
}
