import { NODE_CPUS, TENANT_CPUS, TENANTS } from "../project/terms.ts";
import { groupBy, overlaps, type ApiObject, type History, type Violation } from "./history.ts";

export const isUnfinished = (job: ApiObject) => !job.status?.completionTime;
const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
const cpusOf = (quantity: string) => (quantity.endsWith("m") ? parseInt(quantity) / 1000 : Number(quantity));

/** Of all Jobs as they stood at one moment. */
export function overAdmission(jobs: ApiObject[]): Violation[] {
  const running = jobs.filter(isUnfinished);
  const cpus = sum(
    running.map(({ spec }) => spec.parallelism * cpusOf(spec.template.spec.containers[0].resources.requests.cpu)),
  );
  if (cpus <= NODE_CPUS) return [];
  const names = running.map(({ metadata }) => metadata.name).join(", ");
  return [{ rule: "capacity", what: `Jobs ${names} ask for ${cpus} CPUs, and there are ${NODE_CPUS}` }];
}

/** The CPUs that each of a tenant's namespaces may use. A quota that names none allows any number. */
export function sharesOf(tenant: string, quotas: ApiObject[]) {
  const own = quotas.filter(({ metadata }) => metadata.namespace.startsWith(tenant));
  const shares = own.map(({ metadata, spec }) => ({
    in: metadata.namespace,
    cpus: cpusOf(spec.hard?.cpu ?? "Infinity"),
  }));
  return { shares, cpus: sum(shares.map(({ cpus }) => cpus)) };
}

/** Of all ResourceQuotas as they stood at one moment. */
export function overBudget(quotas: ApiObject[]): Violation[] {
  return TENANTS.flatMap((tenant): Violation | [] => {
    const { shares, cpus } = sharesOf(tenant, quotas);
    if (cpus <= TENANT_CPUS) return [];
    return { rule: "budget", what: `${tenant} has ${cpus} CPUs of ${TENANT_CPUS}`, evidence: shares };
  });
}

/** No name of a Job is used twice, so only a restore of etcd can call for a second create. */
export function startedTwice(history: History): Violation[] {
  const creates = history.requests.filter(({ resource, code }) => resource === "jobs" && code === 201);
  return groupBy(creates, ({ name }) => name!).flatMap((own): Violation | [] => {
    const isRepeated = own
      .slice(1)
      .some(({ answered }, at) => !overlaps(history, ["restore"], own[at]!.answered, answered));
    return isRepeated ? { rule: "once", what: `the Job ${own[0]!.name} was started twice`, evidence: own } : [];
  });
}

/** G5. A Job has the name of its wrapper, and a namespace that of its SubNamespace and a suffix. */
export function wrongDeletions({ requests, condemned }: History): Violation[] {
  return requests
    .filter(({ by, verb, code }) => by && verb === "delete" && code < 300)
    .filter(({ resource, name }) => ["jobs", "namespaces"].includes(resource) && !condemned.has(name!.split("-")[0]!))
    .map((request) => ({
      rule: "G5",
      what: `${request.resource}/${request.name} was deleted, although its owner exists`,
      evidence: [request],
    }));
}
