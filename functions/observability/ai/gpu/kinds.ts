import { defineKind, type Container, type EnvVar, type ObjectOf, type PodSpec } from "watchbill";
import type { StateStatus } from "../../status.ts";
import type { IMAGES } from "./defaults.ts";

export type Runtime = "docker" | "containerd" | "crio";
export type Provider = "k3s" | "rke2" | "rke" | "unknown";

export interface ImageBlock {
  repository?: string;
  image?: string;
  version?: string;
  imagePullPolicy?: string;
  imagePullSecrets?: string[];
}

export type Block = ImageBlock & Pick<Container, "resources" | "args" | "env" | "securityContext">;
type Optional = Block & { enabled?: boolean };
export type Check = "driver" | "toolkit" | "cuda" | "plugin";

export interface PolicySpec {
  operator?: { defaultRuntime?: Runtime; runtimeClass?: string; runtimeHandler?: string; initContainer?: ImageBlock };
  daemonsets?: Pick<PodSpec, "tolerations" | "priorityClassName">;
  mig?: { strategy?: "none" | "single" | "mixed" };
  psp?: { enabled?: boolean };
  driver?: Optional & {
    manager?: Block;
    rdma?: { enabled?: boolean };
    licensingConfig?: { configMapName?: string; nlsEnabled?: boolean };
    virtualTopology?: { config?: string };
  };
  toolkit?: Optional;
  devicePlugin?: Block;
  dcgm?: Optional & { hostPort?: number };
  dcgmExporter?: Block & { config?: { name?: string } };
  gfd?: Block;
  migManager?: Optional & { config?: { name?: string } };
  nodeStatusExporter?: Optional;
  validator?: Block & Partial<Record<Check, { env?: EnvVar[] }>>;
}

/** All that a policy needs to know of the nodes and of other policies. The function `gpu-nodes` keeps it. */
export interface Survey {
  actingPolicy: string;
  hasFeatureLabels: boolean;
  runtime: Runtime;
  /** The first by name, if there is any. */
  gpuNode?: string;
  /** That node's system, such as `ubuntu20.04`, if it has the labels. */
  system?: string;
  labellingError?: string;
}

export type ClusterPolicy = ObjectOf<typeof ClusterPolicy>;
export const ClusterPolicy = defineKind<{ spec?: PolicySpec; status?: StateStatus & { survey?: Survey } }>({
  apiVersion: "nvidia.opni.io/v1",
  kind: "ClusterPolicy",
  secret: ["spec.*.env.*.value", "spec.*.*.env.*.value"],
});

export type GpuPolicyAdapter = ObjectOf<typeof GpuPolicyAdapter>;
export const GpuPolicyAdapter = defineKind<{
  spec?: {
    kubernetesProvider?: Exclude<Provider, "unknown"> | "auto" | "none";
    containerRuntime?: Runtime | "auto";
    images?: Partial<typeof IMAGES>;
    vgpu?: { licenseConfigMap?: string; licenseServerKind?: "nls" | "legacy" };
    template?: PolicySpec;
  };
  status?: StateStatus & { detectedProvider?: Provider };
}>({
  apiVersion: "opni.io/v1beta2",
  kind: "GpuPolicyAdapter",
  // Whole lists, since nothing has checked a template's shape yet.
  secret: ["spec.template.*.env", "spec.template.*.*.env"],
});
