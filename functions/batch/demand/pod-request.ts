import type { PodObject, PodSpec } from "../kinds.ts";
import { add, amountsOf, raise, requested, type Tally } from "./amounts.ts";

/** What the scheduler sets aside for a pod: its containers and sidecars, or the peak of its start, plus overhead. */
export function podRequest({ containers, initContainers, resources, overhead }: PodSpec): Tally {
  const steady: Tally = {};
  const peak: Tally = {};
  for (const container of initContainers ?? []) {
    const request = requested(container.resources);
    if (container.restartPolicy === "Always") add(steady, request);
    else raise(peak, add(request, steady));
  }
  for (const container of containers ?? []) add(steady, requested(container.resources));
  const ofContainers = raise(steady, peak);
  // What is set for the whole pod replaces the sum.
  return add(
    { ...amountsOf(resources?.limits), ...ofContainers, ...amountsOf(resources?.requests) },
    amountsOf(overhead),
  );
}

export function hasEnded({ status }: PodObject): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

/** For a pod that exists. The API server accepts quantities that are too large for us, and no node runs such a pod. */
export function requestOf(spec: PodSpec | undefined): Tally {
  try {
    return spec ? podRequest(spec) : {};
  } catch {
    return {};
  }
}
