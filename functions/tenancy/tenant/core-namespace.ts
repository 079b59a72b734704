import { Namespace, nativeOwnership, type Context, type KubeObject } from "watchbill";
import { clusterUid } from "../cluster-uid.ts";
import type { Tenant } from "../kinds.ts";
import { LABELS, NODE_SELECTOR, SHARED_NODES } from "../labels.ts";
import { flowingFrom, lineageOf } from "../lineage.ts";
import type { Settings } from "../settings.ts";

const POD_SECURITY_LEVEL = "pod-security.kubernetes.io/enforce";

export type TenantLabels = Record<string, string>;

/** The labels by which network policies know the tenant's namespaces. */
export async function tenantLabels(ctx: Context, { metadata }: Tenant): Promise<TenantLabels> {
  return {
    [LABELS.subtenant]: "false",
    [LABELS.tenant]: metadata.name,
    [LABELS.tenantUid]: metadata.uid,
    [LABELS.clusterUid]: await clusterUid(ctx),
  };
}

/** Refuses a namespace that was not made for this very Tenant, even if it was for an earlier one of the same name. */
export async function applyCoreNamespace(
  ctx: Context<Settings>,
  tenant: Tenant,
  labels: TenantLabels,
): Promise<KubeObject> {
  const { name, annotations } = tenant.metadata;
  const flowing = flowingFrom(tenant, ctx.settings);
  const cordon = tenant.spec.cordoned && { [LABELS.cordoned]: "true" };
  const metadata = {
    name,
    labels: {
      // Without a level, any of its users could own a node. The Tenant's label, which is an administrator's, wins.
      [POD_SECURITY_LEVEL]: ctx.settings.podSecurity,
      ...flowing.labels,
      ...lineageOf(tenant),
      ...labels,
      ...cordon,
      [LABELS.kind]: "core",
    },
    annotations: { ...flowing.annotations, [NODE_SELECTOR]: annotations?.[NODE_SELECTOR] ?? SHARED_NODES },
  };
  return ctx.apply(Namespace, { metadata }, { adopt: "never" });
}

/** The garbage collector may have finished a `--cascade=orphan`, and removed its finalizer, before ours runs. */
export async function hasOrphaned(ctx: Context, tenant: Tenant): Promise<boolean> {
  const namespace = await ctx.get(Namespace, tenant.metadata.name, { live: true });
  return (
    namespace?.metadata.labels?.[LABELS.tenantUid] === tenant.metadata.uid &&
    !nativeOwnership.isController(tenant, namespace)
  );
}
