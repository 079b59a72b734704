import { isIPv6 } from "node:net";
import { nativeOwnership, Node, type Condition, type Context } from "watchbill";
import type { NodeContribution } from "../kinds.ts";
import { FREE_NODE, LABELS } from "../labels.ts";
import { isReady, type NodeObject } from "../nodes.ts";
import { DNSEndpoint } from "../optional-kinds.ts";
import type { Settings } from "../settings.ts";
import { failure } from "../status.ts";
import { isSameAddress } from "./address.ts";
import { withdrawToken, type Step } from "./join.ts";
import { reward, withdrawReward } from "./reward.ts";

const CONTROL_PLANE = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const DNS_RETRY_MS = 60_000;

/** Why a Node of the right name cannot be taken for the contributed machine. */
export function obstacleTo({ spec }: NodeContribution, node: NodeObject): string | undefined {
  const { name, labels = {} } = node.metadata;
  if (nativeOwnership.hasController(node)) return `Node ${name} has another controller`;
  if (CONTROL_PLANE.some((label) => label in labels)) return `Node ${name} is part of the control plane`;
  const isIt = node.status?.addresses?.some(({ address }) => isSameAddress(address, spec.host));
  return isIt ? undefined : `Node ${name} does not report the address ${spec.host}`;
}

/** Adopts the Node, or keeps it: its cordon, its labels, its DNS record and its tenant's reward. */
export async function keepNode(
  ctx: Context<Settings>,
  contribution: NodeContribution,
  node: NodeObject,
): Promise<Step> {
  const { tenant, enabled } = contribution.spec;
  const { name, labels } = node.metadata;
  const earlier = labels?.[LABELS.tenant];
  if (earlier !== (tenant ?? undefined)) await withdrawReward(ctx, earlier, name);
  const owned = { metadata: { name, ownerReferences: [] } };
  nativeOwnership.setControllerReference(contribution, owned);
  await ctx.patch(Node, node, {
    metadata: { ...owned.metadata, labels: { ...FREE_NODE, ...labels, [LABELS.tenant]: tenant || null } },
    spec: { unschedulable: enabled ? null : true },
  });
  await withdrawToken(ctx, contribution);

  const fields = { node: name, attempt: undefined };
  if (isReady(node)) {
    if (tenant) await reward(ctx, tenant, node);
    const conditions = ctx.settings.nodes.dns ? [await keepRecord(ctx, contribution, name)] : [];
    const until = conditions[0]?.status === "False" ? Date.now() + DNS_RETRY_MS : undefined;
    const message = "Node is up and running";
    return { state: "Ready", ready: true, message, conditions, until, fields: { ...fields, unreadySince: undefined } };
  }
  const { unreadySince = new Date().toISOString() } = contribution.status ?? {};
  const until = Date.parse(unreadySince) + 1000 * ctx.settings.nodes.graceSeconds;
  const unready = { reason: "NodeNotReady", message: `Node ${name} is not Ready`, fields: { ...fields, unreadySince } };
  if (Date.now() < until) return { state: "Node Accessed", ready: false, ...unready, until };
  await withdrawReward(ctx, tenant, name);
  return { ...failure(unready.reason, unready.message), ...unready };
}

/** ExternalDNS writes the record to whichever provider it serves. A failure is only a condition. */
async function keepRecord(ctx: Context<Settings>, owner: NodeContribution, dnsName: string): Promise<Condition> {
  const { host } = owner.spec;
  const endpoints = [{ dnsName, recordType: isIPv6(host) ? "AAAA" : "A", recordTTL: 60, targets: [host] }];
  const metadata = { namespace: ctx.settings.nodes.namespace, name: dnsName };
  return ctx.apply(DNSEndpoint, { metadata, spec: { endpoints } }, { owner }).then(
    () => ({ type: "DNS", status: "True", reason: "Applied" }),
    (error: Error) => ({ type: "DNS", status: "False", reason: "Failed", message: error.message }),
  );
}
