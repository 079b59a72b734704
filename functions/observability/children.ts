import {
  annotationOwnership,
  ifServed,
  nativeOwnership,
  watch,
  type Context,
  type Desired,
  type Kind,
  type KubeObject,
  type Owned,
  type Watch,
} from "watchbill";

/** The finalizer of a kind that has distant children. */
export const CLEANUP = "opni.io/cleanup";
export const PART_OF_OPNI = { "app.kubernetes.io/part-of": "opni" };

const OWNER_UID = "opni.io/owner-uid";
const distantOwnership = annotationOwnership({ key: "opni.io/owners" });

/** Entries for `owns`: children that go once a run no longer applies them. */
export function pruned(...kinds: Kind[]): Owned[] {
  return kinds.map((kind) => ({ kind, prune: true }));
}

/** An entry for `owns`: children beyond the reach of an owner reference, being cluster-scoped or in another namespace. */
export function distant(kind: Kind): Owned {
  return { kind, by: distantOwnership, prune: true };
}

/** Applies a child of a `distant` kind, with the label by which `deleteDistant` finds it. */
export function applyDistant<T extends KubeObject>(
  ctx: Context,
  owner: KubeObject,
  kind: Kind<T>,
  desired: NoInfer<Desired<T>>,
): Promise<T> {
  const labels = { ...desired.metadata.labels, [OWNER_UID]: owner.metadata.uid };
  return ctx.apply(kind, { ...desired, metadata: { ...desired.metadata, labels } }, { owner });
}

/** For `finalize`. The list is live, so that a child made a moment ago is not missed. */
export async function deleteDistant(ctx: Context, owner: KubeObject, kind: Kind): Promise<void> {
  const selector = { matchLabels: { [OWNER_UID]: owner.metadata.uid } };
  for (const child of (await ifServed(ctx.list(kind, { selector, live: true }))) ?? []) {
    if (distantOwnership.isController(owner, child)) await ctx.delete(kind, child);
  }
}

/** The namespace of an object of a namespaced kind. */
export function namespaceOf({ metadata }: KubeObject): string {
  return metadata.namespace ?? "";
}

/** An entry for `watches`: objects with fixed names, in the namespace of each reconciled object. */
export function watchNamed(kind: Kind, ...names: string[]): Watch {
  return watch(kind, { references: () => names.map((name) => ({ name })) });
}

/** Deletes an object now, if this owner controls it. False while such an object is still terminating. */
export async function deleteChild(ctx: Context, owner: KubeObject, kind: Kind, name: string): Promise<boolean> {
  const child = await ctx.get(kind, name);
  return !child || !nativeOwnership.isController(owner, child) || ctx.delete(kind, child);
}
