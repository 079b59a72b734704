import { Namespace, Node, Pod, type Context, type KubeObject, type ObjectOf } from "watchbill";
import { forAll } from "../batches.ts";
import { LABELS, nodeLabelsOf } from "../labels.ts";
import { isSystemNamespace, type Settings } from "../settings.ts";

const GRACE_SECONDS = 60;
const ALWAYS_SPARED = ["kube-system", "edgenet"];
const MIRROR = "kubernetes.io/config.mirror";

/** `node` is the pod's, if the slice holds it. */
type Doomed = (pod: ObjectOf<typeof Pod>, namespace: KubeObject, node: KubeObject | undefined) => boolean;

function runsOn(slice: string, namespace: KubeObject): boolean {
  return nodeLabelsOf(namespace).get(LABELS.slice) === slice;
}

function isCarved({ metadata }: KubeObject): boolean {
  return !!metadata.labels?.[LABELS.parent];
}

function isPrivateTo(slice: string, node: KubeObject | undefined): boolean {
  return node?.metadata.labels?.[LABELS.slice] === slice;
}

function asksFor(slice: string, { spec }: ObjectOf<typeof Pod>): boolean {
  return spec?.nodeSelector?.[LABELS.slice] === slice;
}

/** Deletes a slice's pods from the nodes that it has lost. */
export function clearStrays(ctx: Context<Settings>, slice: string): Promise<void> {
  return deletePods(
    ctx,
    slice,
    (pod, namespace, node) => isCarved(namespace) && asksFor(slice, pod) && !!pod.spec?.nodeName && !node,
  );
}

/** Deletes everyone else's pods from a slice's private nodes. */
export function clearNodes(ctx: Context<Settings>, slice: string): Promise<void> {
  return deletePods(ctx, slice, (_, namespace, node) => isPrivateTo(slice, node) && !runsOn(slice, namespace));
}

/**
 * Deletes the pods of a slice's last user, once no namespace of theirs selects it. Until this gives true, neither the
 * slice nor its name may pass to another tenant, whose nodes those namespaces would reach.
 */
export async function vacate(ctx: Context<Settings>, slice: string): Promise<boolean> {
  const namespaces = await ctx.list(Namespace, { selector: LABELS.parent, live: true });
  if (namespaces.some((namespace) => runsOn(slice, namespace) && !namespace.metadata.deletionTimestamp)) return false;
  await deletePods(
    ctx,
    slice,
    (pod, namespace, node) => isCarved(namespace) && (isPrivateTo(slice, node) || asksFor(slice, pod)),
  );
  return true;
}

/** All reads are live. Pods come before namespaces, so that each pod's namespace is known. */
async function deletePods(ctx: Context<Settings>, slice: string, isDoomed: Doomed): Promise<void> {
  const pods = await ctx.list(Pod, { live: true });
  const namespaces = new Map((await ctx.list(Namespace, { live: true })).map((one) => [one.metadata.name, one]));
  const nodes = await ctx.list(Node, { selector: { matchLabels: { [LABELS.reservation]: slice } }, live: true });
  const held = new Map(nodes.map((node) => [node.metadata.name, node]));
  const doomed = pods.filter((pod) => {
    const { namespace: name = "", annotations } = pod.metadata;
    const namespace = namespaces.get(name);
    const isSpared =
      ALWAYS_SPARED.includes(name) || isSystemNamespace(name, ctx.settings) || annotations?.[MIRROR] !== undefined;
    return namespace && !isSpared && isDoomed(pod, namespace, held.get(pod.spec?.nodeName ?? ""));
  });
  await forAll(doomed, (pod) => ctx.delete(Pod, pod, { gracePeriodSeconds: GRACE_SECONDS }));
}
