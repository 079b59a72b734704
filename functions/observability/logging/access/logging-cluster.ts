import {
  reconciler,
  Secret,
  TerminalError,
  WaitingError,
  watch,
  withReport,
  type Context,
  type Progress,
} from "watchbill";
import { recheck } from "../../outside.ts";
import { stateAndConditions } from "../../status.ts";
import { CLUSTER_ID } from "../group.ts";
import { connect, connectUnlessGone, isSame, resolved, watchOpenSearch } from "../opensearch/cluster.ts";
import { locks, takingTurns } from "../opensearch/lock.ts";
import { covers } from "../opensearch/requests.ts";
import { deleteEntry, INDEX_ROLE, putEntry, readEntry, setMapped, withMapping } from "../opensearch/security.ts";
import { settings, type Settings } from "../settings.ts";
import { currentAccount, isOthers, keepUser, markOf, readOwn } from "./accounts.ts";
import { LoggingCluster, OPENSEARCH_FINALIZER, type Account } from "./kinds.ts";

const STATES = {
  Ready: { state: "registered", indexUserState: "created" },
  Working: { state: "created", indexUserState: "pending" },
  Error: { state: "error", indexUserState: "error" },
};

function describe(progress: Progress): NonNullable<LoggingCluster["status"]> {
  return { ...stateAndConditions(progress), ...STATES[progress.state] };
}

/** Gives a cluster that ships logs a user to write them with, and a role that reads only those. */
export default reconciler({
  for: LoggingCluster,
  settings,
  watches: [
    watchOpenSearch((cluster: LoggingCluster) => cluster.spec.opensearchCluster),
    watch(Secret, { references: (cluster: LoggingCluster) => [{ name: cluster.spec.indexUser.name }] }),
  ],
  writes: [locks],
  finalizer: OPENSEARCH_FINALIZER,

  reconcile: takingTurns(
    withReport(describe, async (cluster, ctx, report) => {
      const { name, labels = {} } = cluster.metadata;
      const id = labels[CLUSTER_ID];
      if (!id) return report.waiting(`waiting for the label ${CLUSTER_ID}`);
      const { account: old, clusterId, readRole } = cluster.status ?? {};
      let isRoleRecorded = !!readRole;
      const dropRole = async (at: Pick<Account, "opensearch">): Promise<void> => {
        await removeRole(ctx, cluster, at);
        await ctx.setStatus({ readRole: null, clusterId: null });
        isRoleRecorded = false;
      };
      const opensearch = resolved(cluster.spec.opensearchCluster, cluster);
      // Those who may read the old id's logs must be out of the role before it reads the new one's.
      if (clusterId && clusterId !== id) await dropRole(old ?? { opensearch });

      const username = cluster.spec.indexUser.name;
      const { password, revision } = await passwordIn(ctx, username);
      report.conceal(password);
      const wanted = { opensearch, username, revision };
      const recorded = await currentAccount(ctx, cluster, wanted, async (account) => {
        await removeUser(ctx, cluster, account);
        if (!isSame(account.opensearch, opensearch)) await dropRole(account);
      });

      const server = await connect(ctx, opensearch);
      const storedRole = await readOwn(server, ["roles", name], cluster, isRoleRecorded);
      const profile = { attributes: { cluster: labels["opni.io/multiclusterID"] || id } };
      await keepUser(ctx, server, cluster, { wanted, recorded, password, profile });
      // This query is all that keeps one tenant from another's logs.
      const dls = JSON.stringify({ term: { cluster_id: id } });
      const role = {
        description: markOf(cluster),
        cluster_permissions: ["cluster_composite_ops_ro"],
        index_permissions: [{ index_patterns: ["logs*"], allowed_actions: ["read", "search"], dls }],
        tenant_permissions: [],
      };
      if (!covers(storedRole, role)) await putEntry(server, "roles", name, role);
      report.set({ readRole: name, clusterId: id });
      await setMapped(ctx, server, { role: INDEX_ROLE, user: username }, true);
      return recheck(ctx);
    }),
  ),

  finalize: takingTurns(async (cluster, ctx) => {
    const { account, readRole } = cluster.status ?? {};
    if (account) await removeUser(ctx, cluster, account);
    // A change of user that is half done leaves a role and no account.
    const opensearch = account?.opensearch ?? (readRole && resolved(cluster.spec.opensearchCluster, cluster));
    if (opensearch) await removeRole(ctx, cluster, { opensearch });
  }),
});

async function passwordIn(ctx: Context, name: string): Promise<{ password: string; revision: string }> {
  const secret = await ctx.get(Secret, name, { live: true });
  if (!secret) throw new WaitingError(`waiting for Secret ${name}`);
  const password = Buffer.from(secret.data?.password ?? "", "base64").toString();
  if (!password) throw new TerminalError(`Secret ${name} has no value under "password"`);
  return { password, revision: secret.metadata.resourceVersion ?? "" };
}

async function removeUser(ctx: Context<Settings>, cluster: LoggingCluster, account: Account): Promise<void> {
  const { opensearch, username: user, revision } = account;
  const server = await connectUnlessGone(ctx, opensearch);
  if (!server || isOthers(await readEntry(server, "internalusers", user), cluster, !!revision)) return;
  await setMapped(ctx, server, { role: INDEX_ROLE, user }, false);
  await deleteEntry(server, "internalusers", user);
}

async function removeRole(
  ctx: Context<Settings>,
  cluster: LoggingCluster,
  at: Pick<Account, "opensearch">,
): Promise<void> {
  const { name } = cluster.metadata;
  const server = await connectUnlessGone(ctx, at.opensearch);
  if (!server || isOthers(await readEntry(server, "roles", name), cluster, !!cluster.status?.readRole)) return;
  await withMapping(ctx, server, name, async () => {
    await deleteEntry(server, "rolesmapping", name);
    await deleteEntry(server, "roles", name);
  });
}
