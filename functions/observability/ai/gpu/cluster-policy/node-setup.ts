import { posix } from "node:path";
import { envVars, TerminalError, type Mount } from "watchbill";
import { configFile, hostPath } from "../../../mounts.ts";
import { ENV, IMAGES } from "../defaults.ts";
import { FEATURE } from "../node-labels.ts";
import { referenceOf, type Component, type Stack } from "./component.ts";
import { check, NODE_NAME, runDirectory } from "./validation.ts";

const RUNTIME_FILES = {
  containerd: { CONFIG: "/etc/containerd/config.toml", SOCKET: "/run/containerd/containerd.sock" },
  docker: { CONFIG: "/etc/docker/daemon.json", SOCKET: "/var/run/docker.sock" },
};

export const driver: Component = {
  name: "driver",
  daemonSet: "nvidia-driver-daemonset",
  preparesNode: true,
  containers(stack) {
    const { driver: block } = stack.spec;
    const manager = {
      name: "k8s-driver-manager",
      image: referenceOf(block?.manager, IMAGES.driverManager),
      block: block?.manager,
      command: ["driver-manager"],
      args: ["uninstall_driver"],
      env: envVars({ NODE_NAME, NVIDIA_VISIBLE_DEVICES: "void", ...ENV.driverManager }),
      mounts: [runDirectory("Bidirectional")],
    };
    const mounts = [
      runDirectory("Bidirectional"),
      ...["/run/nvidia-topologyd", "/var/log", "/dev/log", "/run/mellanox/drivers"].map((path) => hostPath(path)),
      hostPath("/etc/os-release", { mountPath: "/host-etc/os-release", readOnly: true }),
      ...vgpuFiles(stack),
    ];
    const image = driverImage(stack);
    const main = { name: "nvidia-driver-ctr", image, block, command: ["nvidia-driver"], args: ["init"], mounts };
    return { init: [manager], main };
  },
};

function driverImage({ spec, survey }: Stack): string {
  const reference = referenceOf(spec.driver, IMAGES.driver);
  if (reference.includes("@sha256:")) return reference;
  if (survey.system) return `${reference}-${survey.system}`;
  const labels = `${FEATURE}system-os_release.ID, .VERSION_ID and kernel-version.full`;
  throw new TerminalError(`to choose the driver, Node ${survey.gpuNode} needs the labels ${labels}`);
}

function vgpuFiles({ spec }: Stack): Mount[] {
  const { configMapName: licence, nlsEnabled } = spec.driver?.licensingConfig ?? {};
  const topology = spec.driver?.virtualTopology?.config;
  const token = "client_configuration_token.tok";
  return [
    licence && configFile("licensing-config", licence, "gridd.conf", "/drivers"),
    licence && nlsEnabled && configFile("licensing-config", licence, token, "/drivers/ClientConfigToken"),
    topology && configFile("topology-config", topology, "nvidia-topologyd.conf", "/etc/nvidia"),
  ].filter((mount) => typeof mount === "object");
}

export const toolkit: Component = {
  name: "container-toolkit",
  daemonSet: "nvidia-container-toolkit-daemonset",
  preparesNode: true,
  containers(stack) {
    const { spec, survey, driverRoot, runtimeClass } = stack;
    const runtime = runtimeAccess(stack);
    const main = {
      name: "nvidia-container-toolkit-ctr",
      image: referenceOf(spec.toolkit, IMAGES.toolkit),
      block: spec.toolkit,
      args: ["/usr/local/nvidia"],
      env: envVars({
        RUNTIME: survey.runtime,
        NVIDIA_DRIVER_ROOT: driverRoot,
        CONTAINERD_RUNTIME_CLASS: survey.runtime === "containerd" ? runtimeClass : undefined,
        RUNTIME_ARGS: runtime.args,
      }),
      mounts: [
        hostPath("/usr/local/nvidia"),
        runDirectory("Bidirectional"),
        hostPath("/run/containers/oci/hooks.d", { mountPath: "/usr/share/containers/oci/hooks.d" }),
        ...runtime.mounts,
      ],
    };
    return { init: [check(stack, "driver")], main };
  },
};

/** Directories, since a restart of the runtime replaces its socket. CRI-O needs only the hooks. */
function runtimeAccess({ spec, survey: { runtime } }: Stack): { args?: string; mounts: Mount[] } {
  if (runtime === "crio") return { mounts: [] };
  const locate = (file: "CONFIG" | "SOCKET", name: string): { inside: string; mount: Mount } => {
    const variable = spec.toolkit?.env?.findLast((entry) => entry.name === `${runtime.toUpperCase()}_${file}`);
    if (variable?.valueFrom) throw new TerminalError(`${variable.name} decides what is mounted, so it needs a value`);
    const { dir, base } = posix.parse(variable?.value || RUNTIME_FILES[runtime][file]);
    return { inside: `/runtime/${name}/${base}`, mount: hostPath(dir, { name, mountPath: `/runtime/${name}/` }) };
  };
  const [config, socket] = [locate("CONFIG", "config-dir"), locate("SOCKET", "sock-dir")];
  return { args: `--socket ${socket.inside} --config ${config.inside}`, mounts: [config.mount, socket.mount] };
}
