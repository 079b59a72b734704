import { JOB_CPUS, NAMESPACE, NODE_CPUS, SECRET, TENANT_CPUS, TENANTS } from "../project/terms.ts";
import type { ApiObject } from "./history.ts";
import { isUnfinished, sharesOf } from "./packs.ts";

export const PATHS = {
  widgets: `/apis/faults.example.com/v1/namespaces/${NAMESPACE}/widgets`,
  configMaps: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
  secrets: `/api/v1/namespaces/${NAMESPACE}/secrets`,
  wrappers: "/apis/workload.codeflare.dev/v1beta1/appwrappers",
  jobs: "/apis/batch/v1/jobs",
  subNamespaces: "/apis/core.edgenet.io/v1alpha1/subnamespaces",
  quotas: "/api/v1/resourcequotas",
};

export type Objects = Record<keyof typeof PATHS, ApiObject[]>;

/** Something that a function has yet to do, and the object that shows it. */
export interface Undone {
  what: string;
  object?: ApiObject;
}

const named = (objects: ApiObject[], name: string) => objects.find(({ metadata }) => metadata.name === name);

/** G1, and G5 after a loss of data: once the load has stopped, this must become empty. */
export function undone(objects: Objects, release: number): Undone[] {
  const { widgets, configMaps, secrets, wrappers, jobs, subNamespaces, quotas } = objects;

  function ofWidget({ metadata, spec, status }: ApiObject) {
    if (spec.fails) return;
    if (status?.done?.generation !== metadata.generation) return "has not been run on its last edit";
    if (status.done.release !== release) return `has not been run by release ${release}`;
    if (named(configMaps, metadata.name)?.data.message !== spec.message) return "lacks its ConfigMap's message";
    const round = spec.usesSecret ? named(secrets, SECRET)?.metadata.labels.round : "";
    if (status.done.secretRound !== round) return "has not been run on the last Secret";
  }
  function ofWrapper({ metadata, status }: ApiObject) {
    const job = named(jobs, metadata.name);
    if (job) return status?.state === (isUnfinished(job) ? "Running" : "Completed") ? undefined : "is behind its Job";
    if (status?.state !== "Pending") return "has no Job, and is not pending";
    if ((jobs.filter(isUnfinished).length + 1) * JOB_CPUS <= NODE_CPUS) return "waits although there is room";
  }
  function ofSubNamespace({ metadata, status }: ApiObject) {
    const isJudged = ["Established", "Failure"].includes(status?.state);
    if (!isJudged || status.observedGeneration !== metadata.generation) return "has not been run on its last edit";
  }
  const among = (all: ApiObject[], lack: (object: ApiObject) => string | undefined) =>
    all.flatMap((object) => {
      const problem = object.metadata.deletionTimestamp ? "has not been finalized" : lack(object);
      return problem ? { what: `${object.kind} ${object.metadata.name} ${problem}`, object } : [];
    });

  return [
    ...among(widgets, ofWidget),
    ...among(wrappers, ofWrapper),
    ...among(subNamespaces, ofSubNamespace),
    ...TENANTS.flatMap((tenant) => {
      const { cpus, shares } = sharesOf(tenant, quotas);
      return cpus === TENANT_CPUS
        ? []
        : { what: `${tenant} has ${cpus} of its ${TENANT_CPUS} CPUs`, object: { shares } };
    }),
  ];
}
