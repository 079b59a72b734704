import {
  applyOrRecreate,
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  DaemonSet,
  Namespace,
  reconciler,
  Role,
  RoleBinding,
  RuntimeClass,
  Secret,
  Service,
  service,
  ServiceAccount,
  unredacted,
  WaitingError,
  watch,
  withReport,
  type Context,
  type Progress,
  type RunReport,
} from "watchbill";
import { pruned } from "../../../children.ts";
import { applyMonitor, ownedMonitors } from "../../../prometheus.ts";
import type { StateStatus } from "../../../status.ts";
import { gpuSettings } from "../../settings.ts";
import { runtimeClassOf } from "../defaults.ts";
import { ClusterPolicy } from "../kinds.ts";
import { FEATURE } from "../node-labels.ts";
import type { Component, Stack } from "./component.ts";
import { componentsOf, dcgmExporter, migManager } from "./components.ts";
import { applyDaemonSet } from "./daemon-set.ts";
import { DEFAULT_MIG_CONFIG, defaultMigConfig } from "./mig-config.ts";
import { applyRights, GRANTING } from "./rbac.ts";
import { unsupportedFields } from "./scope.ts";

/** Installs NVIDIA's driver, toolkit, device plugin and exporters on the nodes that `gpu-nodes` has labelled. */
export default reconciler({
  for: ClusterPolicy,
  settings: gpuSettings,
  owns: [
    ...pruned(DaemonSet, Service, ConfigMap, Secret, RuntimeClass),
    ...pruned(ServiceAccount, Role, RoleBinding, ClusterRole, ClusterRoleBinding),
    ownedMonitors,
  ],
  // A class that the distribution brought has no owner to wake.
  watches: [watch(RuntimeClass, { references: ({ spec }: ClusterPolicy) => [{ name: runtimeClassOf(spec) }] })],
  writes: [{ kind: Namespace, live: true }],
  permissions: GRANTING,

  reconcile: withReport(describe, async (redacted, ctx, report) => {
    const { metadata, spec = {}, status: { survey } = {} } = await unredacted(ctx, ClusterPolicy, redacted);
    report.unsupported(...unsupportedFields(spec));
    if (!survey) throw new WaitingError("waiting for the survey of the nodes");
    if (survey.actingPolicy !== metadata.name) {
      return report.set({ state: "ignored", message: `the older ClusterPolicy ${survey.actingPolicy} is in effect` });
    }
    if (!survey.hasFeatureLabels) report.waiting(`waiting for a node with ${FEATURE} labels`);
    if (survey.labellingError) report.failed(`a node could not be labelled: ${survey.labellingError}`);

    const stack = {
      spec,
      survey,
      namespace: ctx.settings.gpuNamespace,
      runtimeClass: runtimeClassOf(spec),
      driverRoot: spec.driver?.enabled === false ? "/" : "/run/nvidia/driver",
    };
    await ensureNamespace(ctx, stack.namespace);
    await report.attempt(() => applyRuntimeClass(ctx, stack));
    await Promise.all(componentsOf(spec).map((one) => report.attempt(() => applyComponent(ctx, stack, one, report))));
  }),
});

function describe({ state, message }: Progress): StateStatus {
  return { state: state === "Ready" ? "ready" : "notReady", message };
}

/** It has no owner and is never deleted, since users keep their licences and pull secrets there. */
async function ensureNamespace(ctx: Context, name: string): Promise<void> {
  if (await ctx.get(Namespace, name)) return;
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  await ctx.apply(Namespace, { metadata: { name, labels } }, { over: null });
}

async function applyRuntimeClass(ctx: Context, { spec, runtimeClass: name }: Stack): Promise<void> {
  const { runtimeHandler, defaultRuntime = "docker" } = spec.operator ?? {};
  const handler = runtimeHandler || (defaultRuntime === "docker" ? "docker" : name);
  // Some distributions bring this very class.
  const existing = await ctx.get(RuntimeClass, name);
  if (existing?.handler === handler && !existing.metadata.ownerReferences) return;
  await applyOrRecreate(ctx, RuntimeClass, { metadata: { name }, handler });
}

async function applyComponent(
  ctx: Context,
  stack: Stack,
  component: Component,
  report: RunReport<StateStatus>,
): Promise<void> {
  const { spec, survey, namespace } = stack;
  const { daemonSet: name, ports } = component;
  const selector = { app: name };
  await applyRights(ctx, namespace, component.name);
  if (ports) await ctx.apply(Service, service({ name, namespace, selector, ports }));
  if (component === dcgmExporter) {
    const scraping = { selector: { matchLabels: selector }, endpoints: [{ port: "gpu-metrics", path: "/metrics" }] };
    await applyMonitor(ctx, report, { metadata: { name, namespace, labels: selector }, spec: scraping });
  }
  if (component === migManager && !spec.migManager?.config?.name) {
    const data = { "config.yaml": defaultMigConfig() };
    await ctx.apply(ConfigMap, { metadata: { name: DEFAULT_MIG_CONFIG, namespace }, data });
  }
  const awaited = survey.gpuNode && (await applyDaemonSet(ctx, stack, component));
  if (awaited) report.waiting(awaited);
}
