import type { PodSpec } from "../../../shared/index.ts";

interface Workload {
  spec?: { template: { spec?: PodSpec } };
}

export const podOf = (workload: Workload) => workload.spec!.template.spec!;

/** A container, by default the main one, with its variables by name and its volumes by where they are mounted. */
export function containerOf(workload: Workload, name?: string) {
  const { containers, initContainers = [], volumes = [] } = podOf(workload);
  const container = [...containers, ...initContainers].find((one) => !name || one.name === name)!;
  const env = (container.env ?? []).map(({ name, value = "", valueFrom }) => [name, valueFrom ?? value]);
  const mounts = (container.volumeMounts ?? []).map((mount) => [
    mount.mountPath,
    { ...mount, ...volumes.find((volume) => volume.name === mount.name) },
  ]);
  return { ...container, env: Object.fromEntries(env), mounts: Object.fromEntries(mounts) };
}

export const annotationsOf = (workload: { spec?: { template: { metadata?: { annotations?: object } } } }) =>
  workload.spec!.template.metadata!.annotations;

export const secretKey = (name: string, key: string) => ({ secretKeyRef: { name, key } });
