import { isIP } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { validator } from "watchbill";
import { checkExpiry } from "../expiry.ts";
import { NodeContribution, Slice, SliceClaim, Tenant, TenantResourceQuota } from "../kinds.ts";
import { pinnedKeyOf } from "../node-contribution/host-key.ts";
import { settings } from "../settings.ts";
import { hasReleased } from "../slices/binding.ts";
import { checkSliceName, differenceBetween, parseDemand } from "../slices/shape.ts";
import { amountsOf, entriesOf } from "../tenant-resource-quota/budget.ts";
import { checkSubjects, checkTenant } from "../tenant/spec.ts";
import { denyUnless, NEW_SPEC } from "./conditions.ts";

const matchConditions = [NEW_SPEC];

export const tenant = validator({
  for: Tenant,
  matchConditions,
  settings,
  // One that is stored under a bad name can still be disabled or unprotected.
  validate: ({ object, previous }, ctx) =>
    denyUnless(ctx, () => (previous ? checkSubjects(object) : checkTenant(object, ctx.settings))),
});

export const quota = validator({
  for: TenantResourceQuota,
  matchConditions,
  validate({ object, previous }, ctx) {
    // A bad entry that is already stored must not block the expiry of another.
    const changed = entriesOf(object).filter(
      ({ side, name }) => !isDeepStrictEqual(object.spec[side]?.[name], previous?.spec[side]?.[name]),
    );
    denyUnless(ctx, ...changed.map((entry) => () => amountsOf(entry)));
  },
});

export const slice = validator({
  for: Slice,
  matchConditions,
  reads: [SliceClaim],
  async validate({ object, previous }, ctx) {
    denyUnless(
      ctx,
      () => checkSliceName(object.metadata.name, "metadata.name"),
      () => parseDemand(object.spec),
    );
    if (!previous) return;
    const field = previous.status?.reservation?.nodes.length && differenceBetween(previous.spec, object.spec);
    if (field) ctx.deny(`${field}: cannot change once the slice is reserved`);

    const { namespace, name, uid } = previous.spec.claimref ?? {};
    if (!uid || !name || isDeepStrictEqual(previous.spec.claimref, object.spec.claimref)) return;
    const claim = await ctx.get(SliceClaim, { namespace, name }, { live: true });
    const isHeld = claim?.metadata.uid === uid && !claim.metadata.deletionTimestamp && !hasReleased(claim, previous);
    if (object.spec.claimref || isHeld) {
      ctx.deny("spec.claimref: cannot change while the slice is bound; delete the claim to release it");
    }
  },
});

export const sliceClaim = validator({
  for: SliceClaim,
  matchConditions,
  validate({ object: { spec }, previous }, ctx) {
    denyUnless(
      ctx,
      () => checkSliceName(spec.slicename, "spec.slicename"),
      () => parseDemand(spec),
      () => checkExpiry(spec.expiry, "spec.expiry"),
    );
    const field = previous && differenceBetween(previous.spec, spec);
    if (field) ctx.deny(`${field}: cannot change`);
  },
});

export const nodeContribution = validator({
  for: NodeContribution,
  matchConditions,
  validate({ object, previous }, ctx) {
    const { spec } = object;
    denyUnless(ctx, () => pinnedKeyOf(object));
    if (!isIP(spec.host)) ctx.warn("spec.host: the contribution will fail unless this is an IP address");
    if (spec.limitations?.length) ctx.warn("spec.limitations: this field has no effect");
    if (!previous?.status?.node && previous?.status?.state !== "Node Accessed") return;
    for (const field of ["host", "tenant"] as const) {
      if ((spec[field] ?? "") !== (previous.spec[field] ?? "")) ctx.deny(`spec.${field}: cannot change after joining`);
    }
  },
});
