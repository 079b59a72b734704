import { changed, Namespace, Pod, reconciler, ResourceQuota, watch, type Context, type Key } from "watchbill";
import { wantsOf } from "../budget/applicants.ts";
import { quotaChanged, SUB_QUOTA, termsOn } from "../budget/ledger.ts";
import { concernsParent, revokedBudget, subNamespacesByNamespace } from "../budget/partition.ts";
import { deleteSubNamespace, FINALIZER } from "../cleanup.ts";
import { clusterUid } from "../cluster-uid.ts";
import { eligibilityOf } from "../eligibility.ts";
import { isPast, parseExpiry, wakeAt } from "../expiry.ts";
import { SliceClaim, SubNamespace, Tenant, TenantResourceQuota, type Grant } from "../kinds.ts";
import { checkNamespaceName } from "../names.ts";
import { RBAC, toBeOwner } from "../permissions.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { fromAmounts, NOTHING, toAmounts } from "../resources.ts";
import { settings, type Settings } from "../settings.ts";
import { failure, INSUFFICIENT_QUOTA, reportOn, type Outcome } from "../status.ts";
import type { Blueprint } from "./child.ts";
import { dismantle } from "./dismantle.ts";
import { HERITABLE_KINDS, heritableIndexes, heritableWatches } from "./inheritance.ts";
import { pair, showCapacity, unpair, type Pairing } from "./slice.ts";
import { checkDepth, childNameOf, claimNameOf, isFederated, knownChildOf, parseSpec } from "./spec.ts";
import { keepSubtenant } from "./subtenant.ts";
import { keepWorkspace } from "./workspace.ts";

/** Pods are not watched for this, since caching all of them would cost more than asking. */
const POD_CHECK_MS = 3000;
const FEDERATION_CHECK_MS = 5000;

const parentOf = ({ metadata }: SubNamespace): Key[] => [{ name: metadata.namespace as string }];
const subtenantOf = (sub: SubNamespace): Key[] => (sub.spec.subtenant ? knownChildOf(sub) : []);

/** Carves a workspace or a subtenant out of a namespace. For a workspace, this key also divides the child's budget. */
export default reconciler({
  for: SubNamespace,
  settings,
  writes: [Namespace, ResourceQuota, Tenant, TenantResourceQuota, SliceClaim, ...HERITABLE_KINDS],
  reads: [{ kind: Pod, live: true }],
  watches: [
    watch(Namespace, { references: (sub: SubNamespace) => [...parentOf(sub), ...knownChildOf(sub)] }),
    watch(Tenant, {
      references: (sub: SubNamespace) => [...parentOf(sub), ...subtenantOf(sub)],
      when: changed(({ metadata, status }) => [
        metadata.generation,
        metadata.labels,
        metadata.annotations,
        status?.state,
      ]),
    }),
    watch(TenantResourceQuota, {
      references: parentOf,
      when: ({ type, object }) => type !== "updated" || object.status?.state === "Failure",
    }),
    watch(TenantResourceQuota, { references: subtenantOf, when: ({ object }) => termsOn(object).serial !== undefined }),
    watch(ResourceQuota, {
      references: (sub: SubNamespace) => knownChildOf(sub).map(({ name }) => ({ namespace: name, name: SUB_QUOTA })),
      when: quotaChanged,
    }),
    watch(SubNamespace, { references: knownChildOf, by: "namespace", when: concernsParent }),
    watch(SliceClaim, { references: (sub: SubNamespace) => [claimNameOf(sub) ?? []].flat().map((name) => ({ name })) }),
    ...heritableWatches,
  ],
  indexes: [subNamespacesByNamespace, ...heritableIndexes],
  permissions: [
    toBeOwner("namespaces", ""),
    toBeOwner("tenants"),
    // A parent may hold any Role and bind any ClusterRole, and each is copied as it is.
    { apiGroups: [RBAC], resources: ["roles"], verbs: ["bind", "escalate"] },
    { apiGroups: [RBAC], resources: ["clusterroles"], verbs: ["bind"] },
  ],
  finalizer: FINALIZER,

  async reconcile(sub, ctx) {
    if (isPast(sub.spec.expiry)) {
      await deleteSubNamespace(ctx, sub);
      return { requeueAfter: 0 };
    }
    const claim = claimNameOf(sub);
    const pairing = claim && (await pair(ctx, sub, claim));
    await reportOn(sub, ctx, () => establish(ctx, sub, pairing));
    if (typeof pairing === "object" && (await showCapacity(ctx, sub, pairing))) return { requeueAfter: 0 };
    // In a federation, the child cannot be watched until its name is in the status.
    const isUnwatched = knownChildOf(sub).length === 0;
    return wakeAt(parseExpiry(sub.spec.expiry), isUnwatched ? Date.now() + FEDERATION_CHECK_MS : undefined);
  },

  async finalize(sub, ctx) {
    if (!(await dismantle(ctx, sub, await childName(ctx, sub)))) return { requeueAfter: POD_CHECK_MS };
    return unpair(ctx, sub);
  },
});

