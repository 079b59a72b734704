import { metadataOf, Namespace, type Key, type Kind, type ReadContext } from "watchbill";
import { familyOf } from "../kinds.ts";
import type { Check } from "./check.ts";

export const NamespaceMetadata: Kind = metadataOf(Namespace);

/** Whether the service may read there. Cluster-scoped objects are in every service's scope. */
export function isInScope({ namespaces }: ReadContext, { namespace }: Partial<Key>): boolean {
  return !namespace || !namespaces || namespaces.includes(namespace);
}

/** Applies a namespaceSelector as webhooks do: to a Namespace itself, and to no other cluster-scoped object. */
export async function isInSelectedNamespace(
  ctx: ReadContext,
  { namespaces, from }: Check,
  referrer: Key & { labels?: Record<string, string> },
): Promise<boolean> {
  if (!namespaces) return true;
  const isNamespace = familyOf(from.kind) === "Namespace";
  if (isNamespace && referrer.labels) return namespaces.matches(referrer.labels);
  const name = isNamespace ? referrer.name : referrer.namespace;
  if (!name) return true;
  const namespace =
    (await ctx.get(NamespaceMetadata, { name })) ?? (await ctx.get(NamespaceMetadata, { name }, { live: true }));
  return namespaces.matches(namespace?.metadata.labels);
}
