import { Namespace, replacingFields, RoleBinding, type Context } from "watchbill";
import { bind, revoke } from "../bindings.ts";
import { SUB_QUOTA } from "../budget/ledger.ts";
import { partition } from "../budget/partition.ts";
import { SubNamespace, Tenant } from "../kinds.ts";
import { GENERATED, LABELS } from "../labels.ts";
import { pick } from "../lineage.ts";
import type { Settings } from "../settings.ts";
import { OWNER_ROLE } from "../shared-roles.ts";
import {
  childMetadata,
  isChildOf,
  mayCreate,
  nameTaken,
  withoutChild,
  type Blueprint,
  type Progress,
} from "./child.ts";
import { inherit, WORKSPACE_OWNER } from "./inheritance.ts";

const SAME_AS_PARENT: string[] = [
  LABELS.tenant,
  LABELS.tenantUid,
  LABELS.clusterUid,
  LABELS.subtenant,
  LABELS.cordoned,
];

/** Keeps a child namespace of the same tenant. Its limits come before anyone's rights in it. */
export async function keepWorkspace(ctx: Context<Settings>, blueprint: Blueprint): Promise<Progress> {
  const { sub, parent, name, terms } = blueprint;
  // If the cache has lost sight of a child that was there, its share must not be handed back.
  let existing = await ctx.get(Namespace, name);
  if (sub.status?.child && !(existing && isChildOf(sub, existing)))
    existing = await ctx.get(Namespace, name, { live: true });
  if (existing ? !isChildOf(sub, existing) : await ctx.get(Tenant, name)) return nameTaken(blueprint);
  if (existing?.metadata.deletionTimestamp) {
    return { fields: {}, waiting: `Namespace ${name} is being deleted, and will be made again once it is gone` };
  }
  if (!existing && !mayCreate(blueprint)) return withoutChild(blueprint);

  const metadata = childMetadata(blueprint, ctx.settings);
  const shared = pick(parent.metadata.labels, (key) => SAME_AS_PARENT.includes(key));
  metadata.labels = { ...metadata.labels, ...shared, [LABELS.kind]: "sub" };
  const namespace = await ctx.apply(Namespace, { metadata }, { owner: parent, adopt: "never", over: existing ?? null });

  const isNew = !existing;
  const source = { kind: SubNamespace, object: sub };
  const budget = terms ? await partition(ctx, { namespace: name, name: SUB_QUOTA }, terms, { source, isNew }) : {};
  // Without terms, only a child that has had its limits before may have rights.
  if (!terms && !sub.status?.usage) return { fields: {} };
  const fields = { ...budget, child: name };
  try {
    // A namespace that was made just now has no former owner's binding to look for.
    if (sub.spec.workspace?.owner || !isNew) await keepOwner(ctx, sub, name);
    const secretVersions = await inherit(ctx, sub, namespace, isNew);
    return { fields: { ...fields, secretVersions, inheritedBy: namespace.metadata.uid } };
  } catch (error) {
    // The child's users can make a copy fail, and that must not keep the parent from getting its budget back.
    await ctx.patchStatus(SubNamespace, sub, replacingFields(sub.status, fields));
    throw error;
  }
}

async function keepOwner(ctx: Context, { spec }: SubNamespace, namespace: string): Promise<void> {
  const metadata = { namespace, name: WORKSPACE_OWNER, labels: GENERATED };
  const name = spec.workspace?.owner?.email;
  if (name) return bind(ctx, null, RoleBinding, { metadata, to: [{ kind: "User", name }], role: OWNER_ROLE });
  const binding = await ctx.get(RoleBinding, metadata);
  // One that is inherited names the owner of a workspace above.
  if (binding && !binding.metadata.labels?.[LABELS.inheritedFrom]) await revoke(ctx, RoleBinding, binding);
}
