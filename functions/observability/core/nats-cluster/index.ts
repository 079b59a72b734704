import { applyOrRecreate, hashOf, reconciler, Secret, Service, StatefulSet, watch, withReport } from "watchbill";
import { pruned } from "../../children.ts";
import { NatsCluster } from "../../nats.ts";
import { settings } from "../../settings.ts";
import { stateAndMessage } from "../../status.ts";
import { CONFIG_FILE, serverConfig } from "./config.ts";
import { keepCredentials, suppliedPassword } from "./credentials.ts";
import { planOf, unsupportedIn } from "./plan.ts";
import { services, statefulSet } from "./workload.ts";

/** Runs a NATS cluster for Opni's workloads. It has nothing to do with Watchbill's own NATS. */
export default reconciler({
  for: NatsCluster,
  settings,
  owns: pruned(Secret, Service, StatefulSet),
  watches: [watch(Secret, { references: (cluster: NatsCluster) => [suppliedPassword(cluster) ?? []].flat() })],

  reconcile: withReport(stateAndMessage, async (cluster, ctx, report) => {
    report.unsupported(...unsupportedIn(cluster));
    const plan = planOf(cluster);
    const credentials = await keepCredentials(ctx, cluster, plan);
    // The random cluster password among them salts the hash.
    report.set({ authSecretKeyRef: credentials.secret, authHash: hashOf(credentials), nkeyUser: credentials.nkey });
    if (plan.replicas === 0) return report.set({ replicas: 0 });

    const metadata = { name: `${plan.prefix}-config`, labels: plan.labels };
    const [{ status }] = await Promise.all([
      applyOrRecreate(ctx, StatefulSet, statefulSet(cluster, plan)),
      ctx.apply(Secret, { metadata, stringData: { [CONFIG_FILE]: serverConfig(plan, credentials) } }),
      ...services(plan).map((desired) => ctx.apply(Service, desired)),
    ]);
    report.set({ replicas: status?.readyReplicas ?? 0 });
  }),
});
