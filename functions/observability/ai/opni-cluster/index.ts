import {
  applyOrRecreate,
  byNamespace,
  byOwner,
  ConfigMap,
  Deployment,
  generationChanged,
  reconciler,
  requireOldest,
  Secret,
  Service,
  service,
  StatefulSet,
  unredacted,
  watch,
  withReport,
  type Context,
  type Key,
} from "watchbill";
import { deleteChild, deleteDistant, distant, pruned, watchNamed } from "../../children.ts";
import { watchOpenSearch } from "../../logging/opensearch/cluster.ts";
import { natsWiring, watchNats } from "../../nats.ts";
import { recheck } from "../../outside.ts";
import { ownedMonitors } from "../../prometheus.ts";
import { settings } from "../../settings.ts";
import { stateAndConditions } from "../../status.ts";
import { NULOG, parametersMap, parametersName } from "../pretrained-model/hyperparameters.ts";
import { PretrainedModel } from "../pretrained-model/kind.ts";
import { deployment, isEnabled, nameOf, selectorOf } from "./deployment.ts";
import { keepIndices } from "./indices.ts";
import { OpniCluster } from "./kind.ts";
import { applyMetrics, Prometheus, prometheusOf, PrometheusRule } from "./metrics.ts";
import { modelDeployment, modelNames, modelPlan } from "./models.ts";
import { openSearchWiring, passwordOf } from "./opensearch.ts";
import { applyS3 } from "./s3.ts";
import { nulogParameters, servicePlans, unsupportedFields } from "./services.ts";

const RETRY_MS = 10_000;
const clustersByNamespace = byNamespace(OpniCluster);
const deploymentsByOwner = byOwner(Deployment);

/** Runs Opni's log-anomaly services, with their object store, their models and their indices. */
export default reconciler({
  for: OpniCluster,
  settings,
  owns: [
    ...pruned(ConfigMap, Secret, Service, Deployment, StatefulSet),
    ownedMonitors,
    { ...distant(PrometheusRule), optional: true },
  ],
  watches: [
    watchNats((cluster: OpniCluster) => cluster.spec.natsCluster?.name),
    watchOpenSearch((cluster: OpniCluster) => cluster.spec.opensearch),
    watch(PretrainedModel, { references: (cluster: OpniCluster) => modelNames(cluster).map((name) => ({ name })) }),
    watch(Prometheus, {
      optional: true,
      when: generationChanged,
      references: (cluster: OpniCluster) => [prometheusOf(cluster) ?? []].flat(),
    }),
    watch(Secret, { references: secretsReadBy }),
    // To take over once an older OpniCluster's children have gone.
    watchNamed(ConfigMap, parametersName(NULOG)),
  ],
  indexes: [clustersByNamespace, deploymentsByOwner],
  finalizer: "opni.io/prometheusRule",

  reconcile: withReport(stateAndConditions, async (redacted, ctx, report) => {
    const cluster = await unredacted(ctx, OpniCluster, redacted);
    const { spec } = cluster;
    report.unsupported(...unsupportedFields(cluster));
    await requireOldest(ctx, clustersByNamespace, cluster);
    await ctx.apply(ConfigMap, parametersMap(NULOG, nulogParameters(cluster), { "opni-service": NULOG }));

    const receiver = { name: nameOf("payloadReceiver"), selector: selectorOf("payloadReceiver"), ports: { http: 80 } };
    const indices = keepIndices(ctx, cluster, report);
    const [nats, openSearch, s3, metrics, models] = await Promise.all([
      report.attempt(() => natsWiring(ctx, spec.natsCluster?.name)),
      report.attempt(() => openSearchWiring(ctx, cluster, report)),
      applyS3(ctx, cluster, report),
      report.attempt(() => applyMetrics(ctx, cluster, report)),
      Promise.all(modelNames(cluster).map((name) => report.attempt(() => modelPlan(ctx, name, report)))),
      isEnabled(cluster, "payloadReceiver") && report.attempt(() => ctx.apply(Service, service(receiver))),
      report.attempt(() => stopUnlisted(ctx, cluster)),
    ]);
    const opensearchAuthSecretKeyRef = passwordOf(cluster);
    report.set({ auth: { ...s3?.auth, opensearchAuthSecretKeyRef, opensearchAdminSecret: openSearch?.adminSecret } });

    // What could not be wired stays as it is: the failed attempt keeps it from being pruned.
    if (nats && openSearch) {
      const plans = [...servicePlans(cluster), metrics, ...models].filter((plan) => plan !== undefined);
      const desired = plans
        .filter(({ usesS3 }) => s3 || !usesS3)
        .map((plan) => deployment({ cluster, nats, openSearch, s3 }, plan));
      await Promise.all(desired.map((one) => report.attempt(() => applyOrRecreate(ctx, Deployment, one))));
    }
    const { requeueAfter } = recheck(ctx);
    return { requeueAfter: (await indices) ? Math.min(requeueAfter, RETRY_MS) : requeueAfter };
  }),

  finalize: (cluster, ctx) => deleteDistant(ctx, cluster, PrometheusRule),
});

/** Pruning waits for a run in which no step fails, but what has been turned off must stop at once. */
async function stopUnlisted(ctx: Context, cluster: OpniCluster): Promise<void> {
  const listed = [
    ...servicePlans(cluster).map(({ key, name }) => name ?? nameOf(key)),
    ...(isEnabled(cluster, "metrics") ? [nameOf("metrics")] : []),
    ...modelNames(cluster).map(modelDeployment),
  ];
  for (const { metadata } of await ctx.lookup(deploymentsByOwner, cluster.metadata.uid)) {
    if (!listed.includes(metadata.name)) await deleteChild(ctx, cluster, Deployment, metadata.name);
  }
}

function secretsReadBy(cluster: OpniCluster): Key[] {
  const [s3, admin] = [cluster.spec.s3?.external?.credentials, cluster.status?.auth?.opensearchAdminSecret];
  return [{ name: passwordOf(cluster).name }, ...(s3 ? [{ name: s3.name }] : []), ...(admin ? [admin] : [])];
}
