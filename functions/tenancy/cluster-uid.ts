import { Namespace, type Context, type ReadContext } from "watchbill";

/** A cluster has no identity of its own, so the UID of a namespace that cannot be deleted stands in. */
export async function clusterUid(ctx: Context | ReadContext): Promise<string> {
  const key = { name: "kube-system" };
  const namespace = (await ctx.get(Namespace, key)) ?? (await ctx.get(Namespace, key, { live: true }));
  if (!namespace) throw new Error("the namespace kube-system, whose UID identifies the cluster, was not found");
  return namespace.metadata.uid;
}
