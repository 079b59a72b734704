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
  withReport,
  type Condition,
  type Progress,
} from "watchbill";
import { CLEANUP, namespaceOf, watchNamed } from "../../children.ts";
import { MASTER, NodeFeatureDiscovery, WORKER } from "./kind.ts";
import { GRANTING, shareRights } from "./rbac.ts";
import { CONFIG_KEY, master, portOf, worker } from "./workloads.ts";

const STATES = { Available: "Ready", Progressing: "Working", Degraded: "Error" };
const resourcesByNamespace = byNamespace(NodeFeatureDiscovery);

/** Runs node-feature-discovery, whose pods label the nodes. */
export default reconciler({
  for: NodeFeatureDiscovery,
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
    await requireOldest(ctx, resourcesByNamespace, discovery);
    for (const name of [MASTER, WORKER]) await ctx.apply(ServiceAccount, { metadata: { name } });
    const data = { [CONFIG_KEY]: spec.workerConfig?.configData ?? "", "custom-conf": "" };
    await ctx.apply(ConfigMap, { metadata: { name: WORKER }, data });
    await report.attempt(() => shareRights(ctx));
    await ctx.apply(Service, service({ name: MASTER, selector: { app: MASTER }, ports: { nfd: portOf(spec) } }));
    for (const desired of [master(spec), worker(spec)]) {
      const awaited = awaitedRollout(await applyOrRecreate(ctx, DaemonSet, desired));
      if (awaited) report.waiting(awaited);
    }
  }),

  async finalize(_, ctx) {
    await shareRights(ctx).catch((error: unknown) => {
      // Someone else's role or binding holds nothing of ours.
      if (!(error instanceof NameTakenError)) throw error;
    });
  },
});

function describe({ state, message }: Progress): NonNullable<NodeFeatureDiscovery["status"]> {
  const conditions = Object.entries(STATES).map(([type, when]): Condition => ({
    type,
    status: state === when ? "True" : "False",
    reason: state,
    message: message ?? "",
  }));
  return { state, message, conditions };
}
