import { nativeOwnership, replacing, type Context } from "watchbill";
import { isCleanedUp } from "../cleanup.ts";
import { SliceClaim, SubNamespace, type Amounts } from "../kinds.ts";
import { claimNameOf, modeOf } from "./spec.ts";

const SLICE_UNREADY = "Slice Unready";

export interface Pairing {
  slice: string;
  capacity: Amounts;
}

/** The SubNamespace that a claim serves: its first owner of that kind, if that does name it. Tenants can edit both. */
export function employerAmong(subs: SubNamespace[], claim: SliceClaim): SubNamespace | undefined {
  const owner = nativeOwnership.getOwners(claim).find(({ kind }) => kind === SubNamespace.kind);
  return subs.find(
    (sub) => sub.metadata.uid === owner?.uid && claimNameOf(sub) === claim.metadata.name && !isCleanedUp(sub),
  );
}

/** Pairs a SubNamespace with its claim, if that is bound and serves no other. Gives why not, otherwise. */
export async function pair(ctx: Context, sub: SubNamespace, name: string): Promise<Pairing | string> {
  // Taking a slice away is drastic, so the cache alone does not decide it.
  const isBound = (claim?: SliceClaim): boolean => !!claim?.status?.capacity && !claim.metadata.deletionTimestamp;
  let claim = await ctx.get(SliceClaim, name);
  if (!isBound(claim) && sub.status?.capacity) claim = await ctx.get(SliceClaim, name, { live: true });
  const capacity = claim?.status?.capacity;
  if (!claim || !capacity || !isBound(claim)) return SLICE_UNREADY;

  if (!employerAmong([sub], claim)) {
    const other = employerAmong(await ctx.list(SubNamespace, { namespace: sub.metadata.namespace, live: true }), claim);
    if (other) return `SliceClaim ${name} serves SubNamespace ${other.metadata.name}`;
    const { metadata } = claim;
    metadata.ownerReferences = metadata.ownerReferences?.filter(({ kind }) => kind !== SubNamespace.kind);
    nativeOwnership.setOwnerReference(sub, claim);
    await ctx.patch(SliceClaim, claim, nativeOwnership.ownerPatch(claim));
  }
  return { slice: claim.spec.slicename, capacity };
}

/** Shows the slice's capacity as the allocation. True if that changed the spec. */
export async function showCapacity(ctx: Context, sub: SubNamespace, { capacity }: Pairing): Promise<boolean> {
  const mode = modeOf(sub);
  const resourceallocation = replacing(sub.spec[mode]?.resourceallocation, capacity);
  const { metadata } = await ctx.patch(SubNamespace, sub, { spec: { [mode]: { resourceallocation } } });
  return metadata.generation !== sub.metadata.generation;
}

export async function unpair(ctx: Context, sub: SubNamespace): Promise<void> {
  const name = claimNameOf(sub);
  const claim = name && (await ctx.get(SliceClaim, name, { live: true }));
  if (!claim || !nativeOwnership.isOwner(sub, claim)) return;
  nativeOwnership.removeOwner(sub, claim);
  await ctx.patch(SliceClaim, claim, nativeOwnership.ownerPatch(claim));
}
