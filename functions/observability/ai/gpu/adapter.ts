import { envVars, reconciler, unredacted, WaitingError, withReport, type EnvVar, type Progress } from "watchbill";
import type { StateStatus } from "../../status.ts";
import { DCGM_PORT, ENV, IMAGES, RUNTIME_CLASS, SCHEDULING } from "./defaults.ts";
import { ClusterPolicy, GpuPolicyAdapter, type PolicySpec } from "./kinds.ts";
import { envValues, fillFrom } from "./template.ts";

const securityContext = { privileged: true, seLinuxOptions: { level: "s0" } };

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

function policyFor(spec: NonNullable<GpuPolicyAdapter["spec"]>, provider: string): PolicySpec {
  const { containerRuntime = "auto", images, vgpu } = spec;
  const usual = provider === "rke" ? "docker" : "containerd";
  const defaultRuntime = containerRuntime === "auto" ? usual : containerRuntime;
  const image = (key: keyof typeof IMAGES): { image: string } => ({ image: images?.[key] || IMAGES[key] });
  return {
    operator: { defaultRuntime, initContainer: image("initContainer") },
    daemonsets: SCHEDULING,
    mig: { strategy: "none" },
    psp: { enabled: false },
    driver: {
      ...image("driver"),
      enabled: true,
      securityContext,
      rdma: { enabled: false },
      manager: { ...image("driverManager"), env: envVars(ENV.driverManager) },
      licensingConfig: vgpu && { configMapName: vgpu.licenseConfigMap, nlsEnabled: vgpu.licenseServerKind === "nls" },
    },
    toolkit: {
      ...image("toolkit"),
      enabled: true,
      securityContext,
      env: defaultRuntime === "containerd" ? containerdEnv(provider) : undefined,
    },
    devicePlugin: {
      ...image("devicePlugin"),
      securityContext,
      env: envVars({ ...ENV.devicePlugin, NVIDIA_DRIVER_CAPABILITIES: "compute,utility" }),
    },
    dcgm: { ...image("dcgm"), enabled: true, hostPort: DCGM_PORT, imagePullPolicy: "IfNotPresent" },
    dcgmExporter: { ...image("dcgmExporter"), env: envVars(ENV.dcgmExporter) },
    gfd: { ...image("gfd"), env: envVars(ENV.gfd) },
    migManager: { ...image("migManager"), enabled: false, securityContext, env: envVars(ENV.migManager) },
    validator: { ...image("validator"), securityContext, plugin: { env: envVars(ENV.pluginCheck) } },
    nodeStatusExporter: { ...image("validator"), enabled: true },
  };
}

function containerdEnv(provider: string): EnvVar[] {
  const paths = {
    CONTAINERD_CONFIG: `/var/lib/rancher/${provider}/agent/etc/containerd/config.toml`,
    // RKE2 has it there too.
    CONTAINERD_SOCKET: "/run/k3s/containerd/containerd.sock",
  };
  const isEmbedded = provider === "k3s" || provider === "rke2";
  return envVars({
    CONTAINERD_RUNTIME_CLASS: RUNTIME_CLASS,
    CONTAINERD_SET_AS_DEFAULT: false,
    ...(isEmbedded && paths),
  });
}
