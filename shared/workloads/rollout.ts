import { isApiError } from "../errors.ts";
import type { ApplyOptions, Context, Desired } from "../functions/context.ts";
import type { StatefulSet } from "../kinds/built-in.ts";
import type { Kind, ObjectOf } from "../kinds/kind.ts";
import { keyOf, type KubeObject } from "../kinds/object.ts";
import { WaitingError } from "../operators/report.ts";

const IMMUTABLE =
  /field is immutable( when `immutable` is set)?$|updates to statefulset spec for fields other than|may not change once set$/;
/** The API server puts several causes in brackets. */
const SEVERAL_CAUSES = /is invalid: \[/;

/**
 * `ctx.apply`, but if an immutable field is all that stands in the way, the object is deleted and made again. A
 * StatefulSet's claims stay; one whose claims would go with it is never deleted.
 */
export async function applyOrRecreate<T extends KubeObject>(
  ctx: Context,
  kind: Kind<T>,
  desired: NoInfer<Desired<T>>,
  options?: ApplyOptions,
): Promise<T> {
  try {
    return await ctx.apply(kind, desired, options);
  } catch (error) {
    if (!isApiError(error, 422) || !IMMUTABLE.test(error.message) || SEVERAL_CAUSES.test(error.message)) throw error;
    const current = await ctx.get(kind, keyOf(desired));
    const { spec } = (current ?? {}) as ObjectOf<typeof StatefulSet>;
    if (spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete") throw error;
    if (current && !(await ctx.delete(kind, current))) {
      throw new WaitingError(`waiting for the old ${kind.kind} ${desired.metadata.name} to go`);
    }
    return ctx.apply(kind, desired, options);
  }
}

/** What a workload's rollout still lacks, or undefined once all its pods are ready and of the latest template. */
export function awaitedRollout(workload: KubeObject & { spec?: object; status?: object }): string | undefined {
  const status = (workload.status ?? {}) as Record<string, number | undefined>;
  const [wanted = 0, ready = 0, updated = 0] =
    workload.kind === "DaemonSet"
      ? [status.desiredNumberScheduled, status.numberReady, status.updatedNumberScheduled]
      : [(workload.spec as { replicas?: number }).replicas ?? 1, status.readyReplicas, status.updatedReplicas];
  const name = `${workload.kind} ${workload.metadata.name}`;
  if (ready < wanted) return `${name} has ${ready} of ${wanted} pods ready`;
  if (updated < wanted) return `${name} has ${updated} of ${wanted} pods updated`;
  // An old pod that is still there counts as ready, and would hide a new one that never becomes so.
  const old = (status.replicas ?? 0) - updated;
  if (workload.kind === "Deployment" && old > 0) return `${name} has ${old} old pods left`;
  if (status.numberUnavailable) return `${name} has ${status.numberUnavailable} pods unavailable`;
  const isObserved = (status.observedGeneration ?? 0) >= (workload.metadata.generation ?? 0);
  return isObserved ? undefined : `${name} has changed, and its rollout has not begun`;
}
