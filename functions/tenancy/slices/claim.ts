import {
  byNamespace,
  changed,
  keyOf,
  Namespace,
  nativeOwnership,
  reconciler,
  ResourceQuota,
  watch,
  type Context,
  type Key,
  type KubeObject,
} from "watchbill";
import { byAge } from "../age.ts";
import { subNamespacesByNamespace } from "../budget/partition.ts";
import { eligibilityChanged, eligibilityOf } from "../eligibility.ts";
import { checkExpiry, isPast, parseExpiry, wakeAt } from "../expiry.ts";
import { Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota, type Amounts } from "../kinds.ts";
import { GENERATED, LABELS } from "../labels.ts";
import { fromAmounts, largest, shortOf } from "../resources.ts";
import { settings, type Settings } from "../settings.ts";
import { failure, INSUFFICIENT_QUOTA, orRefusal, Refusal, reportOn, type Outcome } from "../status.ts";
import { employerAmong } from "../subnamespace/slice.ts";
import { claimNameOf } from "../subnamespace/spec.ts";
import { checkSliceName, differenceBetween, parseDemand } from "./shape.ts";

type ClaimOutcome = Outcome<SliceClaim["status"] & object>;

const claimsByNamespace = byNamespace(SliceClaim);
const itsNamespace = ({ metadata }: SliceClaim): Key[] => [{ name: metadata.namespace as string }];

/** Finds or makes the Slice that a claim asks for, and says when a SubNamespace has paid for it. */
export default reconciler({
  for: SliceClaim,
  settings,
  writes: [Slice],
  watches: [
    watch(Slice, { references: (claim: SliceClaim) => [{ name: claim.spec.slicename }] }),
    watch(Namespace, { references: itsNamespace }),
    watch(Tenant, { references: itsNamespace, when: eligibilityChanged }),
    watch(SubNamespace, { map: (sub) => [claimNameOf(sub) ?? []].flat().map((name) => ({ name })) }),
    watch(ResourceQuota, { references: itsNamespace, by: "namespace", when: changed(({ spec }) => spec) }),
    watch(TenantResourceQuota, { references: itsNamespace, when: ({ type }) => type === "deleted" }),
    watch(SliceClaim, { references: itsNamespace, by: "namespace", when: changed(isWaiting) }),
  ],
  indexes: [claimsByNamespace, subNamespacesByNamespace],

  async reconcile(claim, ctx) {
    const namespace = claim.metadata.namespace as string;
    const slice = await sliceOf(ctx, claim);
    const isLost = claim.status?.sliceUID && !(slice && isFor(claim, slice) && !slice.metadata.deletionTimestamp);
    const hasEnded = isLost || (isPast(claim.spec.expiry) && !(slice && isFor(claim, slice)));
    if (hasEnded && !employerAmong(await ctx.list(SubNamespace, { namespace, live: true }), claim)) {
      return void (await ctx.delete(SliceClaim, claim));
    }
    await reportOn(claim, ctx, async () => {
      const outcome = hasEnded ? failure("SliceGone", "The slice has ended") : await request(ctx, claim, slice);
      return { ...outcome, fields: { capacity: undefined, ...(outcome as ClaimOutcome).fields } };
    });
    return isPast(claim.spec.expiry) ? undefined : wakeAt(parseExpiry(claim.spec.expiry));
  },
});

/** A slice that seems lost is read live, since that ends the claim. */
async function sliceOf(ctx: Context, claim: SliceClaim): Promise<Slice | undefined> {
  const { slicename } = claim.spec;
  if (orRefusal(() => checkSliceName(slicename, "")) instanceof Refusal) return undefined;
  const cached = await ctx.get(Slice, slicename);
  return claim.status?.sliceUID && !(cached && isFor(claim, cached))
    ? ctx.get(Slice, slicename, { live: true })
    : cached;
}

function isFor({ metadata }: SliceClaim, slice: Slice): boolean {
  return slice.spec.claimref?.uid === metadata.uid;
}

/** Whether it holds or awaits nodes that no grant pays for. */
function isWaiting({ status }: SliceClaim): boolean {
  return status?.state !== "Employed" && (status?.state !== "Failure" || !!status.sliceUID);
}

