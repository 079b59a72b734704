import { generationChanged, labelsChanged, or, reconciler, watch, type Key, type KubeObject } from "watchbill";
import { CLUSTER_ID } from "../group.ts";
import { bindingsById, clustersById } from "./cluster-ids.ts";
import { LoggingCluster, LoggingClusterBinding } from "./kinds.ts";

/** Without `for`, a key has a namespace only if it names one. */
function keysFor({ metadata: { namespace } }: KubeObject, id: string | undefined): Key[] {
  return id ? [{ namespace, name: id }] : [];
}

/** A binding cannot watch a label, so this tells it which LoggingClusters carry its id. The key is that id. */
export default reconciler({
  watches: [
    watch(LoggingCluster, {
      when: labelsChanged,
      map: (cluster) => keysFor(cluster, cluster.metadata.labels?.[CLUSTER_ID]),
    }),
    watch(LoggingClusterBinding, {
      when: or<LoggingClusterBinding>(generationChanged, ({ object }) => !object.status?.candidates),
      map: (binding) => keysFor(binding, binding.spec.loggingCluster.id),
    }),
  ],
  writes: [LoggingClusterBinding],
  indexes: [clustersById, bindingsById],

  async reconcile({ namespace, name }, ctx) {
    const id = `${namespace}/${name}`;
    const candidates = (await ctx.lookup(clustersById, id)).map(({ metadata }) => metadata.name).sort();
    for (const binding of await ctx.lookup(bindingsById, id)) {
      await ctx.patchStatus(LoggingClusterBinding, binding, { candidates });
    }
  },
});
