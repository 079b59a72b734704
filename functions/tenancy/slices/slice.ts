import { isDeepStrictEqual } from "node:util";
import {
  defineIndex,
  Namespace,
  nativeOwnership,
  Node,
  Pod,
  reconciler,
  watch,
  type Context,
  type Key,
  type Result,
} from "watchbill";
import { forAll } from "../batches.ts";
import { FINALIZER } from "../cleanup.ts";
import { isPast, parseExpiry, wakeAt } from "../expiry.ts";
import { Slice, SliceClaim } from "../kinds.ts";
import { FREE_NODE, LABELS, NO_SLICE } from "../labels.ts";
import { nodeChanged } from "../nodes.ts";
import { toBeOwner } from "../permissions.ts";
import { settings, type Settings } from "../settings.ts";
import { failure, reportOn, type Outcome } from "../status.ts";
import { hasReleased } from "./binding.ts";
import { clearNodes, clearStrays, vacate } from "./pods.ts";
import { holderOf } from "./selection.ts";
import { checkSliceName, parseDemand } from "./shape.ts";

const VACANCY_CHECK_MS = 1000;

const nodesBySlice = defineIndex(Node, "slice", holderOf);

/** A reference without a UID only keeps the slice for a claim of that name. */
function claimKeyOf({ spec: { claimref: { namespace, name, uid } = {} } }: Slice): Key[] {
  return namespace && name && uid ? [{ namespace, name }] : [];
}

/** Binds a Slice to its claim, and makes the nodes that the allocator has reserved private while that is employed. */
export default reconciler({
  for: Slice,
  settings,
  writes: [Node, SliceClaim, { kind: Pod, live: true }],
  reads: [{ kind: Namespace, live: true }],
  watches: [
    watch(SliceClaim, { references: claimKeyOf }),
    watch(Node, { when: nodeChanged, map: (node) => holderOf(node).map((name) => ({ name })) }),
  ],
  indexes: [nodesBySlice],
  permissions: [toBeOwner("slices")],
  finalizer: FINALIZER,

  async reconcile(slice, ctx) {
    const [key] = claimKeyOf(slice);
    let claim = key && (await claimAt(ctx, slice, key, false));
    // Each of these ends the slice, and a timer can run before the cache shows that the claim was extended.
    if (key && (!claim || hasReleased(claim, slice) || isPast(claim.spec.expiry)))
      claim = await claimAt(ctx, slice, key, true);
    if (key && (!claim || hasReleased(claim, slice))) return release(ctx, slice, claim);
    const expiry = (claim ? claim.spec : slice.status)?.expiry ?? undefined;
    if (isPast(expiry)) {
      await ctx.delete(Slice, slice);
      return { requeueAfter: 0 };
    }
    // All its nodes are public again, and its last user's pods must not stay on them.
    const hasCollapsed = slice.status?.cleared && slice.status.reservation?.nodes.length === 0;
    const isVacant = hasCollapsed && (await vacate(ctx, slice.metadata.name));
    await reportOn(slice, ctx, async () => {
      const outcome = await provide(ctx, slice, claim);
      return outcome && { ...outcome, fields: { ...(isVacant && { cleared: undefined }), ...outcome.fields, expiry } };
    });
    return hasCollapsed && !isVacant ? { requeueAfter: VACANCY_CHECK_MS } : wakeAt(parseExpiry(expiry));
  },

  async finalize(slice, ctx) {
    const { name } = slice.metadata;
    if (slice.spec.claimref?.uid && !(await vacate(ctx, name))) return { requeueAfter: VACANCY_CHECK_MS };
    const nodes = (await ctx.list(Node, { live: true })).filter((node) => holderOf(node).includes(name));
    return forAll(nodes, (node) => ctx.patch(Node, node, { metadata: { labels: FREE_NODE } }));
  },
});

async function claimAt(ctx: Context, slice: Slice, key: Key, live: boolean): Promise<SliceClaim | undefined> {
  const claim = await ctx.get(SliceClaim, key, { live });
  const isIt = claim?.metadata.uid === slice.spec.claimref?.uid && claim?.spec.slicename === slice.metadata.name;
  return isIt && !claim.metadata.deletionTimestamp ? claim : undefined;
}

/** The claim is gone, or has given up. A slice that was made for it goes too, and any other can be claimed again. */
async function release(ctx: Context<Settings>, slice: Slice, claim: SliceClaim | undefined): Promise<Result> {
  // Or the garbage collector would take the claim along.
  if (claim && nativeOwnership.isOwner(slice, claim)) {
    nativeOwnership.removeOwner(slice, claim);
    await ctx.patch(SliceClaim, claim, nativeOwnership.ownerPatch(claim));
  }
  if (slice.metadata.labels?.[LABELS.generated] === "true") await ctx.delete(Slice, slice);
  else if (!(await vacate(ctx, slice.metadata.name))) return { requeueAfter: VACANCY_CHECK_MS };
  else {
    await ctx.patchStatus(Slice, slice, { expiry: null, cleared: null });
    await ctx.patch(Slice, slice, { spec: { claimref: null } });
  }
  return { requeueAfter: 0 };
}

async function provide(
  ctx: Context<Settings>,
  slice: Slice,
  claim: SliceClaim | undefined,
): Promise<Outcome<Slice["status"] & object> | undefined> {
  const { name } = slice.metadata;
  checkSliceName(name, "metadata.name");
  parseDemand(slice.spec);
  const reserved = slice.status?.reservation?.nodes;
  if (!reserved) return undefined;

  const isEmployed = claim?.status?.state === "Employed" && claim.status.sliceUID === slice.metadata.uid;
  const labels = { [LABELS.access]: isEmployed ? "private" : "public", [LABELS.slice]: isEmployed ? name : NO_SLICE };
  const nodes = await ctx.lookup(nodesBySlice, name);
  await forAll(nodes, (node) => ctx.patch(Node, node, { metadata: { labels } }));
  if (reserved.length === 0) return failure("NoNodes", "There are no adequate resources to slice");
  // The cache has yet to show the allocator's last labels, and each will wake this key.
  if (!isDeepStrictEqual(nodes.map(({ metadata }) => metadata.name).sort(), reserved)) return undefined;
  if (!claim) return { state: "Reserved", ready: true, message: "The nodes are reserved" };

  if (!nativeOwnership.isController(slice, claim)) {
    claim.metadata.ownerReferences = claim.metadata.ownerReferences?.filter(({ controller }) => !controller);
    nativeOwnership.setControllerReference(slice, claim);
    await ctx.patch(SliceClaim, claim, nativeOwnership.ownerPatch(claim));
  }
  const cleared = slice.status?.cleared;
  const isCleared = isDeepStrictEqual(cleared, reserved);
  if (cleared && !isCleared && (isEmployed || cleared.length > 0)) await clearStrays(ctx, name);
  if (!isEmployed) {
    return {
      state: "Bound",
      ready: true,
      message: "The slice is bound to its claim",
      fields: { cleared: cleared && [] },
    };
  }
  if (!isCleared) await clearNodes(ctx, name);
  return { state: "Provisioned", ready: true, message: "The nodes are private", fields: { cleared: reserved } };
}
