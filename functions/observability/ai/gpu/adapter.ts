import { reconciler, unredacted, WaitingError, withReport, type Progress } from "watchbill";
import type { StateStatus } from "../../status.ts";
import { policyFor } from "./adapted-policy.ts";
import { ClusterPolicy, GpuPolicyAdapter } from "./kinds.ts";
import { envValues, fillFrom } from "./template.ts";

/** Writes the ClusterPolicy that suits this distribution of Kubernetes. */
export default reconciler({
  for: GpuPolicyAdapter,
  owns: [ClusterPolicy],

  reconcile: withReport(notReady, async (redacted, ctx, report) => {
    const { metadata, spec = {}, status } = await unredacted(ctx, GpuPolicyAdapter, redacted);
    report.conceal(...envValues(spec.template));
    const { kubernetesProvider = "auto" } = spec;
    const provider = kubernetesProvider === "auto" ? status?.detectedProvider : kubernetesProvider;
    if (!provider) throw new WaitingError("waiting for the survey of the nodes");

    const filled = fillFrom(policyFor(spec, provider), spec.template);
    report.unsupported(...filled.lost);
    const policy = await ctx.apply(ClusterPolicy, { metadata: { name: metadata.name }, spec: filled.spec });
    const { state, message, observedGeneration, unsupported = [] } = policy.status ?? {};
    if (observedGeneration !== policy.metadata.generation) return report.waiting("waiting for the ClusterPolicy");
    report.set({ state, message });
    report.unsupported(...unsupported.map(sourceOf));
  }),
});

/** Until the policy's own state replaces it. */
function notReady({ message }: Progress): StateStatus {
  return { state: "notReady", message };
}

/** The adapter's field from which one of the policy's came. */
function sourceOf(path: string): string {
  return path === "spec.operator.initContainer"
    ? "spec.images.initContainer"
    : path.replace(/^spec\./, "spec.template.");
}
