import { podSpec, type Container } from "watchbill";
import { expect, test } from "vitest";
import { policyFor } from "../adapted-policy.ts";
import type { PolicySpec } from "../kinds.ts";
import { fillFrom } from "../template.ts";
import type { Component, Stack } from "./component.ts";
import { dcgmExporter } from "./components.ts";
import { podFor } from "./daemon-set.ts";
import { driver, toolkit } from "./node-setup.ts";
import { validator } from "./validation.ts";

const adapted = (template: PolicySpec, provider = "none") => fillFrom(policyFor({ template }, provider), template).spec;
const valueOf = ({ env }: Container, name: string) => env?.find((variable) => variable.name === name)?.value;

function podOf(component: Component, spec: PolicySpec) {
  const stack: Stack = {
    spec,
    survey: { actingPolicy: "gpu", hasFeatureLabels: true, runtime: "containerd", gpuNode: "n1", system: "rhel9" },
    namespace: "gpus",
    runtimeClass: spec.operator?.runtimeClass ?? "nvidia",
    driverRoot: "/run/nvidia/driver",
  };
  const pod = podSpec(podFor(stack, component).pod);
  return { ...pod, main: pod.containers[0]! };
}

test("a custom list of metrics wins over the usual one, but not over a path of the user's", () => {
  const [name, config] = ["DCGM_EXPORTER_COLLECTORS", { name: "mine" }];
  const collectors = (spec: PolicySpec) => valueOf(podOf(dcgmExporter, spec).main, name);
  expect(collectors(adapted({}))).toBe("/etc/dcgm-exporter/dcp-metrics-included.csv");
  expect(collectors(adapted({ dcgmExporter: { config } }))).toBe("/etc/dcgm-exporter/dcgm-metrics.csv");
  expect(collectors({ dcgmExporter: { config, env: [{ name, value: "/own.csv" }] } })).toBe("/own.csv");
});

test("the toolkit sets up the runtime class that a template names", () => {
  const { main } = podOf(toolkit, adapted({ operator: { runtimeClass: "gpu" } }));
  expect(valueOf(main, "CONTAINERD_RUNTIME_CLASS")).toBe("gpu");
});

test("RKE2 has its own config, and its socket where k3s has it", () => {
  const paths = podOf(toolkit, adapted({}, "rke2")).volumes?.map(({ hostPath }) => hostPath?.path);
  expect(paths).toEqual(expect.arrayContaining(["/var/lib/rancher/rke2/agent/etc/containerd", "/run/k3s/containerd"]));
});

test("a driver's digest gets no suffix, and its topology is mounted", () => {
  expect(podOf(driver, {}).main.image).toBe("nvcr.io/nvidia/driver:470.57.02-rhel9");
  const { main, volumes } = podOf(driver, { driver: { version: "sha256:ab", virtualTopology: { config: "shape" } } });
  expect(main.image).toBe("nvcr.io/nvidia/driver@sha256:ab");
  expect(main.volumeMounts?.at(-1)).toMatchObject({ mountPath: "/etc/nvidia/nvidia-topologyd.conf" });
  expect(volumes?.at(-1)).toMatchObject({ configMap: { name: "shape" } });
});

test("the validator's security context and resources reach its checks", () => {
  const resources = { limits: { cpu: "1" } };
  const check = { resources, securityContext: { seLinuxOptions: { level: "s0" } } };
  expect(podOf(validator, adapted({ validator: { resources } })).initContainers).toMatchObject(Array(4).fill(check));
});

test("a variable comes after those that it refers to, whichever is overridden", () => {
  const ENGINE = "DCGM_REMOTE_HOSTENGINE_INFO";
  const order = (...env: { name: string; value: string }[]) =>
    podOf(dcgmExporter, { dcgmExporter: { env } })
      .main.env?.map(({ name }) => name)
      .filter((name) => !name.startsWith("DCGM_EXPORTER"));
  expect(order({ name: "HOST", value: "a" }, { name: ENGINE, value: "$(HOST):1" })).toEqual([
    "NODE_IP",
    "HOST",
    ENGINE,
  ]);
  expect(order({ name: "NODE_IP", value: "192.0.2.1" })).toEqual(["NODE_IP", ENGINE]);
});
