import { replacing, type Context } from "watchbill";
import { TenantResourceQuota } from "../kinds.ts";
import type { NodeObject } from "../nodes.ts";
import { amountOf, fromAmounts } from "../resources.ts";
import { claimedBy, entriesOf, removalOf } from "../tenant-resource-quota/budget.ts";

/** What a node earns, in percent of its capacity. */
const RATES = { cpu: 150n, memory: 130n };

/** Keeps the claim that a node earns its tenant. The patch names that one key, and holds only for the version read. */
export async function reward(ctx: Context, tenant: string, { metadata: { name }, status }: NodeObject): Promise<void> {
  const quota = await ctx.get(TenantResourceQuota, tenant);
  if (!quota) return;
  const [capacity, limited] = [fromAmounts(status?.capacity), claimedBy(entriesOf(quota))];
  // To claim a resource that has no limit would set one.
  const earned = Object.entries(RATES)
    .filter(([resource]) => limited.has(resource))
    .map(([resource, rate]) => [resource, String((amountOf(capacity, resource).nanos * rate) / 10n ** 11n)] as const);
  if (earned.length === 0) return;
  const claim = { [name]: replacing(quota.spec.claim[name], { resourcelist: Object.fromEntries(earned) }) };
  await ctx.patch(TenantResourceQuota, quota, { spec: { claim } });
}

export async function withdrawReward(ctx: Context, tenant: string | null | undefined, node: string): Promise<void> {
  const quota = tenant && (await ctx.get(TenantResourceQuota, tenant, { live: true }));
  const ending = quota ? entriesOf(quota).filter(({ side, name }) => side === "claim" && name === node) : [];
  if (quota && ending.length > 0) await ctx.patch(TenantResourceQuota, quota, { spec: removalOf(quota, ending) });
}
