import { ifServed, NetworkPolicy, type Condition, type Context } from "watchbill";
import { deleteDependent } from "../cleanup.ts";
import type { Tenant } from "../kinds.ts";
import { ClusterNetworkPolicy } from "../optional-kinds.ts";
import { reclaim } from "../reclaim.ts";
import type { TenantLabels } from "./core-namespace.ts";

const EVERYWHERE = "0.0.0.0/0";
const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];
const ports = [{ protocol: "TCP", port: 1, endPort: 32768 }];

/** Lets in the tenant's own pods and the internet, and so keeps out the rest of the cluster. */
export async function applyBaseline(ctx: Context, tenant: Tenant, matchLabels: TenantLabels): Promise<void> {
  const from = [{ namespaceSelector: { matchLabels } }, { ipBlock: { cidr: EVERYWHERE, except: PRIVATE_RANGES } }];
  const spec = { podSelector: {}, policyTypes: ["Ingress"], ingress: [{ from, ports }] };
  await reclaim(ctx, tenant, NetworkPolicy, { metadata: { namespace: tenant.metadata.name, name: "baseline" }, spec });
}

/** Keeps the same rules as an Antrea policy, if the tenant asks for one. */
export async function keepClusterPolicy(ctx: Context, tenant: Tenant, matchLabels: TenantLabels): Promise<Condition> {
  const type = "ClusterNetworkPolicy";
  if (!tenant.spec.clusternetworkpolicy) {
    await deleteClusterPolicy(ctx, tenant);
    return { type, status: "False", reason: "NotRequested", message: "spec.clusternetworkpolicy is false" };
  }
  const own = [{ namespaceSelector: { matchLabels } }];
  const ingress = [
    { action: "Allow", from: own, ports },
    { action: "Drop", from: PRIVATE_RANGES.map((cidr) => ({ ipBlock: { cidr } })), ports },
    { action: "Allow", from: [{ ipBlock: { cidr: EVERYWHERE } }], ports },
  ];
  const spec = { tier: "tenant", priority: 5, appliedTo: own, ingress };
  const policy = await ifServed(ctx.apply(ClusterNetworkPolicy, { metadata: { name: tenant.metadata.name }, spec }));
  if (policy) return { type, status: "True", reason: "Applied" };
  const message = `The policy was skipped, since the cluster does not serve ${ClusterNetworkPolicy.apiVersion}`;
  return { type, status: "False", reason: "Skipped", message };
}

export async function deleteClusterPolicy(ctx: Context, tenant: Tenant): Promise<void> {
  await ifServed(deleteDependent(ctx, tenant, ClusterNetworkPolicy, tenant.metadata.name));
}
