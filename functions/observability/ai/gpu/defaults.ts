export const IMAGES = {
  driver: "nvcr.io/nvidia/driver:470.57.02",
  driverManager: "nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.1.0",
  toolkit: "joekralicky/container-toolkit:1.7.1-ubuntu20.04",
  devicePlugin: "nvcr.io/nvidia/k8s-device-plugin:v0.9.0-ubuntu20.04",
  dcgm: "nvcr.io/nvidia/cloud-native/dcgm:2.2.3-ubuntu20.04",
  dcgmExporter: "nvcr.io/nvidia/k8s/dcgm-exporter:2.2.9-2.4.0-ubuntu20.04",
  gfd: "nvcr.io/nvidia/gpu-feature-discovery:v0.4.1",
  migManager: "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.1.2-ubuntu20.04",
  validator: "joekralicky/gpu-operator-validator:v1.8.2-ubuntu20.04",
  initContainer: "nvcr.io/nvidia/cuda:11.2.1-base-ubuntu20.04",
};

export const ENV = {
  driverManager: {
    ENABLE_AUTO_DRAIN: true,
    DRAIN_USE_FORCE: false,
    DRAIN_POD_SELECTOR_LABEL: "",
    DRAIN_TIMEOUT_SECONDS: 0,
    DRAIN_DELETE_EMPTYDIR_DATA: true,
  },
  devicePlugin: {
    PASS_DEVICE_SPECS: true,
    FAIL_ON_INIT_ERROR: true,
    DEVICE_LIST_STRATEGY: "envvar",
    DEVICE_ID_STRATEGY: "uuid",
    NVIDIA_VISIBLE_DEVICES: "all",
    NVIDIA_DRIVER_CAPABILITIES: "all",
  },
  dcgmExporter: {
    DCGM_EXPORTER_LISTEN: ":9400",
    DCGM_EXPORTER_KUBERNETES: true,
    DCGM_EXPORTER_COLLECTORS: "/etc/dcgm-exporter/dcp-metrics-included.csv",
  },
  gfd: { GFD_SLEEP_INTERVAL: "60s", GFD_FAIL_ON_INIT_ERROR: true },
  migManager: { WITH_REBOOT: false },
  pluginCheck: { WITH_WORKLOAD: true },
};

export const SCHEDULING = {
  priorityClassName: "system-node-critical",
  tolerations: [{ key: "nvidia.com/gpu", operator: "Exists", effect: "NoSchedule" }],
};

export const DCGM_PORT = 5555;

export function runtimeClassOf(spec: { operator?: { runtimeClass?: string } } | undefined): string {
  return spec?.operator?.runtimeClass || "nvidia";
}
