import { changed, keyOf, Namespace, reconciler, ResourceQuota, watch, type Context, type Result } from "watchbill";
import { deleteDependent, FINALIZER, isOrphaning } from "../cleanup.ts";
import { eligibilityOf } from "../eligibility.ts";
import { Tenant, TenantResourceQuota } from "../kinds.ts";
import { toBeOwner } from "../permissions.ts";
import type { Resources } from "../resources.ts";
import { settings } from "../settings.ts";
import { Refusal, reportOn, type Outcome } from "../status.ts";
import { budgetOf, entriesOf, hasExpired, type Entry } from "./budget.ts";
import { applyCoreQuota, CORE_QUOTA, wasEdited } from "./core-quota.ts";

/** Limits a tenant's core namespace to its budget, and retires claims and drops as they expire. */
export default reconciler({
  for: TenantResourceQuota,
  settings,
  owns: [{ kind: ResourceQuota, when: wasEdited }],
  watches: [
    watch(Namespace, { references: (quota) => [keyOf(quota)] }),
    watch(Tenant, {
      references: (quota) => [keyOf(quota)],
      when: changed(({ metadata, spec }) => [metadata.uid, metadata.deletionTimestamp, spec.enabled]),
    }),
  ],
  permissions: [toBeOwner("tenantresourcequotas")],
  finalizer: FINALIZER,

  async reconcile(quota, ctx) {
    const [entries, now] = [entriesOf(quota), Date.now()];
    await reportOn(quota, ctx, () => enforce(ctx, quota.metadata.name, budgetOf(entries, now)));
    return expire(ctx, quota, entries, now);
  },

  async finalize(quota, ctx) {
    if (isOrphaning(quota)) return;
    await deleteDependent(ctx, quota, ResourceQuota, { namespace: quota.metadata.name, name: CORE_QUOTA });
  },
});

async function enforce(ctx: Context, name: string, budget: Resources): Promise<Outcome> {
  const eligibility = await eligibilityOf(ctx, name);
  if (!eligibility.eligible) {
    return { state: "Pending", ready: false, reason: eligibility.reason, message: eligibility.message };
  }
  const owner = eligibility.tenant.metadata.name;
  if (owner !== name) throw new Refusal("NotACoreNamespace", `Namespace ${name} belongs to Tenant ${owner}`);

  await applyCoreQuota(ctx, name, budget);
  const message = budget.size > 0 ? "Quota applied" : "No claim names a resource, so the tenant is unlimited";
  return { state: "Applied", ready: true, message };
}

/** Removes the entries that have expired, or else waits for the next one. */
async function expire(ctx: Context, quota: TenantResourceQuota, entries: Entry[], now: number): Promise<Result> {
  const expired = entries.filter((entry) => hasExpired(entry, now));
  if (expired.length === 0) {
    const next = entries.reduce((soonest, { expiresAt = Infinity }) => Math.min(soonest, expiresAt), Infinity);
    return next === Infinity ? undefined : { requeueAfter: next - Date.now() };
  }
  const removals = (side: Entry["side"]): Record<string, null> | undefined => {
    const names = expired.filter((entry) => entry.side === side).map(({ name }) => name);
    return names.length > 0 ? Object.fromEntries(names.map((name) => [name, null])) : undefined;
  };
  // The patch holds only for the version that was read, so an entry that has just been renewed stays.
  await ctx.patch(TenantResourceQuota, quota, { spec: { claim: removals("claim"), drop: removals("drop") } });
  // The status must catch up with the new generation, and a key's own write does not wake it.
  return { requeueAfter: 0 };
}
