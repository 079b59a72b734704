import { Namespace, type Context } from "watchbill";
import { clusterUid } from "./cluster-uid.ts";
import { Tenant } from "./kinds.ts";
import { LABELS } from "./labels.ts";

export type Eligibility = { eligible: true; tenant: Tenant } | { eligible: false; reason: string; message: string };

/** Whether a namespace belongs to an enabled Tenant of this cluster. The caller watches both, to look again. */
export async function eligibilityOf(ctx: Context, name: string): Promise<Eligibility> {
  const no = (reason: string, message: string): Eligibility => ({ eligible: false, reason, message });

  const namespace = await ctx.get(Namespace, name);
  if (!namespace) return no("NamespaceMissing", `Namespace ${name} does not exist`);
  if (namespace.metadata.deletionTimestamp) return no("NamespaceTerminating", `Namespace ${name} is being deleted`);

  const labels = namespace.metadata.labels ?? {};
  const tenantName = labels[LABELS.tenant];
  if (!tenantName || labels[LABELS.clusterUid] !== (await clusterUid(ctx))) {
    return no("NotATenantNamespace", `Namespace ${name} does not belong to a tenant of this cluster`);
  }
  const tenant = await ctx.get(Tenant, tenantName);
  if (!tenant || tenant.metadata.uid !== labels[LABELS.tenantUid] || tenant.metadata.deletionTimestamp) {
    return no("TenantMissing", `The Tenant ${tenantName} that namespace ${name} was made for is gone`);
  }
  return tenant.spec.enabled ? { eligible: true, tenant } : no("TenantDisabled", `Tenant ${tenantName} is disabled`);
}
