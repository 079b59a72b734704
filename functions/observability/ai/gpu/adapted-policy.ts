import { envVars, type EnvVar } from "watchbill";
import { DCGM_PORT, ENV, IMAGES, runtimeClassOf, SCHEDULING } from "./defaults.ts";
import type { GpuPolicyAdapter, PolicySpec } from "./kinds.ts";

const securityContext = { privileged: true, seLinuxOptions: { level: "s0" } };

/** What the adapter itself sets, before its template fills the rest. */
export function policyFor(spec: NonNullable<GpuPolicyAdapter["spec"]>, provider: string): PolicySpec {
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
      env: defaultRuntime === "containerd" ? containerdEnv(provider, runtimeClassOf(spec.template)) : undefined,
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

function containerdEnv(provider: string, runtimeClass: string): EnvVar[] {
  const paths = {
    CONTAINERD_CONFIG: `/var/lib/rancher/${provider}/agent/etc/containerd/config.toml`,
    // RKE2 has it there too.
    CONTAINERD_SOCKET: "/run/k3s/containerd/containerd.sock",
  };
  const isEmbedded = provider === "k3s" || provider === "rke2";
  return envVars({
    CONTAINERD_RUNTIME_CLASS: runtimeClass,
    CONTAINERD_SET_AS_DEFAULT: false,
    ...(isEmbedded && paths),
  });
}