async function childName(ctx: Context, sub: SubNamespace): Promise<string> {
  return childNameOf(sub, isFederated(sub) ? await clusterUid(ctx) : "");
}

/** `pairing` is text if the claim cannot be had, and undefined if none is named. */
async function establish(
  ctx: Context<Settings>,
  sub: SubNamespace,
  pairing: Pairing | string | undefined,
): Promise<Outcome<SubNamespace["status"] & object> | undefined> {
  const eligibility = await eligibilityOf(ctx, sub.metadata.namespace as string);
  if (!eligibility.eligible) return eligibility.outcome;
  const { namespace: parent, tenant } = eligibility;
  const name = await childName(ctx, sub);
  // A child that exists is kept up whatever becomes of its spec, or a bad edit would shield it from its parent.
  const obstacle = orRefusal(() => {
    if (sub.status?.child) return undefined;
    parseSpec(sub);
    checkNamespaceName(name, ctx.settings);
    checkDepth(parent, ctx.settings);
    return undefined;
  });

  const { slice, capacity } = typeof pairing === "object" ? pairing : {};
  const quota = tenant.metadata.name === parent.metadata.name ? await quotaAbove(ctx, sub) : "workspace";
  const grant = quota ? sub.status?.grant : selfGrant({ ...sub, status: { ...sub.status, capacity } });
  const terms = grant && {
    serial: grant.serial,
    isRevoked: !grant.granted,
    budget: grant.budget && fromAmounts(grant.budget),
  };
  const blueprint: Blueprint = { sub, parent, name, slice, terms, obstacle };
  const progress = await (sub.spec.subtenant ? keepSubtenant : keepWorkspace)(ctx, blueprint);
  const fields = { ...progress.fields, capacity, ...(!quota && { grant: undefined }) };

  const spec = progress.refusal ?? orRefusal(() => parseSpec(sub));
  if (spec instanceof Refusal) return { ...failure(spec.reason, spec.message), fields };
  if (typeof pairing === "string") return { ...failure("SliceUnready", pairing), fields };
  if (!grant || grant.generation !== sub.metadata.generation || !(grant.granted || grant.blockedBy)) {
    // The answer is usually moments away, and not worth a write.
    const isStuck = typeof quota === "object" && quota.status?.state === "Failure";
    if (!sub.status?.state && !capacity && !isStuck && !fields.child) return undefined;
    return { state: "Pending", ready: false, message: "Waiting for the parent to grant the allocation", fields };
  }
  if (grant.blockedBy) return { ...failure("InsufficientQuota", INSUFFICIENT_QUOTA), fields };
  if (progress.waiting) {
    return { state: fields.child ? "Created" : "Reconciliation", ready: false, message: progress.waiting, fields };
  }
  return { state: "Established", ready: true, message: "Subsidiary namespace established", fields };
}

/** The budget of the core namespace that a SubNamespace lies in. A cache miss must not pass for no limit. */
async function quotaAbove(ctx: Context, { metadata }: SubNamespace): Promise<TenantResourceQuota | undefined> {
  const name = metadata.namespace as string;
  return (await ctx.get(TenantResourceQuota, name)) ?? ctx.get(TenantResourceQuota, name, { live: true });
}

/** A core namespace without a budget has no key to answer for it, and grants anything. */
function selfGrant(sub: SubNamespace): Grant {
  const wants = wantsOf(sub, NOTHING);
  const kept = wants === "same" ? fromAmounts(sub.status?.usage?.budget) : wants;
  const budget = kept === "nothing" ? revokedBudget(sub, NOTHING, kept) : kept;
  const { generation } = sub.metadata;
  return {
    serial: 0,
    generation,
    granted: kept !== "nothing",
    budget: budget.size > 0 ? toAmounts(budget) : undefined,
  };
}
