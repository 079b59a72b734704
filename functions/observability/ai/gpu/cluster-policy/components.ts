import { containerPorts, envVars, fromField } from "watchbill";
import { configFile, hostPath } from "../../../mounts.ts";
import { DCGM_PORT, ENV, IMAGES } from "../defaults.ts";
import type { Block, PolicySpec } from "../kinds.ts";
import { referenceOf, type Component, type Part, type Stack } from "./component.ts";
import { DEFAULT_MIG_CONFIG } from "./mig-config.ts";
import { driver, toolkit } from "./node-setup.ts";
import { gate, migStrategy, NODE_NAME, runDirectory, validator } from "./validation.ts";

type Gated = "devicePlugin" | "dcgm" | "dcgmExporter" | "gfd" | "migManager";

function gated(key: Gated, main: (stack: Stack) => Omit<Part, "image">): Component["containers"] {
  return (stack) => {
    const block = stack.spec[key];
    return { init: [gate(stack)], main: { block, ...main(stack), image: referenceOf(block, IMAGES[key]) } };
  };
}

function migMonitoring(spec: PolicySpec): Record<string, string> {
  return migStrategy(spec) === "none" ? {} : { NVIDIA_MIG_MONITOR_DEVICES: "all" };
}

const devicePlugin: Component = {
  name: "device-plugin",
  daemonSet: "nvidia-device-plugin-daemonset",
  containers: gated("devicePlugin", ({ spec, driverRoot }) => ({
    name: "nvidia-device-plugin-ctr",
    env: envVars({
      ...ENV.devicePlugin,
      NVIDIA_DRIVER_ROOT: driverRoot,
      MIG_STRATEGY: migStrategy(spec),
      ...migMonitoring(spec),
    }),
    mounts: [hostPath("/var/lib/kubelet/device-plugins")],
  })),
};

const dcgm: Component = {
  name: "dcgm",
  daemonSet: "nvidia-dcgm",
  containers: gated("dcgm", ({ spec }) => ({
    name: "nvidia-dcgm-ctr",
    ports: [{ name: "dcgm", containerPort: DCGM_PORT, hostPort: spec.dcgm?.hostPort || DCGM_PORT }],
  })),
};

export const dcgmExporter: Component = {
  name: "dcgm-exporter",
  daemonSet: "nvidia-dcgm-exporter",
  ports: { "gpu-metrics": 9400 },
  containers: gated("dcgmExporter", ({ spec }) => {
    const custom = spec.dcgmExporter?.config?.name;
    const engine = spec.dcgm?.enabled === false ? undefined : `$(NODE_IP):${spec.dcgm?.hostPort || DCGM_PORT}`;
    const file = custom ? configFile("metrics-config", custom, "dcgm-metrics.csv", "/etc/dcgm-exporter") : undefined;
    return {
      name: "nvidia-dcgm-exporter",
      block: file ? withoutUsualCollectors(spec.dcgmExporter) : spec.dcgmExporter,
      ports: containerPorts({ metrics: 9400 }),
      env: envVars({
        NODE_IP: fromField("status.hostIP"),
        ...ENV.dcgmExporter,
        ...(file && { DCGM_EXPORTER_COLLECTORS: file.mountPath }),
        DCGM_REMOTE_HOSTENGINE_INFO: engine,
      }),
      mounts: [hostPath("/var/lib/kubelet/pod-resources", { readOnly: true }), ...(file ? [file] : [])],
    };
  }),
};

/** The adapter and NVIDIA's sample both spell out the usual list of metrics, which would win over a custom one. */
function withoutUsualCollectors(block: Block = {}): Block {
  const usual = ENV.dcgmExporter.DCGM_EXPORTER_COLLECTORS;
  return {
    ...block,
    env: block.env?.filter(({ name, value }) => name !== "DCGM_EXPORTER_COLLECTORS" || value !== usual),
  };
}

const featureDiscovery: Component = {
  name: "gpu-feature-discovery",
  daemonSet: "gpu-feature-discovery",
  containers: gated("gfd", ({ spec }) => ({
    name: "gpu-feature-discovery",
    env: envVars({ ...ENV.gfd, GFD_MIG_STRATEGY: migStrategy(spec), ...migMonitoring(spec) }),
    mounts: [
      hostPath("/etc/kubernetes/node-feature-discovery/features.d"),
      hostPath("/sys/class/dmi/id/product_name", { readOnly: true }),
    ],
  })),
};

export const migManager: Component = {
  name: "mig-manager",
  daemonSet: "nvidia-mig-manager",
  containers: gated("migManager", ({ spec }) => {
    const configMap = { name: spec.migManager?.config?.name || DEFAULT_MIG_CONFIG };
    return {
      name: "nvidia-mig-manager",
      env: envVars({
        NODE_NAME,
        CONFIG_FILE: "/mig-parted-config/config.yaml",
        ...ENV.migManager,
        HOST_ROOT_MOUNT: "/host",
      }),
      mounts: [
        hostPath("/sys"),
        hostPath("/", { mountPath: "/host" }),
        { name: "mig-parted-config", mountPath: "/mig-parted-config", configMap },
      ],
    };
  }),
};

const nodeStatusExporter: Component = {
  name: "node-status-exporter",
  daemonSet: "nvidia-node-status-exporter",
  ports: { "node-status": 8000 },
  containers: ({ spec }) => ({
    init: [],
    main: {
      name: "nvidia-node-status-exporter",
      image: referenceOf(spec.nodeStatusExporter, IMAGES.validator),
      block: spec.nodeStatusExporter,
      command: ["nvidia-validator"],
      ports: containerPorts({ "node-status": 8000 }),
      env: envVars({ COMPONENT: "metrics", METRICS_PORT: 8000, NODE_NAME }),
      mounts: [runDirectory("HostToContainer")],
    },
  }),
};

export function componentsOf(spec: PolicySpec): Component[] {
  return [
    spec.driver?.enabled !== false && driver,
    spec.toolkit?.enabled !== false && toolkit,
    validator,
    devicePlugin,
    spec.dcgm?.enabled !== false && dcgm,
    dcgmExporter,
    featureDiscovery,
    spec.migManager?.enabled !== false && migManager,
    spec.nodeStatusExporter?.enabled === true && nodeStatusExporter,
  ].filter((component) => component !== false);
}
