import { WaitingError, type Context } from "watchbill";
import { connect, resolved } from "../../logging/opensearch/cluster.ts";
import { ensureIndex, ensurePolicy, ensureTemplate } from "../../logging/opensearch/indices.ts";
import { Migrations } from "../../logging/opensearch/migrations.ts";
import type { Settings } from "../../settings.ts";
import type { OpniCluster, Report } from "./kind.ts";

const instant = { type: "date", format: "epoch_millis" };

const SERIES = [
  {
    alias: "opni-drain-model-status",
    version: "v0.1.3",
    coldAge: "5d",
    properties: { num_log_clusters: { type: "integer" }, update_type: { type: "keyword" }, timestamp: instant },
  },
  { alias: "opni-metric", version: "v0.3.0", coldAge: "7d", properties: { timestamp: { type: "date" } } },
];

const PLAIN = {
  templates: { log: { type: "text" }, template_matched: { type: "keyword" }, template_cluster_id: { type: "integer" } },
  "opni-normal-intervals": { start_ts: instant, end_ts: instant },
};

/**
 * Sets `indexState`, and says whether to try again soon. It never throws, so that an OpenSearch that is down does not
 * keep unwanted workloads from being pruned.
 */
export async function keepIndices(ctx: Context<Settings>, cluster: OpniCluster, report: Report): Promise<boolean> {
  const migrations = new Migrations(cluster, report);
  try {
    await ensureIndices(ctx, cluster, migrations);
    report.set({ indexState: migrations.hasFailed ? "Error" : migrations.isCopying ? "Working" : "Ready" });
    return migrations.isCopying;
  } catch (error) {
    const isWaiting = error instanceof WaitingError;
    if (isWaiting) report.waiting(error.message);
    else report.failed(`opensearch: ${(error as Error).message}`);
    report.set({ indexState: isWaiting ? "Working" : "Error" });
    return !isWaiting;
  } finally {
    report.set({ migrations: migrations.status });
  }
}

async function ensureIndices(ctx: Context<Settings>, cluster: OpniCluster, migrations: Migrations): Promise<void> {
  const { api } = await connect(ctx, resolved(cluster.spec.opensearch, cluster));
  for (const [name, properties] of Object.entries(PLAIN)) await ensureIndex(api, name, { properties });
  for (const { alias, version, coldAge, properties } of SERIES) {
    const prefix = `${alias}-${version}`;
    const [pattern, policy] = [`${prefix}*`, `${alias}-policy`];
    await ensurePolicy(api, policy, { pattern, rolloverSize: "1gb", coldAge, deleteAge: "30d" });
    const template = { pattern, policy, alias, shards: 2, mappings: { properties } };
    await ensureTemplate(api, `${alias}_rollover_mapping`, template);
    await migrations.advance(api, { prefix, alias });
  }
}
