import { isDeepStrictEqual } from "node:util";
import { reconciler, Secret, WaitingError, watch, withReport, type Context, type Key } from "watchbill";
import { recheck } from "../../outside.ts";
import { stateAndConditions } from "../../status.ts";
import { CLUSTER_ID } from "../group.ts";
import { connect, connectUnlessGone, isSame, resolved, watchOpenSearch, type Address } from "../opensearch/cluster.ts";
import { locks, takingTurns } from "../opensearch/lock.ts";
import { setMapped } from "../opensearch/security.ts";
import { settings, type Settings } from "../settings.ts";
import { clustersById, clustersOf } from "./cluster-ids.ts";
import { LoggingCluster, LoggingClusterBinding, MulticlusterUser, OPENSEARCH_FINALIZER } from "./kinds.ts";

interface Grant {
  opensearch: Address;
  user: string;
  role: string;
}

/** Lets a user read one cluster's logs. */
export default reconciler({
  for: LoggingClusterBinding,
  settings,
  watches: [
    watchOpenSearch((binding: LoggingClusterBinding) => binding.spec.opensearchClusterRef),
    watch(MulticlusterUser, { references: (binding: LoggingClusterBinding) => [resolved(binding.spec.user, binding)] }),
    watch(LoggingCluster, { references: namedClusters }),
  ],
  reads: [{ kind: Secret, live: true }],
  writes: [locks],
  indexes: [clustersById],
  finalizer: OPENSEARCH_FINALIZER,

  reconcile: takingTurns(
    withReport(stateAndConditions, async (binding, ctx, report) => {
      const { spec } = binding;
      const opensearch = resolved(spec.opensearchClusterRef, binding);
      const found = await ctx.get(MulticlusterUser, resolved(spec.user, binding));
      const clusters = await clustersOf(ctx, binding);
      // A resource whose name was taken in OpenSearch must not pass on the rights of whoever has it.
      const isThere = (object: MulticlusterUser | LoggingCluster | undefined): boolean =>
        !!object?.status?.account?.revision &&
        isSame(object.status.account.opensearch, opensearch) &&
        !object.metadata.deletionTimestamp;
      const user = isThere(found) ? found?.metadata.name : undefined;
      // After a change of the label, the role still reads the logs of the id before.
      const hasOwnRole = ({ metadata, status }: LoggingCluster): boolean =>
        !!status?.clusterId && status.clusterId === metadata.labels?.[CLUSTER_ID];
      const roles = clusters
        .filter(isThere)
        .filter(hasOwnRole)
        .flatMap(({ status }) => status?.readRole ?? []);

      const old = grantOf(binding);
      if (old && !(old.user === user && roles.includes(old.role) && isSame(old.opensearch, opensearch))) {
        // Said first, or two bindings that let go of one grant at once would each leave it to the other.
        await ctx.setStatus({ revoking: true });
        await revoke(ctx, binding, old);
        await ctx.setStatus({ username: null, rolename: null, opensearch: null, revoking: null });
      }

      const references = [
        ...(found ? [resolved(found.spec.opensearchClusterRef, found)] : []),
        ...clusters.map((cluster) => resolved(cluster.spec.opensearchCluster, cluster)),
      ];
      const [role] = roles;
      if (clusters.length > 1)
        report.failed(`${clusters.length} LoggingClusters have the id ${spec.loggingCluster.id}`);
      else if (!references.every((other) => isSame(other, opensearch)))
        report.failed("opensearch cluster refs must match");
      else {
        const server = await connect(ctx, opensearch);
        if (!user) throw new WaitingError(`waiting for MulticlusterUser ${spec.user.name}`);
        if (role) {
          await ctx.setStatus({ username: user, rolename: role, opensearch, revoking: null });
          await setMapped(ctx, server, { role, user }, true);
        } else report.waiting("waiting for the LoggingCluster to be registered");
      }
      return recheck(ctx);
    }),
  ),

  finalize: takingTurns(async (binding, ctx) => {
    const grant = grantOf(binding);
    if (grant) await revoke(ctx, binding, grant);
  }),
});

function namedClusters(binding: LoggingClusterBinding): Key[] {
  const { id, loggingClusterName } = binding.spec.loggingCluster;
  if (id) return (binding.status?.candidates ?? []).map((name) => ({ name }));
  return loggingClusterName ? [resolved(loggingClusterName, binding)] : [];
}

function grantOf({ status }: LoggingClusterBinding): Grant | undefined {
  const { opensearch, username: user, rolename: role } = status ?? {};
  return opensearch && user && role ? { opensearch, user, role } : undefined;
}

/** Takes the user out of the mapping, unless another binding grants the same. */
async function revoke(ctx: Context<Settings>, binding: LoggingClusterBinding, grant: Grant): Promise<void> {
  const server = await connectUnlessGone(ctx, grant.opensearch);
  const isGrantedByOthers = async (): Promise<boolean> =>
    (await ctx.list(LoggingClusterBinding, { live: true })).some(
      (other) =>
        other.metadata.uid !== binding.metadata.uid &&
        !other.metadata.deletionTimestamp &&
        !other.status?.revoking &&
        isDeepStrictEqual(grantOf(other), grant),
    );
  if (!server || (await isGrantedByOthers())) return;
  await setMapped(ctx, server, grant, false);
  // A binding made meanwhile may have seen the user in the mapping, and written nothing.
  if (await isGrantedByOthers()) await setMapped(ctx, server, grant, true);
}
