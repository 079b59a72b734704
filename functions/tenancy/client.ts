// The package's entry `watchbill/tenancy`.
import { typedInformers, type InformerFactory, type InformerFilter, type TypedInformers } from "watchbill";
import { NodeContribution, Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "./kinds.ts";

export * from "./kinds.ts";
export { LABELS } from "./labels.ts";

const KINDS = {
  tenants: Tenant,
  tenantResourceQuotas: TenantResourceQuota,
  subNamespaces: SubNamespace,
  slices: Slice,
  sliceClaims: SliceClaim,
  nodeContributions: NodeContribution,
};

/**
 * Typed informers and listers for the six kinds. Only those that are asked for are registered with the factory.
 *
 * @example
 * const teams = tenancyInformers(informers).subNamespaces.lister({ namespace: "lab" });
 * informers.start();
 * await informers.waitForCacheSync();
 * teams.get("team").status?.child;
 */
export function tenancyInformers(factory: InformerFactory, filter?: InformerFilter): TypedInformers<typeof KINDS> {
  return typedInformers(factory, KINDS, filter);
}
