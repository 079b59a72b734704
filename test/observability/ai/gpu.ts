import { expect, test } from "vitest";
import { parse } from "yaml";
import { ClusterPolicy, GpuPolicyAdapter } from "../../../functions/observability/ai/gpu/kinds.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  DaemonSet,
  defineKind,
  keyOf,
  Node,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  type Kind,
  type KubeObject,
} from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space, type usePack } from "../pack.ts";
import { containerOf, podOf } from "./pods.ts";
import { GPU_LABELS } from "./scene.ts";

const RuntimeClass = defineKind({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass" });
const CHILDREN: Kind[] = [
  ...[DaemonSet, Service, ServiceMonitor, ConfigMap, Secret, RuntimeClass],
  ...[ServiceAccount, Role, RoleBinding, ClusterRole, ClusterRoleBinding],
];
const [DRIVER, TOOLKIT] = ["nvidia-driver-daemonset", "nvidia-container-toolkit-daemonset"];
const PLUGIN = "nvidia-device-plugin-daemonset";

/** Nodes and the acting policy belong to the whole cluster, so these run in order. */
export function gpuScenarios(pack: ReturnType<typeof usePack>) {
  let space: Space;
  const daemonSet = (name: string) => space.until(DaemonSet, name);
  const gpuLabels = async () =>
    Object.fromEntries(
      Object.entries((await space.get(Node, "n1"))!.metadata.labels!).filter(([key]) => key.startsWith("nvidia.com/")),
    );
  /** Deletes a policy, and plays the garbage collector until the next has taken over. */
  async function replace(name: string, successor: string) {
    if (await space.get(GpuPolicyAdapter, name)) await space.delete(GpuPolicyAdapter, name);
    // Again and again, since a run that was under way can still make a child.
    await poll(async () => {
      const owners = await Promise.all([ClusterPolicy, ...CHILDREN].map((kind) => collect(kind, name)));
      const { status } = (await space.get(ClusterPolicy, successor))!;
      return [new Set(owners.slice(1).flat()), status?.message];
    }).toEqual([new Set([successor]), expect.stringMatching(/^DaemonSet /)]);
  }
  /** Deletes what this owner has of a kind, and gives the owners that it found. */
  async function collect(kind: Kind, owner: string) {
    const ownerOf = ({ metadata }: KubeObject) => metadata.ownerReferences?.[0]?.name;
    const objects = await space.list(kind);
    await Promise.all(objects.filter((one) => ownerOf(one) === owner).map((one) => pack.kube.delete(kind, keyOf(one))));
    return objects.flatMap((one) => ownerOf(one) ?? []);
  }

  test("an adapter follows the nodes' provider, and its policy waits for labelled nodes", async () => {
    space = await pack.space("gpus");
    await space.create(Node, "rke", { metadata: { annotations: { "rke.cattle.io/internal-ip": "192.0.2.1" } } });
    const [document] = hasSamples
      ? await sample("opni/_v1beta1_gpupolicyadapter.yaml")
      : [{ metadata: { name: "gpu" } }];
    await space.apply(GpuPolicyAdapter, document);
    const onRke = await space.until(ClusterPolicy, "gpu", { spec: { operator: { defaultRuntime: "docker" } } });
    expect(onRke.spec!.toolkit!.env).toBeUndefined();
    await space.until(RuntimeClass, "nvidia", { handler: "docker" });

    await space.create(RuntimeClass, "brought", { handler: "docker" });
    await space.patch(GpuPolicyAdapter, "gpu", { spec: { template: { operator: { runtimeClass: "brought" } } } });
    await space.gone(RuntimeClass, "nvidia");
    await space.reaches(ClusterPolicy, "gpu");
    await space.delete(RuntimeClass, "brought");
    await space.until(RuntimeClass, "brought", { metadata: { ownerReferences: [{ name: "gpu" }] } });
    await space.patch(GpuPolicyAdapter, "gpu", { spec: { template: null } });
    await space.until(RuntimeClass, "nvidia");

    await space.create(Node, "n0", { spec: { providerID: "k3s://n1" } });
    const onK3s = await space.until(ClusterPolicy, "gpu", { spec: { operator: { defaultRuntime: "containerd" } } });
    expect(onK3s.spec!.toolkit!.env!.slice(2)).toEqual([
      { name: "CONTAINERD_CONFIG", value: "/var/lib/rancher/k3s/agent/etc/containerd/config.toml" },
      { name: "CONTAINERD_SOCKET", value: "/run/k3s/containerd/containerd.sock" },
    ]);
    const waiting = { state: "notReady", message: expect.stringContaining("feature.node.kubernetes.io/") };
    expect((await space.reaches(ClusterPolicy, "gpu", waiting)).status!.unsupported).toBeUndefined();
    await space.reaches(GpuPolicyAdapter, "gpu", waiting);
    await space.until(RuntimeClass, "nvidia", { handler: "nvidia" });
    expect(await space.names(DaemonSet)).toEqual([]);
  });

  test("a GPU node gets its labels and the DaemonSets, and the policy is ready when they are", async () => {
    const status = { nodeInfo: { containerRuntimeVersion: "containerd://1.6.8" } };
    await space.create(Node, "n1", { metadata: { labels: GPU_LABELS }, status });
    await poll(() => space.names(DaemonSet)).toHaveLength(8);
    expect(Object.values(await gpuLabels())).toEqual(Array(9).fill("true"));
    const driver = await daemonSet(DRIVER);
    expect(containerOf(driver).image).toBe("nvcr.io/nvidia/driver:470.57.02-ubuntu20.04");
    expect(podOf(driver)).toMatchObject({ hostPID: true, nodeSelector: { "nvidia.com/gpu.deploy.driver": "true" } });
    expect([podOf(driver).runtimeClassName, podOf(await daemonSet(PLUGIN)).runtimeClassName]).toEqual([
      undefined,
      "nvidia",
    ]);
    expect(podOf(await daemonSet("nvidia-operator-validator")).initContainers!.map(({ name }) => name)).toEqual(
      ["driver", "toolkit", "cuda", "plugin"].map((check) => `${check}-validation`),
    );
    expect(containerOf(await daemonSet("nvidia-dcgm-exporter")).env.DCGM_REMOTE_HOSTENGINE_INFO).toBe(
      "$(NODE_IP):5555",
    );
    expect(await space.names(ServiceMonitor)).toEqual(["nvidia-dcgm-exporter"]);
    expect(await space.names(Secret)).toEqual([]);

    await space.patch(DaemonSet, DRIVER, { spec: { template: { spec: { priorityClassName: "edited" } } } });
    await space.until(DaemonSet, DRIVER, {
      spec: { template: { spec: { priorityClassName: "system-node-critical" } } },
    });

    await space.reaches(ClusterPolicy, "gpu", { state: "notReady", message: expect.stringContaining(DRIVER) });
    for (const name of await space.names(DaemonSet)) await space.rollOut(DaemonSet, name);
    await space.reaches(GpuPolicyAdapter, "gpu", { state: "ready" });
  });

  test("on k3s the toolkit reaches the embedded containerd", async () => {
    const { env, mounts } = containerOf(await daemonSet(TOOLKIT));
    expect(mounts["/runtime/sock-dir/"].hostPath.path).toBe("/run/k3s/containerd");
    expect(env.RUNTIME_ARGS).toBe(
      "--socket /runtime/sock-dir/containerd.sock --config /runtime/config-dir/config.toml",
    );
  });

  test("a replay writes nothing, and keeps an administrator's false", async () => {
    await space.patch(Node, "n1", { metadata: { labels: { "nvidia.com/gpu.deploy.dcgm": "false" } } });
    // The scenarios of NodeFeatureDiscovery change their role and binding meanwhile.
    const versions = async () =>
      (await space.versions(...CHILDREN, Node)).filter((one) => !one.includes("/nfd-master@"));
    const before = await versions();
    await space.patch(ClusterPolicy, "gpu", { status: { survey: null, observedGeneration: null } });
    await space.reaches(ClusterPolicy, "gpu", { state: "ready", survey: { gpuNode: "n1" } });
    await space.rerun(GpuPolicyAdapter, "gpu");
    expect(await versions()).toEqual(before);
    expect((await gpuLabels())["nvidia.com/gpu.deploy.dcgm"]).toBe("false");
  });

  test("a template fills only what the adapter left open, and a second policy is ignored", async () => {
    const own = {
      images: { driver: "your.registry.local/vgpu-driver:tag" },
      vgpu: { licenseConfigMap: "licensing-config", licenseServerKind: "nls" },
    };
    const [{ spec }] = hasSamples ? await sample("opni/vgpu.yaml.tmpl") : [{ spec: own }];
    const env = [{ name: "HTTPS_PROXY", value: "http://me:hush-proxy@proxy.example" }];
    const template = {
      driver: { imagePullSecrets: ["reg"], env, version: "1" },
      dcgm: { hostPort: 6000 },
      operator: { defaultRuntime: "docker" },
    };
    await space.create(GpuPolicyAdapter, "vgpu", { spec: { ...spec, template } });
    const unsupported = ["spec.template.dcgm.hostPort", "spec.template.driver.version"];
    await space.reaches(GpuPolicyAdapter, "vgpu", { state: "ignored", unsupported });
    expect((await space.get(ClusterPolicy, "vgpu"))!.spec).toMatchObject({
      driver: {
        image: own.images.driver,
        imagePullSecrets: ["reg"],
        licensingConfig: { configMapName: "licensing-config", nlsEnabled: true },
      },
      dcgm: { hostPort: 5555, image: "nvcr.io/nvidia/cloud-native/dcgm:2.2.3-ubuntu20.04" },
    });
  });

  test("it takes over when the first goes, with its variables in a Secret", async () => {
    await replace("gpu", "vgpu");
    const { env, mounts } = containerOf(await daemonSet(DRIVER));
    const { name, key } = env.HTTPS_PROXY.secretKeyRef;
    expect((await space.secret(name))[key]).toBe("http://me:hush-proxy@proxy.example");
    expect(mounts["/drivers/ClientConfigToken/client_configuration_token.tok"].configMap.name).toBe("licensing-config");
    await poll(async () =>
      (await space.list(DaemonSet)).map(({ metadata }) => metadata.ownerReferences![0]!.name),
    ).toEqual(Array(8).fill("vgpu"));
  });

  test("a hand-written policy is followed as it changes, and what it cannot have is reported", async () => {
    const own = { spec: { driver: { version: "470.57.02" }, mig: { strategy: "single" } } };
    const [{ spec }] = hasSamples ? await sample("gpu-operator/v1_clusterpolicy.yaml") : [own];
    await space.create(ClusterPolicy, "written", { spec });
    await space.reaches(ClusterPolicy, "written", { state: "ignored" });
    await replace("vgpu", "written");
    expect(containerOf(await daemonSet(DRIVER)).image).toBe("nvcr.io/nvidia/driver:470.57.02-ubuntu20.04");
    expect(containerOf(await daemonSet(PLUGIN)).env).toMatchObject({
      MIG_STRATEGY: "single",
      NVIDIA_MIG_MONITOR_DEVICES: "all",
    });
    const configs = parse((await space.until(ConfigMap, "default-mig-parted-config")).data!["config.yaml"]!)[
      "mig-configs"
    ];
    expect(Object.keys(configs)).toHaveLength(17);
    expect(configs["all-balanced"].map((entry: any) => entry["mig-devices"])).toContainEqual({
      "1g.6gb": 2,
      "2g.12gb": 1,
    });

    const devicePlugin = {
      env: [
        { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
        { name: "TOKEN", value: "hush-token" },
      ],
      securityContext: { runAsUser: 7 },
    };
    const change = {
      driver: { enabled: false },
      psp: { enabled: true },
      operator: { initContainer: { version: "12", imagePullPolicy: "Always" } },
      validator: { cuda: { image: "cuda" } },
      devicePlugin,
    };
    await space.patch(ClusterPolicy, "written", { spec: change });
    await space.reaches(ClusterPolicy, "written", {
      unsupported: [
        "spec.operator.initContainer",
        "spec.operator.initContainer.imagePullPolicy",
        "spec.psp.enabled",
        "spec.validator.cuda.image",
      ],
    });
    await space.gone(DaemonSet, DRIVER);
    await space.gone(ClusterRoleBinding, "nvidia-driver");
    expect(containerOf(await daemonSet(PLUGIN))).toMatchObject({
      env: { NVIDIA_DRIVER_ROOT: "/", NODE: { fieldRef: {} } },
      securityContext: { privileged: true, runAsUser: 7 },
    });
  });

  test("CRI-O is recognised, and a node that does not name its system is reported", async () => {
    await space.patch(Node, "n1", { status: { nodeInfo: { containerRuntimeVersion: "cri-o://1.25.0" } } });
    await poll(async () => containerOf(await daemonSet(TOOLKIT)).env.RUNTIME).toBe("crio");
    const labels = { "feature.node.kubernetes.io/kernel-version.full": null, "nvidia.com/gpu.product": "A100-SXM4" };
    await space.patch(Node, "n1", { metadata: { labels } });
    await poll(gpuLabels).toMatchObject({ "nvidia.com/gpu.deploy.mig-manager": "true" });
    await space.patch(ClusterPolicy, "written", { spec: { driver: { enabled: true } } });
    await space.reaches(ClusterPolicy, "written", { message: expect.stringContaining("Node n1 needs the labels") });
  });

  test("a node that loses its GPU loses the labels, and the DaemonSets go", async () => {
    const labels = { "feature.node.kubernetes.io/pci-10de.present": null, "nvidia.com/gpu.product": null };
    await space.patch(Node, "n1", { metadata: { labels } });
    await poll(gpuLabels).toEqual({ "nvidia.com/gpu.present": "false" });
    await space.reaches(ClusterPolicy, "written", { state: "ready" });
    await poll(() => space.names(DaemonSet)).toEqual([]);
  });

  test("a malformed template is reported without its values", async () => {
    await space.create(GpuPolicyAdapter, "wrong", { spec: { template: { driver: { env: { TOKEN: "hush-map" } } } } });
    await space.reaches(GpuPolicyAdapter, "wrong", { state: "notReady", message: expect.stringContaining("env") });
  });
}
