type Labels = Record<string, string>;

export const FEATURE = "feature.node.kubernetes.io/";
const PRESENT = "nvidia.com/gpu.present";
const MIG_MANAGER = "mig-manager";
const ON_EVERY_GPU = [
  "driver",
  "container-toolkit",
  "device-plugin",
  "dcgm",
  "dcgm-exporter",
  "gpu-feature-discovery",
  "node-status-exporter",
  "operator-validator",
] as const;

export type ComponentName = (typeof ON_EVERY_GPU)[number] | typeof MIG_MANAGER;

export function deployLabel(component: ComponentName): string {
  return `nvidia.com/gpu.deploy.${component}`;
}

export function hasGpu(labels: Labels = {}): boolean {
  return ["10de", "0302_10de", "0300_10de"].some((device) => labels[`${FEATURE}pci-${device}.present`] === "true");
}

/** The merge patch for a node's labels, which is empty if they are right. An administrator's `false` stays. */
export function labelChanges(labels: Labels = {}): Record<string, string | null> {
  if (!hasGpu(labels)) {
    if (labels[PRESENT] !== "true") return {};
    const stale = [...ON_EVERY_GPU, MIG_MANAGER as ComponentName].map(deployLabel).filter((key) => key in labels);
    return { [PRESENT]: "false", ...Object.fromEntries(stale.map((key) => [key, null])) };
  }
  const canPartition =
    /a100|a30/i.test(labels["nvidia.com/gpu.product"] ?? "") && !labels["nvidia.com/vgpu.host-driver-version"];
  const wanted: readonly ComponentName[] = canPartition ? [...ON_EVERY_GPU, MIG_MANAGER] : ON_EVERY_GPU;
  const missing = wanted.map(deployLabel).filter((key) => !(key in labels));
  if (labels[PRESENT] !== "true") missing.push(PRESENT);
  return Object.fromEntries(missing.map((key) => [key, "true"]));
}
