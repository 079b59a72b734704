import { ifServed, inCluster, Node, Pod, type Kind, type KubeObject, type ObjectOf } from "watchbill";
import { HOME, type ClusterView, type PodView, type Snapshot, type Workload } from "../decision/snapshot.ts";
import { amountsOf } from "../demand/amounts.ts";
import type { NodeView } from "../demand/eligibility.ts";
import { hasEnded, requestOf } from "../demand/pod-request.ts";
import { McadQuotaSubtree, QuotaSubtree, type PodObject, type QuotaSubtreeObject } from "../kinds.ts";
import { HOLDER_UID, WRAPPER_NAME } from "../labels.ts";
import { perVersion } from "../memo.ts";
import { membersOf, type Settings } from "../settings.ts";
import { SOURCES, workloadOf } from "../sources.ts";
import { ifUnavailable } from "../unavailable.ts";

export type List = <T extends KubeObject>(kind: Kind<T>, namespace?: string) => Promise<T[]>;
export type Survey = Pick<Snapshot, "clusters" | "subtrees"> & { workloads: Map<string, Workload> };

export const SUBTREE_KINDS = [QuotaSubtree, McadQuotaSubtree];

export function nodeView({
  metadata: { name, labels = {} },
  spec,
  status,
}: ObjectOf<typeof Node>): NodeView | undefined {
  const isReady = status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
  if (!isReady || spec?.unschedulable) return undefined;
  const taints = spec?.taints?.filter(({ effect }) => effect !== "PreferNoSchedule") ?? [];
  return { name, labels, taints, allocatable: amountsOf(status?.allocatable) };
}

function podView(pod: PodObject): PodView | undefined {
  if (hasEnded(pod) || !pod.spec) return undefined;
  const { namespace, labels, ownerReferences } = pod.metadata;
  const wrapper = labels?.[WRAPPER_NAME];
  return {
    node: pod.spec.nodeName,
    request: Object.assign(requestOf(pod.spec), { pods: 1 }),
    holder: labels?.[HOLDER_UID] ?? ownerReferences?.find(({ controller }) => controller)?.uid,
    wrapper: wrapper && `${namespace}/${wrapper}`,
    labelled: !!labels?.[HOLDER_UID],
  };
}

const viewOfNode = perVersion(nodeView);
const viewOfPod = perVersion(podView);
const viewers = new Map(
  SOURCES.map((source) => [
    source,
    perVersion((object: KubeObject) => (source.isQueued(object) ? workloadOf(source, object) : undefined)),
  ]),
);

function viewAll<T, View>(objects: readonly T[], view: (object: T) => View | undefined): View[] {
  const views: View[] = [];
  for (const object of objects) {
    const seen = view(object);
    if (seen) views.push(seen);
  }
  return views;
}

/** A kind whose cache has not synced is an error: taken for empty, its holders would be missing from a rebuilt ledger. */
export async function listWorkloads(list: List): Promise<Map<string, Workload>> {
  const workloads = new Map<string, Workload>();
  for (const [{ kind }, view] of viewers) {
    for (const workload of viewAll((await ifServed(list(kind))) ?? [], view)) workloads.set(workload.uid, workload);
  }
  return workloads;
}

/** A tree that cannot be read must not be taken for no limit, so these kinds are not optional. */
export async function listSubtrees(
  list: List,
  { quotaEnabled, quotaNamespaces }: Settings,
): Promise<QuotaSubtreeObject[]> {
  const namespaces = quotaEnabled ? [...new Set(quotaNamespaces)] : [];
  return (await Promise.all(SUBTREE_KINDS.flatMap((kind) => namespaces.map((name) => list(kind, name))))).flat();
}

/** All of a snapshot that comes from the clusters. A member that does not answer is left out. */
export async function survey(list: List, settings: Settings): Promise<Survey> {
  const look = async (name: string, labels: ClusterView["labels"]): Promise<ClusterView> => {
    const member = membersOf(settings).find((cluster) => cluster.name === name);
    const [nodes, pods] = await Promise.all([list(inCluster(Node, member)), list(inCluster(Pod, member))]);
    return { name, labels, nodes: viewAll(nodes, viewOfNode), pods: viewAll(pods, viewOfPod) };
  };
  const members = settings.dispatcher ? settings.agentConfigs : [];
  const [workloads, subtrees, ...clusters] = await Promise.all([
    listWorkloads(list),
    listSubtrees(list, settings),
    look(HOME, {}),
    ...members.map(({ name, labels }) => look(name, labels).catch(ifUnavailable)),
  ]);
  return { workloads, subtrees, clusters: clusters.filter((cluster) => !!cluster) };
}
