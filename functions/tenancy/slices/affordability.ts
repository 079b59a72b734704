import { byAge, byNamespace, ResourceQuota, type Context, type KubeObject } from "watchbill";
import { readLedger, type Quota } from "../budget/ledger.ts";
import { subNamespacesByNamespace } from "../budget/partition.ts";
import { isCleanedUp } from "../cleanup.ts";
import { SliceClaim, SubNamespace, TenantResourceQuota, type Amounts } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { amountOf, fromAmounts, largest, priceOf, shortOf, sum, type Resources } from "../resources.ts";
import { employerAmong } from "../subnamespace/slice.ts";
import { claimNameOf } from "../subnamespace/spec.ts";
import { parseDemand } from "./shape.ts";

export const claimsByNamespace = byNamespace(SliceClaim);

/** `unknown`: the namespace has a budget that is not applied yet, which is no absence of limits. */
export type Standing = { is: "paid"; by: SubNamespace } | { is: "affordable" | "unaffordable" | "unknown" };

/** Whether it holds or awaits nodes that no grant pays for. */
export function isWaiting({ status }: SliceClaim): boolean {
  return status?.state !== "Employed" && (status?.state !== "Failure" || !!status.sliceUID);
}

/** Whether a claim's nodes are paid for, or could be. `capacity` is theirs, once they are known. */
export async function standingOf(
  ctx: Context,
  claim: SliceClaim,
  { metadata: { name: namespace, labels } }: KubeObject,
  { capacity, live }: { capacity: Amounts | undefined; live: boolean },
): Promise<Standing> {
  // The quota comes first, so that each share in it belongs to a SubNamespace that is listed, or gone.
  const key = { namespace, name: `${labels?.[LABELS.kind]}-quota` };
  const quota = (await ctx.get(ResourceQuota, key, { live })) ?? (await ctx.get(ResourceQuota, key, { live: true }));
  const subs = await (live
    ? ctx.list(SubNamespace, { namespace, live })
    : ctx.lookup(subNamespacesByNamespace, namespace));
  const employer = employerAmong(subs, claim);
  if (employer && capacity && claim.status?.capacity && hasPaid(employer, capacity))
    return { is: "paid", by: employer };
  if (!quota) {
    const hasBudget = labels?.[LABELS.kind] === "core" && (await ctx.get(TenantResourceQuota, namespace, { live }));
    return { is: hasBudget ? "unknown" : "affordable" };
  }
  const claims = await (live ? ctx.list(SliceClaim, { namespace, live }) : ctx.lookup(claimsByNamespace, namespace));
  const older = claims.filter((one) => isWaiting(one) && byAge(one, claim) < 0);
  const priced = capacity ? { ...claim, status: { capacity } } : claim;
  return { is: fitTogether([priced, ...older], quota, subs) ? "affordable" : "unaffordable" };
}

export function hasPaid({ status }: SubNamespace, capacity: Amounts): boolean {
  if (!status?.capacity || !status.usage?.budget) return false;
  const budget = fromAmounts(status.usage.budget);
  return !shortOf(budget, priceOf(fromAmounts(capacity), budget));
}

/** Whether the claims fit a namespace's limits. What is already set aside for them, or on its way back, counts too. */
export function fitTogether(claims: SliceClaim[], quota: Quota, subs: SubNamespace[]): boolean {
  const names = new Set<string | undefined>(claims.map(({ metadata }) => metadata.name));
  const others = new Set(
    subs.filter((sub) => !isCleanedUp(sub) && !names.has(claimNameOf(sub))).map(({ metadata }) => metadata.uid),
  );
  const spare = [...(readLedger(quota) ?? [])].flatMap(([uid, { held }]) => (held && !others.has(uid) ? [held] : []));
  const hard = fromAmounts(quota.spec?.hard);
  const room = sum([hard, ...spare]);
  const costs = claims.map((claim) => costOf(claim, hard));
  return [...hard.keys()].every(
    (name) => costs.reduce((total, cost) => total + cost(name), 0n) <= amountOf(room, name).nanos,
  );
}

/** In billionths of each resource. A spec may name none at all, so the nodes' own capacity counts once it is known. */
function costOf({ spec, status }: SliceClaim, budget: Resources): (name: string) => bigint {
  const demand = orRefusal(() => parseDemand(spec));
  if (demand instanceof Refusal) return () => 0n;
  const nodes = BigInt(demand.count) * BigInt(demand.terms.length);
  const each = priceOf(largest([demand.requests, demand.limits]), budget);
  const all = priceOf(fromAmounts(status?.capacity ?? status?.needs), budget);
  return (name) => {
    const [asked, real] = [amountOf(each, name).nanos * nodes, amountOf(all, name).nanos];
    return asked > real ? asked : real;
  };
}
