import { isDeepStrictEqual } from "node:util";
import { mutator, Namespace, Secret } from "watchbill";
import { FINALIZER } from "../cleanup.ts";
import { clusterUid } from "../cluster-uid.ts";
import { SubNamespace } from "../kinds.ts";
import { checkNamespaceName } from "../names.ts";
import { settings } from "../settings.ts";
import { checkDepth, childNameOf, claimNameOf, isFederated, modeOf, parseSpec } from "../subnamespace/spec.ts";
import { denyUnless, NEW_SPEC, NOT_AN_ADMINISTRATOR } from "./conditions.ts";

/**
 * Checks a SubNamespace. It is a mutator so that it can add the finalizer too, which saves each new one a write. What
 * cannot change is in the CRD, where it holds without a webhook.
 */
export const subNamespace = mutator({
  for: SubNamespace,
  matchConditions: [NEW_SPEC],
  reads: [Namespace],
  settings,
  async mutate({ object: sub, previous }, ctx) {
    // Mutators come before the schema's checks, which will say this better.
    if (!sub.spec) return;
    const { metadata, spec } = sub;
    const namespace = metadata.namespace as string;
    // Only the removal of its protection must work whatever else is stored.
    if (previous?.spec.preventdeletion && !spec.preventdeletion && isSameOtherwise(previous, sub)) return;
    denyUnless(ctx, () => parseSpec(sub));
    if (spec.workspace?.inheritance?.secret && !(await ctx.requesterMay("get", Secret, { namespace }))) {
      ctx.deny(`spec.workspace.inheritance.secret: you may not read the Secrets in ${namespace}`);
    }
    if (previous) return;

    const parent = await ctx.get(Namespace, { name: namespace });
    const child = childNameOf(sub, isFederated(sub) ? await clusterUid(ctx) : "");
    denyUnless(
      ctx,
      () => metadata.name && checkNamespaceName(child, ctx.settings),
      () => parent && checkDepth(parent, ctx.settings),
    );
    const mode = modeOf(sub);
    if (claimNameOf(sub) && spec[mode]?.resourceallocation) {
      ctx.warn(`spec.${mode}.resourceallocation: the capacity of the slice will replace it`);
    }
    metadata.finalizers = [...new Set([...(metadata.finalizers ?? []), FINALIZER])];
  },
});

function isSameOtherwise(...[a, b]: SubNamespace[]): boolean {
  return isDeepStrictEqual({ ...a?.spec, preventdeletion: false }, { ...b?.spec, preventdeletion: false });
}

/** Keeps what is the pack's to change, so that applying or replacing a manifest again does no harm. */
export const subNamespaceUpkeep = mutator({
  for: SubNamespace,
  operations: ["UPDATE"],
  matchConditions: [NOT_AN_ADMINISTRATOR],
  mutate({ object: sub, previous }, ctx) {
    const { finalizers = [] } = sub.metadata;
    if (previous?.metadata.finalizers?.includes(FINALIZER) && !finalizers.includes(FINALIZER)) {
      sub.metadata.finalizers = [...finalizers, FINALIZER];
      ctx.warn(`metadata.finalizers: ${FINALIZER} stays until the child is gone`);
    }
    if (!previous || !claimNameOf(previous)) return;
    const child = sub.spec?.[modeOf(previous)];
    if (child) child.resourceallocation = previous.spec[modeOf(previous)]?.resourceallocation;
  },
});
