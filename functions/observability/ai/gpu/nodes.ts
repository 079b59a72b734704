import pLimit from "p-limit";
import { byAge, changed, isApiError, Node, reconciler, watch, type Context, type Key } from "watchbill";
import { ClusterPolicy, GpuPolicyAdapter, type Provider, type Runtime } from "./kinds.ts";
import { FEATURE, hasGpu, labelChanges } from "./node-labels.ts";

const PATCHES_AT_ONCE = 16;
const everything = (): Key[] => [{ name: "nodes" }];

/**
 * Labels the GPU nodes while there is a policy, and writes what policies and adapters need to know of the nodes into
 * their status. That wakes them only when the answer changes, however many nodes come and go.
 */
export default reconciler({
  watches: [
    watch(Node, {
      map: everything,
      when: changed((node) => [node.metadata.labels, providerOf(node), runtimeOf(node)]),
    }),
    watch(ClusterPolicy, {
      map: everything,
      when: changed(({ metadata, status }) => [metadata.deletionTimestamp, status?.survey]),
    }),
    watch(GpuPolicyAdapter, { map: everything, when: changed(({ status }) => status?.detectedProvider) }),
  ],
  writes: [Node, ClusterPolicy, GpuPolicyAdapter],

  async reconcile(_, ctx) {
    const adapters = await ctx.list(GpuPolicyAdapter);
    const policies = (await ctx.list(ClusterPolicy)).filter(({ metadata }) => !metadata.deletionTimestamp).sort(byAge);
    const [oldest] = policies;
    if (!oldest && adapters.length === 0) return;
    const nodes = (await ctx.list(Node)).toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    const detectedProvider = nodes.map(providerOf).find(Boolean) ?? "unknown";
    for (const adapter of adapters) await ctx.patchStatus(GpuPolicyAdapter, adapter, { detectedProvider });
    if (!oldest) return;

    const errors = await label(ctx, nodes);
    const gpuNodes = nodes.filter(({ metadata }) => hasGpu(metadata.labels));
    const runtimes = gpuNodes.map(runtimeOf);
    const survey = {
      actingPolicy: oldest.metadata.name,
      hasFeatureLabels: nodes.some(({ metadata }) => Object.keys(metadata.labels ?? {}).some(isFeature)),
      runtime: runtimes.includes("containerd") ? "containerd" : (runtimes.find(Boolean) ?? "containerd"),
      gpuNode: gpuNodes[0]?.metadata.name ?? null,
      system: systemOf(gpuNodes[0]?.metadata.labels) ?? null,
      labellingError: errors.find((error) => !isApiError(error, 404, 409))?.message ?? null,
    };
    for (const policy of policies) await ctx.patchStatus(ClusterPolicy, policy, { survey });
    if (errors[0]) throw errors[0];
  },
});

/** Gives the errors, since one node that cannot be patched must not hold up the rest. */
async function label(ctx: Context, nodes: Node[]): Promise<Error[]> {
  const pending = nodes
    .map((node) => ({ node, labels: labelChanges(node.metadata.labels) }))
    .filter(({ labels }) => Object.keys(labels).length > 0);
  const limit = pLimit(PATCHES_AT_ONCE);
  const patches = pending.map(({ node, labels }) => limit(() => ctx.patch(Node, node, { metadata: { labels } })));
  return (await Promise.allSettled(patches)).flatMap((end) => (end.status === "rejected" ? (end.reason as Error) : []));
}

function isFeature(key: string): boolean {
  return key.startsWith(FEATURE);
}

function providerOf({ metadata, spec }: Node): Provider | undefined {
  const named = (["k3s", "rke2"] as const).find((provider) => spec?.providerID?.includes(provider));
  return named ?? (metadata.annotations?.["rke.cattle.io/internal-ip"] === undefined ? undefined : "rke");
}

function runtimeOf({ status }: Node): Runtime | undefined {
  const version = status?.nodeInfo?.containerRuntimeVersion?.replace(/^cri-o/, "crio");
  return (["docker", "containerd", "crio"] as const).find((runtime) => version?.startsWith(runtime));
}

function systemOf(labels: Record<string, string> = {}): string | undefined {
  const [id, version] = ["ID", "VERSION_ID"].map((field) => labels[`${FEATURE}system-os_release.${field}`]);
  return id && version && labels[`${FEATURE}kernel-version.full`] ? id + version : undefined;
}
