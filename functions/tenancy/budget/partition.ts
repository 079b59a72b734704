import { isDeepStrictEqual } from "node:util";
import {
  ApiError,
  byNamespace,
  changed,
  replacing,
  ResourceQuota,
  type Context,
  type Key,
  type Kind,
  type KubeObject,
} from "watchbill";
import { forAll, thenRest } from "../batches.ts";
import { deleteSubNamespace, FINALIZER } from "../cleanup.ts";
import { SubNamespace, type Grant, type Usage } from "../kinds.ts";
import {
  excessOver,
  fromAmounts,
  largest,
  NOTHING,
  remainder,
  shortOf,
  sum,
  toAmounts,
  zeroed,
  type Resources,
} from "../resources.ts";
import type { Settings } from "../settings.ts";
import { childrenOf, type Child } from "./applicants.ts";
import { divide, type Verdict } from "./divide.ts";
import { readLedger, writeQuota, type Ledger, type Quota, type Terms } from "./ledger.ts";

export const subNamespacesByNamespace = byNamespace(SubNamespace);

/** The changes to a SubNamespace that the key of its parent has to see. */
export const concernsParent = changed<SubNamespace>(({ metadata, status }) => [
  metadata.generation,
  metadata.finalizers,
  status?.acknowledged,
  status?.capacity,
  status?.usage,
]);

interface Source {
  kind: Kind;
  object: KubeObject;
}

export interface Partition {
  usage: Usage;
  /** The serial of the terms, once the limits of the whole subtree keep within them. */
  acknowledged?: number;
}

/**
 * Divides a namespace's budget between its own quota and its SubNamespaces. Only the key of the object that gives the
 * namespace its budget, `source`, calls this.
 *
 * The limits of a tree never add up to more than its budget, because givers go first. A parent lowers its own limits in
 * the conditional write that records a grant, and tells the child afterwards. It raises them only once the child has
 * acknowledged a smaller grant, which that does only once its own children have, and only by what is not reported as
 * `excess`. A crash leaves at worst a grant that is recorded and not yet told, which the next run tells.
 */
export async function partition(
  ctx: Context<Settings>,
  key: Required<Key>,
  terms: Terms,
  { source, isNew = false }: { source: Source; isNew?: boolean },
): Promise<Partition> {
  const { namespace } = key;
  const quota = isNew ? undefined : await ctx.get(ResourceQuota, key);
  const recorded = readLedger(quota);
  const known = isNew
    ? []
    : terms.budget && !recorded
      ? await ctx.list(SubNamespace, { namespace, live: true })
      : await ctx.lookup(subNamespacesByNamespace, namespace);
  return thenRest(ctx, known.length, async () => {
    const children = await childrenOf(
      ctx,
      namespace,
      known,
      recorded ?? (new Map() as Ledger),
      terms.budget ?? NOTHING,
    );
    return distribute(ctx, key, terms, { source, quota, children });
  });
}

async function distribute(
  ctx: Context<Settings>,
  key: Required<Key>,
  terms: Terms,
  { source, quota, children }: { source: Source; quota: Quota | undefined; children: Child[] },
): Promise<Partition> {
  const budget = terms.budget ?? NOTHING;
  const used = fromAmounts(quota?.status?.used);
  const applicants = terms.isRevoked ? children.map((child) => ({ ...child, wants: "nothing" as const })) : children;
  const { verdicts, charged } = divide(budget, used, applicants);
  const decided = children.map((child, at) => ({ ...child, verdict: verdicts[at] as Verdict }));

  const displaced = decided.flatMap(({ sub, verdict }) => (sub && verdict.isDisplaced ? [sub] : []));
  if (ctx.settings.evictOnShortage && displaced.length > 0) {
    const current = await ctx.get(source.kind, source.object.metadata, { live: true });
    if (current?.metadata.resourceVersion !== source.object.metadata.resourceVersion) {
      throw new ApiError(409, "Conflict", `the budget of ${key.namespace} may have changed since it was read`);
    }
    await forAll(displaced, (sub) => deleteSubNamespace(ctx, sub));
  }

  const hard = remainder(budget, charged);
  if (terms.budget) {
    const holders = decided.filter(({ verdict }) => verdict.held);
    const ledger: Ledger = new Map(holders.map(({ uid, name, child, verdict }) => [uid, { ...verdict, name, child }]));
    await writeQuota(ctx, key, quota, { hard, ledger, terms });
  } else if (quota) await ctx.delete(ResourceQuota, quota);
  await forAll(decided, (child) => tell(ctx, child, grantFor(child, child.verdict, terms)));

  const below = children.flatMap(({ sub }) => sub?.status?.usage ?? []);
  const allUsed = sum([used, ...below.map((usage) => fromAmounts(usage.used))]);
  const excess = excessOver(budget, sum([used, ...verdicts.map(({ held }) => held ?? NOTHING)]));
  const usage: Usage = {
    ...(budget.size > 0 && {
      budget: toAmounts(budget),
      granted: toAmounts(new Map([...zeroed(budget)].map(([name, zero]) => [name, charged.get(name) ?? zero]))),
      free: toAmounts(remainder(hard, used)),
    }),
    ...(excess.size > 0 && { excess: toAmounts(excess) }),
    ...(allUsed.size > 0 && { used: toAmounts(allUsed) }),
    namespaces: below.reduce((count, { namespaces }) => count + namespaces, 1),
  };
  // A namespace that outlives its grant is counted against new ones, but has no limits to give back.
  const limits = decided.map(
    ({ acknowledged, verdict: { serial, offer, held } }) => (acknowledged === serial ? offer : held) ?? NOTHING,
  );
  // Kubernetes admits pods by the limits in the status, so until those follow, the use can still grow.
  const isSettled = !shortOf(budget, sum(limits)) && !shortOf(hard, fromAmounts(quota?.status?.hard));
  return { usage, ...(isSettled && { acknowledged: terms.serial }) };
}

function grantFor({ sub, wants }: Child, { serial, offer, blockedBy }: Verdict, terms: Terms): Grant {
  const inherited = zeroed(terms.budget ?? NOTHING);
  const budget = offer ? largest([inherited, offer]) : revokedBudget(sub, inherited, wants);
  const reason = terms.isRevoked ? [...inherited.keys()][0] : blockedBy;
  return {
    serial,
    generation: sub?.metadata.generation,
    granted: !!offer,
    ...(budget.size > 0 && { budget: toAmounts(budget) }),
    ...(reason && { blockedBy: reason }),
  };
}

/** Without a grant, nothing that was or would be limited may be used. */
export function revokedBudget(sub: SubNamespace | undefined, inherited: Resources, wants: Child["wants"]): Resources {
  return zeroed(sum([inherited, fromAmounts(sub?.status?.usage?.budget), typeof wants === "string" ? NOTHING : wants]));
}

async function tell(ctx: Context, { sub }: Child, grant: Grant): Promise<void> {
  // Its own key is about to add the finalizer, and the two writes would only conflict.
  if (!sub?.metadata.finalizers?.includes(FINALIZER) || sub.metadata.deletionTimestamp) return;
  if (isDeepStrictEqual(sub.status?.grant, grant)) return;
  await ctx.patchStatus(SubNamespace, sub, { grant: replacing(sub.status?.grant, grant) });
}
