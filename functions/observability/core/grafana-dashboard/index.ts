import {
  changed,
  ConfigMap,
  formatKey,
  isApiError,
  reconciler,
  Secret,
  unredacted,
  WaitingError,
  watch,
  withReport,
} from "watchbill";
import { recheck } from "../../outside.ts";
import { stateAndMessage } from "../../status.ts";
import { Grafana, GrafanaDashboard } from "../grafana/kinds.ts";
import { dashboardsByClaim } from "./claims.ts";
import { resolveModel, unsupportedIn } from "./content.ts";
import { Placements } from "./placements.ts";
import { settings } from "./settings.ts";

/** Keeps a dashboard in each Grafana that `grafana-selection` has named in its status, and in no other. */
export default reconciler({
  for: GrafanaDashboard,
  settings,
  watches: [
    watch(Grafana, {
      references: ({ status }: GrafanaDashboard) => [
        ...(status?.grafanas ?? []),
        ...(status?.placements ?? []).map(({ grafana }) => grafana),
      ],
      when: changed(({ metadata, status }) => [
        metadata.generation,
        metadata.deletionTimestamp,
        status?.phase,
        !!status?.readyReplicas,
      ]),
    }),
    watch(ConfigMap, {
      references: ({ spec }: GrafanaDashboard) => [spec.configMapRef ?? [], spec.gzipConfigMapRef ?? []].flat(),
    }),
  ],
  reads: [{ kind: Secret, live: true }],
  indexes: [dashboardsByClaim],
  finalizer: "opni.io/grafana-dashboard",

  reconcile: withReport(stateAndMessage, async (redacted, ctx, report) => {
    const dashboard = await unredacted(ctx, GrafanaDashboard, redacted);
    report.unsupported(...unsupportedIn(dashboard.spec));
    report.conceal(dashboard.spec.url);
    report.set({ error: undefined });
    const placements = new Placements(ctx, dashboard);
    // One Grafana's trouble does not hold up another, and the timer takes the place of retries.
    const step = async <Value>(work: Promise<Value>): Promise<Value | void> =>
      work.catch(async (error: Error) => {
        if (isApiError(error, 409)) throw error;
        if (error instanceof WaitingError) return report.waiting(error.message);
        report.failed(error.message);
        await ctx.event("Warning", "ProcessingError", error.message);
      });

    const selecting = dashboard.status?.grafanas ?? [];
    const former = placements.all.filter(({ grafana }) => !selecting.map(formatKey).includes(formatKey(grafana)));
    for (const placement of former) await step(placements.remove(placement));
    const grafanas = (await Promise.all(selecting.map((key) => ctx.get(Grafana, key)))).filter((found) => !!found);
    const [first] = grafanas;
    if (!first) report.waiting("no Grafana selects this dashboard");
    const model = first && (await step(resolveModel(ctx, dashboard, report, first.spec.dashboardContentCacheDuration)));
    if (model) for (const grafana of grafanas) await step(placements.keep(grafana, model));
    report.set({ placements: placements.all });
    if (first || placements.all.length > 0) return recheck(ctx);
  }),

  async finalize(dashboard, ctx) {
    const placements = new Placements(ctx, dashboard);
    for (const placement of placements.all) await placements.remove(placement);
  },
});
