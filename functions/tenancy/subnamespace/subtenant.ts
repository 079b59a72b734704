import { Namespace, nativeOwnership, type Context } from "watchbill";
import { termsAsAnnotations, termsOn, type Terms } from "../budget/ledger.ts";
import { Tenant, TenantResourceQuota, type Contact } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { toAmounts } from "../resources.ts";
import type { Settings } from "../settings.ts";
import {
  childMetadata,
  isChildOf,
  mayCreate,
  nameTaken,
  withoutChild,
  type Blueprint,
  type Progress,
} from "./child.ts";

/** Keeps a Tenant of its own, and its budget. The tenant's and the quota's functions do the rest. */
export async function keepSubtenant(ctx: Context<Settings>, blueprint: Blueprint): Promise<Progress> {
  const { sub, parent, name, terms } = blueprint;
  let existing = await ctx.get(Tenant, name);
  if (!existing || !isChildOf(sub, existing)) existing = await ctx.get(Tenant, name, { live: true });
  const remains = existing ? undefined : await remainsOf(ctx, blueprint);
  if (existing ? !isChildOf(sub, existing) : remains === "foreign") return nameTaken(blueprint);
  if (remains || existing?.metadata.deletionTimestamp) {
    return { fields: {}, waiting: `Tenant ${name} is being deleted, and will be made again once it is gone` };
  }
  if (!existing && !mayCreate(blueprint)) return withoutChild(blueprint);

  const { fullname = "", shortname = "", url = "" } = existing?.spec ?? {};
  const cordon = parent.metadata.labels?.[LABELS.cordoned] && { cordoned: true };
  const spec = { fullname, shortname, url, contact: sub.spec.subtenant?.owner as Contact, ...cordon };
  const metadata = childMetadata(blueprint, ctx.settings);
  const apply = (enabled: boolean, over: Tenant | null): Promise<Tenant> =>
    ctx.apply(Tenant, { metadata, spec: { ...spec, enabled } }, { owner: parent, adopt: "never", over });
  // Its quota needs it as an owner, and it must not be enabled without its quota.
  let tenant = await apply(existing?.spec.enabled ?? false, existing ?? null);
  if (!terms) return { fields: {} };
  const quota = await keepQuota(ctx, tenant, terms);
  if (!tenant.spec.enabled) tenant = await apply(true, tenant);

  const { acknowledged, usage = { namespaces: 1 } } = quota?.status ?? {};
  const isSettled = !quota || acknowledged === terms.serial;
  const isReady = tenant.status?.state === "Established" && (!quota || quota.status?.state === "Applied");
  return {
    fields: {
      child: name,
      // Claims that an administrator adds are not the parent's to pay.
      usage: { ...usage, budget: terms.budget && toAmounts(terms.budget) },
      ...(isSettled && { acknowledged: terms.serial }),
    },
    waiting: isReady ? undefined : `Tenant ${name} is not established yet`,
  };
}

/** Whether the namespace or the quota of an earlier Tenant is still going, or someone else has one of this name. */
async function remainsOf(ctx: Context, { parent, name }: Blueprint): Promise<"going" | "foreign" | undefined> {
  const namespace = await ctx.get(Namespace, name, { live: true });
  // One that awaits another Tenant would give this one its budget.
  const quota = await ctx.get(TenantResourceQuota, name, { live: true });
  const isOurs =
    namespace?.metadata.deletionTimestamp && namespace.metadata.labels?.[LABELS.parent] === parent.metadata.name;
  if (namespace) return isOurs ? "going" : "foreign";
  return quota && (quota.metadata.deletionTimestamp ? "going" : "foreign");
}

async function keepQuota(ctx: Context, tenant: Tenant, terms: Terms): Promise<TenantResourceQuota | undefined> {
  const { name } = tenant.metadata;
  if (terms.budget) {
    const metadata = { name, annotations: termsAsAnnotations(terms) };
    const spec = { claim: { initial: { resourcelist: toAmounts(terms.budget) } } };
    return ctx.apply(TenantResourceQuota, { metadata, spec }, { owner: tenant, adopt: "unowned" });
  }
  const quota = await ctx.get(TenantResourceQuota, name);
  const isOurs = quota && nativeOwnership.isController(tenant, quota) && termsOn(quota).serial !== undefined;
  if (isOurs) await ctx.delete(TenantResourceQuota, quota);
  return undefined;
}