async function request(ctx: Context<Settings>, claim: SliceClaim, found: Slice | undefined): Promise<ClaimOutcome> {
  const { slicename, sliceclassname, nodeselector, expiry } = claim.spec;
  const namespace = claim.metadata.namespace as string;
  checkSliceName(slicename, "spec.slicename");
  parseDemand(claim.spec);
  const eligibility = await eligibilityOf(ctx, namespace);
  if (!eligibility.eligible) return eligibility.outcome;
  if (!claim.status?.sliceUID) checkExpiry(expiry, "spec.expiry");

  let slice = found;
  const employer = employerAmong(await ctx.lookup(subNamespacesByNamespace, namespace), claim);
  // Once a SubNamespace has taken it up, the grant decides, and itself lowers the limits that are checked here.
  const isTakenUp = employer && claim.status?.capacity;
  if (!isTakenUp && !(await fits(ctx, claim, eligibility.namespace)))
    return failure("InsufficientQuota", INSUFFICIENT_QUOTA);

  const claimref = { apiVersion: claim.apiVersion, kind: claim.kind, ...keyOf(claim), uid: claim.metadata.uid };
  if (!slice) {
    if (ctx.settings.sliceProvisioning === "Manual")
      return pending(`Waiting for an administrator to create Slice ${slicename}`);
    const desired = {
      metadata: { name: slicename, labels: GENERATED },
      spec: { sliceclassname, nodeselector, claimref },
    };
    slice = await ctx.apply(Slice, desired, { over: null });
  } else if (!isFor(claim, slice)) {
    const { uid, name = claimref.name, namespace: keptFor = namespace } = slice.spec.claimref ?? {};
    const isOpen = !uid && name === claimref.name && keptFor === namespace && !slice.metadata.deletionTimestamp;
    if (!isOpen || differenceBetween(claim.spec, slice.spec)) return failure("BindingFailed", "Slice binding failed");
    if (slice.status?.state !== "Reserved") return pending(`Waiting for Slice ${slicename} to reserve its nodes`);
    slice = await ctx.patch(Slice, slice, { spec: { claimref } });
  }

  const sliceUID = slice.metadata.uid;
  const capacity = slice.status?.reservation?.capacity;
  if (
    !capacity ||
    !(claim.status?.capacity || (nativeOwnership.isController(slice, claim) && slice.status?.state === "Bound"))
  ) {
    const message = slice.status?.state === "Failure" ? `${slice.status.message}` : `Slice ${slicename} is requested`;
    return { state: "Requested", ready: false, message, fields: { sliceUID } };
  }
  const fields = { sliceUID, capacity };
  return employer && hasPaid(employer, capacity)
    ? { state: "Employed", ready: true, message: `SubNamespace ${employer.metadata.name} runs on the slice`, fields }
    : { state: "Bound", ready: true, message: `Bound to Slice ${slicename}`, fields };
}

function pending(message: string): ClaimOutcome {
  return { state: "Pending", ready: false, message };
}

function hasPaid({ status }: SubNamespace, capacity: Amounts): boolean {
  const budget = status?.capacity && status.usage?.budget;
  return !!budget && !shortOf(fromAmounts(budget), fromAmounts(capacity));
}

/** Whether this claim and the older ones that wait with it would fit the namespace's limits. It charges nothing. */
async function fits(
  ctx: Context,
  claim: SliceClaim,
  { metadata: { name: namespace, labels } }: KubeObject,
): Promise<boolean> {
  const key = { namespace, name: `${labels?.[LABELS.kind]}-quota` };
  const quota = (await ctx.get(ResourceQuota, key)) ?? (await ctx.get(ResourceQuota, key, { live: true }));
  const isCore = labels?.[LABELS.kind] === "core";
  // A budget that is not applied yet is no absence of limits.
  if (!quota) return !(isCore && (await ctx.get(TenantResourceQuota, namespace)));
  const others = (await ctx.lookup(claimsByNamespace, namespace)).filter(
    (one) => isWaiting(one) && byAge(one, claim) < 0,
  );
  const demands = [claim, ...others].flatMap(({ spec }) => {
    const demand = orRefusal(() => parseDemand(spec));
    return demand instanceof Refusal ? [] : [demand];
  });
  return [...fromAmounts(quota.spec?.hard)].every(([name, hard]) => {
    const amounts = demands.map(
      ({ requests, limits, count, terms }) =>
        (largest([requests, limits]).get(name)?.nanos ?? 0n) * BigInt(count) * BigInt(terms.length),
    );
    return amounts.reduce((total, amount) => total + amount, 0n) <= hard.nanos;
  });
}
