import { sweeper } from "../manifests/jobs.ts";
import { owned, ROLE_LABEL, SERVICE_LABEL } from "../manifests/objects.ts";
import type { ServiceRecord } from "../manifests/records.ts";
import { SERVICE_ROLES, type ServiceRole } from "../provision/sweep.ts";
import type { Cluster, Named } from "./cluster.ts";
import { gone, podsGone, ready, waitFor } from "./readiness.ts";

/** A role's ServiceAccount goes after its sweep, so a command that is cut short finds it again. */
export function rolesAmong(objects: Named[]): ServiceRole[] {
  return SERVICE_ROLES.filter((role) =>
    objects.some(({ kind, metadata }) => kind === "ServiceAccount" && metadata.name === role),
  );
}

/** Has a Job clear what these roles kept in NATS, once their last pods, which would put it back, have gone. */
export async function sweepAfter(
  cluster: Cluster,
  record: ServiceRecord,
  roles: readonly ServiceRole[],
  deadline: number,
): Promise<void> {
  if (roles.length === 0) return;
  const { service } = record;
  for (const job of owned(service, [sweeper(service, roles, record)])) {
    await cluster.delete(job);
    const pods = `${SERVICE_LABEL}=${service},${ROLE_LABEL} in (${roles.join()})`;
    await waitFor([podsGone(cluster, pods), gone(cluster, job)], deadline);
    await cluster.apply(job);
    await waitFor(ready(cluster, job), deadline);
    await cluster.delete(job);
  }
}
