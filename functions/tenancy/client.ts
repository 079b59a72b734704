// The package's entry `watchbill/tenancy`.
import type { Informer, InformerFactory, InformerRequest, Kind, KubeObject, Lister } from "watchbill";
import { NodeContribution, Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "./kinds.ts";

export * from "./kinds.ts";
export { LABELS } from "./labels.ts";

/** Without a request, these give all objects of the kind. A namespace, selector or field selector filters them. */
export interface KindInformers<T extends KubeObject> {
  informer(request?: InformerRequest<T>): Informer<T>;
  lister(request?: InformerRequest<T>): Lister<T>;
}

export interface TenancyInformers {
  tenants: KindInformers<Tenant>;
  tenantResourceQuotas: KindInformers<TenantResourceQuota>;
  subNamespaces: KindInformers<SubNamespace>;
  slices: KindInformers<Slice>;
  sliceClaims: KindInformers<SliceClaim>;
  nodeContributions: KindInformers<NodeContribution>;
}

/**
 * Typed informers and listers for the six kinds. Only those that are asked for are registered with the factory.
 *
 * @example
 * const teams = tenancyInformers(informers).subNamespaces.lister({ namespace: "lab" });
 * informers.start();
 * await informers.waitForCacheSync();
 * teams.get("team").status?.child;
 */
export function tenancyInformers(factory: InformerFactory): TenancyInformers {
  const of = <T extends KubeObject>(kind: Kind<T>): KindInformers<T> => ({
    informer: (request) => factory.informer(kind, request),
    lister: (request) => factory.lister(kind, request),
  });
  return {
    tenants: of(Tenant),
    tenantResourceQuotas: of(TenantResourceQuota),
    subNamespaces: of(SubNamespace),
    slices: of(Slice),
    sliceClaims: of(SliceClaim),
    nodeContributions: of(NodeContribution),
  };
}
