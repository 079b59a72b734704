import { formatKey, type Key, type ObjectContext } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { Grafana, type GrafanaDashboard, type Placement } from "../grafana/kinds.ts";
import { rivalFor } from "./claims.ts";
import { connect } from "./connect.ts";
import type { Model } from "./content.ts";
import { deleteFolderIfEmpty, makeHome, place } from "./server.ts";
import type { Settings } from "./settings.ts";

const CLASH = "has the same";

/** Where one dashboard is, in all Grafanas. The status names a placement before Grafana has it, so no crash loses one. */
export class Placements {
  readonly #byGrafana: Map<string, Placement>;

  constructor(
    private readonly ctx: ObjectContext<GrafanaDashboard, Settings>,
    private readonly dashboard: GrafanaDashboard,
  ) {
    this.#byGrafana = new Map(dashboard.status?.placements?.map((known) => [formatKey(known.grafana), known]));
  }

  get all(): Placement[] {
    return [...this.#byGrafana.values()];
  }

  async keep(grafana: Grafana, model: Model): Promise<void> {
    const { ctx, dashboard } = this;
    const key: Required<Key> = { namespace: namespaceOf(grafana), name: grafana.metadata.name };
    const id = formatKey(key);
    const folderName = dashboard.spec.customFolderName?.trim() || namespaceOf(dashboard);
    const wanted = { grafana: key, uid: model.uid, title: model.title, folderName };
    const api = await connect(ctx, grafana);
    const before = this.#byGrafana.get(id);
    for (const claim of ["uid", "title"] as const) {
      const rival = await rivalFor(ctx, dashboard, wanted, claim);
      if (!rival) continue;
      // Two that swap would refuse each other for ever, so a rival that is refused too gets this one's old place.
      const isStuck = rival.status?.message?.includes(CLASH);
      if (isStuck && before && !(await rivalFor(ctx, dashboard, before, claim))) await this.remove(before);
      throw new Error(`GrafanaDashboard ${formatKey(rival.metadata)} ${CLASH} ${claim} in Grafana ${id}`);
    }
    if (before && before.uid !== model.uid) await this.remove(before);
    if (!this.#byGrafana.has(id)) {
      this.#byGrafana.set(id, wanted);
      await ctx.setStatus({ placements: this.all });
    }

    const { placement, saved } = await place(api, model, { ...this.#byGrafana.get(id), ...wanted });
    if (saved) await ctx.event("Normal", "Success", `the dashboard is in Grafana ${id}`);
    if (before?.folderName === namespaceOf(dashboard) && before.folderName !== folderName) {
      await deleteFolderIfEmpty(api, before.folderName);
    }
    this.#byGrafana.set(id, placement);
    if (!dashboard.spec.useAsHomeDashboard) return;
    const rival = await rivalFor(ctx, dashboard, placement, "home");
    if (rival) throw new Error(`GrafanaDashboard ${formatKey(rival.metadata)} is the home dashboard of Grafana ${id}`);
    await makeHome(api, model.uid);
  }

  async remove(placement: Placement): Promise<void> {
    const { ctx, dashboard } = this;
    const grafana =
      (await ctx.get(Grafana, placement.grafana)) ?? (await ctx.get(Grafana, placement.grafana, { live: true }));
    if (grafana && !grafana.metadata.deletionTimestamp && !(await rivalFor(ctx, dashboard, placement, "uid"))) {
      const api = await connect(ctx, grafana);
      await api.delete(`/api/dashboards/uid/${encodeURIComponent(placement.uid)}`);
      if (placement.folderName === namespaceOf(dashboard)) await deleteFolderIfEmpty(api, placement.folderName);
    }
    this.#byGrafana.delete(formatKey(placement.grafana));
  }
}
