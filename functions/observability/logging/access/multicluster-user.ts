import { reconciler, Secret, TerminalError, unredacted, withReport, type Context } from "watchbill";
import { recheck } from "../../outside.ts";
import { stateAndConditions } from "../../status.ts";
import { connect, connectUnlessGone, resolved, watchOpenSearch } from "../opensearch/cluster.ts";
import { deleteEntry, readEntry } from "../opensearch/security.ts";
import { settings, type Settings } from "../settings.ts";
import { currentAccount, isOthers, keepUser } from "./accounts.ts";
import { MulticlusterUser, OPENSEARCH_FINALIZER, type Account } from "./kinds.ts";

const STATES = { Ready: "Created", Working: "Pending", Error: "Error" };

/** Keeps a user of OpenSearch Dashboards. */
export default reconciler({
  for: MulticlusterUser,
  settings,
  watches: [watchOpenSearch((user: MulticlusterUser) => user.spec.opensearchClusterRef)],
  reads: [{ kind: Secret, live: true }],
  finalizer: OPENSEARCH_FINALIZER,

  reconcile: withReport(
    (progress) => ({ ...stateAndConditions(progress), state: STATES[progress.state] }),
    async (user, ctx, report) => {
      const { metadata, spec } = await unredacted(ctx, MulticlusterUser, user);
      const { password } = spec;
      if (!password) throw new TerminalError("spec.password is empty");
      report.conceal(password);
      const opensearch = resolved(spec.opensearchClusterRef, user);
      const wanted = { opensearch, username: metadata.name, revision: String(metadata.generation) };
      const recorded = await currentAccount(ctx, user, wanted, (account) => remove(ctx, user, account));
      const profile = { backend_roles: ["kibanauser"] };
      await keepUser(ctx, await connect(ctx, opensearch), user, { wanted, recorded, password, profile });
      return recheck(ctx);
    },
  ),

  finalize: (user, ctx) => user.status?.account && remove(ctx, user, user.status.account),
});

async function remove(
  ctx: Context<Settings>,
  user: MulticlusterUser,
  { opensearch, username, revision }: Account,
): Promise<void> {
  const server = await connectUnlessGone(ctx, opensearch);
  if (!server || isOthers(await readEntry(server, "internalusers", username), user, !!revision)) return;
  await deleteEntry(server, "internalusers", username);
}
