import { sweeper } from "../manifests/jobs.ts";
import { owned, ROLE_LABEL, SERVICE_LABEL } from "../manifests/objects.ts";
import type { ServiceRecord } from "../manifests/records.ts";
import type { ServiceRole } from "../provision/sweep.ts";
import type { Cluster } from "./cluster.ts";
import { gone, podsGone, ready, waitFor } from "./readiness.ts";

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
