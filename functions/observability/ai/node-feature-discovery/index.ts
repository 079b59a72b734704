import {
  applyOrRecreate,
  awaitedRollout,
  byNamespace,
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  DaemonSet,
  NameTakenError,
  reconciler,
  requireOldest,
  Service,
  service,
  ServiceAccount,
  TerminalError,
  withReport,
  type Condition,
  type Context,
  type Progress,
} from "watchbill";
import { CLEANUP, namespaceOf, watchNamed } from "../../children.ts";
import { discoverySettings, type DiscoverySettings } from "../settings.ts";
import { MASTER, NodeFeatureDiscovery, WORKER } from "./kind.ts";
import { GRANTING, shareRights } from "./rbac.ts";
import { CONFIG_KEY, master, portOf, worker } from "./workloads.ts";

const STATES = { Available: "Ready", Progressing: "Working", Degraded: "Error" };
const resourcesByNamespace = byNamespace(NodeFeatureDiscovery);

/** Runs node-feature-discovery, whose pods label the nodes. */
export default reconciler({
  for: NodeFeatureDiscovery,
  settings: discoverySettings,
  owns: [ServiceAccount, ConfigMap, Service, DaemonSet],
  writes: [ClusterRole, ClusterRoleBinding],
  watches: [ClusterRole, ClusterRoleBinding, ServiceAccount].map((kind) => watchNamed(kind, MASTER)),
  indexes: [resourcesByNamespace],
  permissions: GRANTING,
  finalizer: CLEANUP,

  reconcile: withReport(describe, async (discovery, ctx, report) => {
    const { spec } = discovery;
    const { namespace } = spec.operand;
    if (namespace && namespace !== namespaceOf(discovery)) report.unsupported("spec.operand.namespace");
    try {
      await applyAccounts(ctx, discovery);
    } finally {
      // Also after a refusal, which must take away the rights that the namespace had.
      await report.attempt(() => shareRights(ctx));
    }
    const data = { [CONFIG_KEY]: spec.workerConfig?.configData ?? "", "custom-conf": "" };
    await ctx.apply(ConfigMap, { metadata: { name: WORKER }, data });
    await ctx.apply(Service, service({ name: MASTER, selector: { app: MASTER }, ports: { nfd: portOf(spec) } }));
    for (const desired of [master(spec), worker(spec)]) {
      const applied = await applyOrRecreate(ctx, DaemonSet, desired);
      const awaited = awaitedRollout(applied);
      if (awaited) report.waiting(awaited);
      else if (!applied.status?.desiredNumberScheduled) report.waiting(`no node can run ${desired.metadata.name}`);
    }
  }),

  async finalize(_, ctx) {
    await shareRights(ctx).catch((error: unknown) => {
      // Someone else's role or binding holds nothing of ours.
      if (!(error instanceof NameTakenError)) throw error;
    });
  },
});

async function applyAccounts(ctx: Context<DiscoverySettings>, discovery: NodeFeatureDiscovery): Promise<void> {
  const namespace = namespaceOf(discovery);
  if (!ctx.settings.nfdNamespaces.includes(namespace)) {
    throw new TerminalError(`${MASTER} can change any Node, so the setting nfdNamespaces must list ${namespace}`);
  }
  await requireOldest(ctx, resourcesByNamespace, discovery);
  for (const name of [MASTER, WORKER]) await ctx.apply(ServiceAccount, { metadata: { name } });
}

function describe({ state, message }: Progress): NonNullable<NodeFeatureDiscovery["status"]> {
  const conditions = Object.entries(STATES).map(([type, when]): Condition => ({
    type,
    status: state === when ? "True" : "False",
    reason: state,
    message: message ?? "",
  }));
  return { state, message, conditions };
}
