import { changed, defineIndex, Namespace, reconciler, watch, type KubeObject } from "watchbill";
import { thenRest } from "../batches.ts";
import { Tenant } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { toWriteStatus } from "../permissions.ts";

function tenantOf({ metadata: { labels, deletionTimestamp } }: KubeObject): string[] {
  const tenant = labels?.[LABELS.tenant];
  return tenant && labels[LABELS.kind] === "sub" && !deletionTimestamp ? [tenant] : [];
}

const workspacesByTenant = defineIndex(Namespace, "tenant", tenantOf);

/** Lists a tenant's workspaces in its status, since its owners may not list namespaces. */
export default reconciler({
  watches: [watch(Namespace, { when: changed(tenantOf), map: (space) => tenantOf(space).map((name) => ({ name })) })],
  writes: [{ kind: Tenant, live: true }],
  indexes: [workspacesByTenant],
  permissions: [toWriteStatus("tenants")],

  async reconcile({ name }, ctx) {
    const tenant = await ctx.get(Tenant, name);
    if (!tenant) return;
    const workspaces = (await ctx.lookup(workspacesByTenant, name))
      .filter(({ metadata }) => metadata.labels?.[LABELS.tenantUid] === tenant.metadata.uid)
      .map(({ metadata }) => metadata.name)
      .sort();
    await thenRest(ctx, workspaces.length, () =>
      ctx.patchStatus(Tenant, tenant, { workspaces: workspaces.length > 0 ? workspaces : null }),
    );
  },
});
