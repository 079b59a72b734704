import { byAge, Namespace, type Context } from "watchbill";
import { isCleanedUp } from "../cleanup.ts";
import { clusterUid } from "../cluster-uid.ts";
import { isPast } from "../expiry.ts";
import { SubNamespace } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { fromAmounts, largest, NOTHING, priceOf, sum, type Resources } from "../resources.ts";
import { childNameOf, claimNameOf, isFederated, parseSpec } from "../subnamespace/spec.ts";
import type { Applicant, Share } from "./divide.ts";
import type { Ledger } from "./ledger.ts";

export interface Child extends Applicant {
  uid: string;
  /** The name of its namespace. */
  child: string;
  /** Undefined if it was removed without its clean-up. */
  sub?: SubNamespace;
}

/** Everyone who has or wants a share of a namespace's budget, oldest first. `known` may lag behind the ledger. */
export async function childrenOf(
  ctx: Context,
  namespace: string,
  known: SubNamespace[],
  ledger: Ledger,
  budget: Resources,
): Promise<Child[]> {
  const subs = new Map(known.filter((sub) => !isCleanedUp(sub)).map((sub) => [sub.metadata.uid, sub]));
  const abandoned: Child[] = [];
  for (const [uid, { name, child, ...share }] of ledger) {
    if (subs.has(uid)) continue;
    const current = await ctx.get(SubNamespace, { namespace, name }, { live: true });
    if (current?.metadata.uid === uid && !isCleanedUp(current)) subs.set(uid, current);
    // If its finalizer was taken off by force, its namespace lives on, until a namesake takes that over.
    else if (!current?.status?.child && (await isAlive(ctx, child, namespace))) {
      abandoned.push({ uid, name, child, share, wants: "nothing", exists: true });
    }
  }
  const sorted = [...subs.values()].sort(byAge);
  const cluster = sorted.some(isFederated) ? await clusterUid(ctx) : "";
  const living = sorted.map((sub): Child => {
    const { uid, name, deletionTimestamp } = sub.metadata;
    const { serial, offer, held } = ledger.get(uid) ?? shareIn(sub);
    return {
      uid,
      name,
      sub,
      child: childNameOf(sub, cluster),
      share: { serial, offer, held },
      wants: wantsOf(sub, budget),
      // One that is being deleted holds its share to the end.
      acknowledged: deletionTimestamp ? undefined : sub.status?.acknowledged,
      excess: fromAmounts(sub.status?.usage?.excess),
      exists: !!sub.status?.child,
    };
  });
  return [...living, ...abandoned];
}

export function wantsOf(sub: SubNamespace, budget: Resources): Applicant["wants"] {
  if (sub.metadata.deletionTimestamp || isPast(sub.spec.expiry)) return "nothing";
  const spec = orRefusal(() => parseSpec(sub));
  if (spec instanceof Refusal) return "same";
  if (!claimNameOf(sub)) return spec.allocation;
  // Tenants can write the spec, so the price of a slice comes from the status.
  return sub.status?.capacity ? priceOf(fromAmounts(sub.status.capacity), budget) : "nothing";
}

/** For one that the ledger lacks: it is new or waiting, or it is older than the ledger. */
function shareIn({ status: { grant, usage, acknowledged } = {} }: SubNamespace): Share {
  const serial = grant?.serial ?? 0;
  const isGranted = grant ? grant.granted : !!usage;
  const offer = isGranted ? fromAmounts((grant ?? usage)?.budget) : undefined;
  if (!usage || (acknowledged === serial && !usage.excess)) return { serial, offer, held: offer };
  const reported: Resources[] = [sum([usage.budget, usage.excess].map(fromAmounts)), fromAmounts(usage.granted)];
  return { serial, offer, held: largest([offer ?? NOTHING, ...reported]) };
}

async function isAlive(ctx: Context, name: string, parent: string): Promise<boolean> {
  const { labels, deletionTimestamp } = (await ctx.get(Namespace, name, { live: true }))?.metadata ?? {};
  return labels?.[LABELS.parent] === parent && !deletionTimestamp;
}
