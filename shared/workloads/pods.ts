import type { Container, EnvVar, PodSpec, Volume, VolumeMount } from "./kinds.ts";

/** A volume and where a container sees it. One with no source names a StatefulSet's claim template. */
export type Mount = Volume & VolumeMount;

export type ContainerPlan = Container & { mounts?: readonly Mount[] };

/** A pod whose containers may state each volume where they mount it. */
export type PodPlan = Omit<PodSpec, "containers" | "initContainers"> & {
  containers: readonly ContainerPlan[];
  initContainers?: readonly ContainerPlan[];
};

/** Sorts the containers' `mounts` into volumes and volume mounts. Of volumes or variables of one name, the last wins. */
export function podSpec(plan: PodPlan): PodSpec {
  const volumes: Volume[] = [];
  const build = ({ mounts = [], ...container }: ContainerPlan): Container => {
    const volumeMounts = mounts.map((mount): VolumeMount => {
      const { name, mountPath, readOnly, recursiveReadOnly, subPath, subPathExpr, mountPropagation, ...source } = mount;
      if (Object.values(source).some(Boolean)) volumes.push({ name, ...source });
      return { name, mountPath, readOnly, recursiveReadOnly, subPath, subPathExpr, mountPropagation };
    });
    return {
      ...container,
      env: unlessEmpty(lastOfEachVariable(container.env ?? [])),
      volumeMounts: unlessEmpty([...volumeMounts, ...(container.volumeMounts ?? [])]),
    };
  };
  return {
    ...plan,
    containers: plan.containers.map(build),
    initContainers: unlessEmpty((plan.initContainers ?? []).map(build)),
    volumes: unlessEmpty(lastOfEachName([...volumes, ...(plan.volumes ?? [])])),
  };
}

/** Variables in the order given, without those that are undefined. A value is text, or a `valueFrom`. */
export function envVars(values: Record<string, string | number | boolean | EnvVar["valueFrom"]>): EnvVar[] {
  return Object.entries(values).flatMap(([name, value]): EnvVar[] => {
    if (value === undefined) return [];
    return [typeof value === "object" ? { name, valueFrom: value } : { name, value: String(value) }];
  });
}

export function fromField(fieldPath: string): EnvVar["valueFrom"] {
  return { fieldRef: { apiVersion: "v1", fieldPath } };
}

export function fromSecret(name: string, key: string): EnvVar["valueFrom"] {
  return { secretKeyRef: { name, key } };
}

/** Keeps Kubernetes from expanding `$(NAME)` in a user's text that becomes an argument or a variable's value. */
export function unexpanded(text: string): string {
  return text.replaceAll("$", () => "$$");
}

export function containerPorts(ports: Record<string, number | undefined>): Container["ports"] {
  return Object.entries(ports).flatMap(([name, containerPort]) => (containerPort ? [{ name, containerPort }] : []));
}

/** Prefers nodes that run no pod with these labels. */
export function spreadOverNodes(matchLabels: Record<string, string>): PodSpec["affinity"] {
  const podAffinityTerm = { labelSelector: { matchLabels }, topologyKey: "kubernetes.io/hostname" };
  return { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] } };
}

/** `$(NAME)` sees only earlier variables. So an override takes the first's place, unless it has references of its own. */
function lastOfEachVariable(env: readonly EnvVar[]): EnvVar[] {
  const byName = new Map<string, EnvVar>();
  for (const variable of env) {
    if (variable.value?.replaceAll("$$", "").includes("$(")) byName.delete(variable.name);
    byName.set(variable.name, variable);
  }
  return [...byName.values()];
}

function lastOfEachName<Item extends { name: string }>(items: readonly Item[]): Item[] {
  return [...new Map(items.map((item) => [item.name, item])).values()];
}

function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
