import { keyOf, Namespace, reconciler, ResourceQuota, watch, type Context, type Result } from "watchbill";
import { CORE_QUOTA, quotaChanged, termsOn } from "../budget/ledger.ts";
import { concernsParent, partition, subNamespacesByNamespace } from "../budget/partition.ts";
import { deleteDependent, FINALIZER, isOrphaning } from "../cleanup.ts";
import { eligibilityChanged, eligibilityOf } from "../eligibility.ts";
import { wakeAt } from "../expiry.ts";
import { SubNamespace, Tenant, TenantResourceQuota, type BudgetStatus } from "../kinds.ts";
import { toBeOwner, toWriteStatus } from "../permissions.ts";
import { Refusal } from "../refusal.ts";
import { settings, type Settings } from "../settings.ts";
import { reportOn, type Outcome } from "../status.ts";
import { budgetOf, entriesOf, hasExpired, removalOf, type Entry } from "./budget.ts";

/** Divides a tenant's budget between its core namespace and the SubNamespaces there, and retires what expires. */
export default reconciler({
  for: TenantResourceQuota,
  settings,
  owns: [{ kind: ResourceQuota, when: quotaChanged }],
  writes: [SubNamespace],
  watches: [
    watch(Namespace, { references: (quota) => [keyOf(quota)] }),
    watch(Tenant, { references: (quota) => [keyOf(quota)], when: eligibilityChanged }),
    watch(SubNamespace, { references: (quota) => [keyOf(quota)], by: "namespace", when: concernsParent }),
  ],
  indexes: [subNamespacesByNamespace],
  permissions: [toBeOwner("tenantresourcequotas"), toWriteStatus("subnamespaces")],
  finalizer: FINALIZER,

  async reconcile(quota, ctx) {
    const [entries, now] = [entriesOf(quota), Date.now()];
    await reportOn(quota, ctx, () => enforce(ctx, quota, entries, now));
    return expire(ctx, quota, entries, now);
  },

  async finalize(quota, ctx) {
    if (isOrphaning(quota)) return;
    await deleteDependent(ctx, quota, ResourceQuota, { namespace: quota.metadata.name, name: CORE_QUOTA });
  },
});

async function enforce(
  ctx: Context<Settings>,
  quota: TenantResourceQuota,
  entries: Entry[],
  now: number,
): Promise<Outcome<BudgetStatus>> {
  const { name } = quota.metadata;
  const budget = budgetOf(entries, now);
  const eligibility = await eligibilityOf(ctx, name);
  if (!eligibility.eligible) return eligibility.outcome;
  const owner = eligibility.tenant.metadata.name;
  if (owner !== name) throw new Refusal("NotACoreNamespace", `Namespace ${name} belongs to Tenant ${owner}`);

  const source = { kind: TenantResourceQuota, object: quota };
  const terms = { ...termsOn(quota), budget };
  const fields = await partition(ctx, { namespace: name, name: CORE_QUOTA }, terms, { source });
  const message = budget.size > 0 ? "Quota applied" : "No claim names a resource, so the tenant is unlimited";
  return { state: "Applied", ready: true, message, fields };
}

/** Removes the entries that have expired, or else waits for the next one. */
async function expire(ctx: Context, quota: TenantResourceQuota, entries: Entry[], now: number): Promise<Result> {
  const expired = entries.filter((entry) => hasExpired(entry, now));
  if (expired.length === 0) return wakeAt(...entries.map(({ expiresAt }) => expiresAt));

  // The patch holds only for the version that was read, so an entry that has just been renewed stays.
  await ctx.patch(TenantResourceQuota, quota, { spec: removalOf(quota, expired) });
  // The status must catch up with the new generation, and a key's own write does not wake it.
  return { requeueAfter: 0 };
}
