import { changed, Namespace, type Context, type KubeObject } from "watchbill";
import { clusterUid } from "./cluster-uid.ts";
import { Tenant } from "./kinds.ts";
import { LABELS } from "./labels.ts";
import type { Outcome } from "./status.ts";

export type Eligibility =
  { eligible: true; tenant: Tenant; namespace: KubeObject } | { eligible: false; outcome: Omit<Outcome, "fields"> };

/** Whether a namespace belongs to an enabled Tenant of this cluster. The caller watches both, to look again. */
export async function eligibilityOf(ctx: Context, name: string): Promise<Eligibility> {
  // A no can cost a claim its slice. And below the core namespace, nothing would wake the caller once the cache agrees.
  const cached = await judge(ctx, name, false);
  return cached.eligible ? cached : judge(ctx, name, true);
}

async function judge(ctx: Context, name: string, live: boolean): Promise<Eligibility> {
  const no = (reason: string, message: string): Eligibility => ({
    eligible: false,
    outcome: { state: "Pending", ready: false, reason, message },
  });

  const namespace = await ctx.get(Namespace, name, { live });
  if (!namespace) return no("NamespaceMissing", `Namespace ${name} does not exist`);
  if (namespace.metadata.deletionTimestamp) return no("NamespaceTerminating", `Namespace ${name} is being deleted`);

  const labels = namespace.metadata.labels ?? {};
  const tenantName = labels[LABELS.tenant];
  if (!tenantName || labels[LABELS.clusterUid] !== (await clusterUid(ctx))) {
    return no("NotATenantNamespace", `Namespace ${name} does not belong to a tenant of this cluster`);
  }
  const tenant = await ctx.get(Tenant, tenantName, { live });
  if (!tenant || tenant.metadata.uid !== labels[LABELS.tenantUid] || tenant.metadata.deletionTimestamp) {
    return no("TenantMissing", `The Tenant ${tenantName} that namespace ${name} was made for is gone`);
  }
  if (!tenant.spec.enabled) return no("TenantDisabled", `Tenant ${tenantName} is disabled`);
  return { eligible: true, tenant, namespace };
}

/** The changes to a Tenant that `eligibilityOf` would notice. */
export const eligibilityChanged = changed<Tenant>(({ metadata, spec }) => [
  metadata.uid,
  metadata.deletionTimestamp,
  spec.enabled,
]);
