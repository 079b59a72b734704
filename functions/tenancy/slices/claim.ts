import {
  changed,
  keyOf,
  Namespace,
  nativeOwnership,
  reconciler,
  ResourceQuota,
  watch,
  type Context,
  type Key,
} from "watchbill";
import { subNamespacesByNamespace } from "../budget/partition.ts";
import { eligibilityChanged, eligibilityOf } from "../eligibility.ts";
import { checkExpiry, isPast, parseExpiry, wakeAt } from "../expiry.ts";
import { Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "../kinds.ts";
import { GENERATED } from "../labels.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { settings, type Settings } from "../settings.ts";
import { failure, INSUFFICIENT_QUOTA, reportOn, type Outcome } from "../status.ts";
import { employerAmong } from "../subnamespace/slice.ts";
import { claimNameOf } from "../subnamespace/spec.ts";
import { claimsByNamespace, isWaiting, standingOf } from "./affordability.ts";
import { bindingOf, hasReleased, isFor } from "./binding.ts";
import { checkSliceName, differenceBetween, parseDemand } from "./shape.ts";

type ClaimOutcome = Outcome<SliceClaim["status"] & object>;

const UNAFFORDABLE = failure("InsufficientQuota", INSUFFICIENT_QUOTA);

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
    watch(SliceClaim, {
      references: itsNamespace,
      by: "namespace",
      when: changed((claim: SliceClaim) => [isWaiting(claim), claim.status?.capacity]),
    }),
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
      return outcome && { ...outcome, fields: { capacity: undefined, ...(outcome as ClaimOutcome).fields } };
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

async function request(
  ctx: Context<Settings>,
  claim: SliceClaim,
  found: Slice | undefined,
): Promise<ClaimOutcome | undefined> {
  const { slicename, sliceclassname, nodeselector, expiry } = claim.spec;
  const namespace = claim.metadata.namespace as string;
  checkSliceName(slicename, "spec.slicename");
  parseDemand(claim.spec);
  const eligibility = await eligibilityOf(ctx, namespace);
  if (!eligibility.eligible) return eligibility.outcome;
  if (!claim.status?.sliceUID) checkExpiry(expiry, "spec.expiry");

  let slice = found;
  const own = slice && isFor(claim, slice) ? slice : undefined;
  if (own && (own.metadata.deletionTimestamp || hasReleased(claim, own))) {
    return claim.status?.released ? UNAFFORDABLE : pending(`Waiting for Slice ${slicename} to go`);
  }
  const capacity = own?.status?.reservation?.capacity;
  let standing = await standingOf(ctx, claim, eligibility.namespace, { capacity, live: false });
  // Anything less than paid takes something from a claim that has its slice, so the cache alone does not decide it.
  if (own && standing.is !== "paid")
    standing = await standingOf(ctx, claim, eligibility.namespace, { capacity, live: true });
  if (standing.is === "unknown") return own ? undefined : UNAFFORDABLE;
  if (standing.is === "unaffordable") {
    // The Slice's own key frees the nodes. Remembering their size keeps the claim from taking them again at once.
    const needs = capacity ?? claim.status?.needs;
    return { ...UNAFFORDABLE, fields: { needs, sliceUID: undefined, released: own && bindingOf(own) } };
  }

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
  if (
    !capacity ||
    !(claim.status?.capacity || (nativeOwnership.isController(slice, claim) && slice.status?.state === "Bound"))
  ) {
    const message = slice.status?.state === "Failure" ? `${slice.status.message}` : `Slice ${slicename} is requested`;
    return { state: "Requested", ready: false, message, fields: { sliceUID } };
  }
  const fields = { sliceUID, capacity, needs: undefined, released: undefined };
  return standing.is === "paid"
    ? { state: "Employed", ready: true, message: `SubNamespace ${standing.by.metadata.name} runs on the slice`, fields }
    : { state: "Bound", ready: true, message: `Bound to Slice ${slicename}`, fields };
}

function pending(message: string): ClaimOutcome {
  return { state: "Pending", ready: false, message };
}
