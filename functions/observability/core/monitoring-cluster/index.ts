import {
  byNamespace,
  ConfigMap,
  Deployment,
  generationChanged,
  labelsChanged,
  or,
  reconciler,
  requireOldest,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
  unredacted,
  WaitingError,
  watch,
  withReport,
} from "watchbill";
import { pruned, watchNamed } from "../../children.ts";
import { imageOf } from "../../images.ts";
import { recheck } from "../../outside.ts";
import { ownedMonitors } from "../../prometheus.ts";
import { settings } from "../../settings.ts";
import { stateAndMessage } from "../../status.ts";
import { Gateway } from "../gateway/kind.ts";
import { Grafana, GrafanaDashboard, GrafanaDataSource } from "../grafana/kinds.ts";
import { unsupportedOverrides } from "./cortex-workloads.ts";
import { keepCortex } from "./cortex.ts";
import { applyGrafana, unsupportedGrafana } from "./grafana.ts";
import { MonitoringCluster } from "./kind.ts";
import { discoveryOf } from "./oauth.ts";
import { unsupportedStorage } from "./storage.ts";

const clustersByNamespace = byNamespace(MonitoringCluster);
const when = or(generationChanged, labelsChanged);

/** Runs Cortex and Grafana behind a Gateway. */
export default reconciler({
  for: MonitoringCluster,
  settings,
  owns: [
    ...pruned(ConfigMap, Secret, Service, ServiceAccount, Deployment, StatefulSet),
    ...pruned(Grafana, GrafanaDataSource, GrafanaDashboard).map((owned) => ({ ...owned, when })),
    ownedMonitors,
  ],
  watches: [
    watch(Gateway, { references: ({ spec }: MonitoringCluster) => [spec.gateway], when: generationChanged }),
    // To take over once an older MonitoringCluster's children have gone.
    watchNamed(ServiceAccount, "cortex"),
  ],
  indexes: [clustersByNamespace],

  reconcile: withReport(stateAndMessage, async (redacted, ctx, report) => {
    const cluster = await unredacted(ctx, MonitoringCluster, redacted);
    const { cortex, grafana, gateway: reference } = cluster.spec;
    report.unsupported(
      ...unsupportedStorage(cortex?.storage),
      ...unsupportedOverrides(cortex),
      ...unsupportedGrafana(cluster),
    );
    await requireOldest(ctx, clustersByNamespace, cluster);
    const gateway = await ctx.get(Gateway, reference.name, { live: true });
    if (!gateway) throw new WaitingError(`waiting for Gateway ${reference.name}`);
    if (gateway.metadata.deletionTimestamp) throw new WaitingError(`Gateway ${reference.name} is being deleted`);

    const image = imageOf(cortex?.image, ctx.settings.opniImage);
    report.set(image);
    await report.attempt(() =>
      keepCortex(ctx, cluster, report, { image, alertingPort: gateway.spec.alerting.webPort }),
    );
    if (!grafana?.enabled) return;
    report.conceal(gateway.spec.auth?.openid?.clientSecret);
    const discovery = discoveryOf(gateway);
    if (discovery?.cacert) report.unsupported(`spec.auth.openid.discovery.cacert of Gateway ${reference.name}`);
    await applyGrafana(ctx, cluster, gateway);
    if (discovery) return recheck(ctx);
  }),
});
