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
  if (id) return ctx.lookup(clustersById, id);
  const { loggingClusterName } = binding.spec.loggingCluster;
  const named = loggingClusterName && (await ctx.get(LoggingCluster, resolved(loggingClusterName, binding)));
  return named ? [named] : [];
}
