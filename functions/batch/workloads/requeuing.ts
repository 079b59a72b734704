import type { AppWrapperStatus, Ending, PodCounts, Scheduling } from "../kinds.ts";

/** Far beyond any job, and still a date. */
const LONGEST_GRACE_SECONDS = 2 ** 31 - 1;

/** The seconds that an attempt gets to reach its minimum, after so many requeues. */
export function gracePeriod({ requeuing = {} }: Scheduling, requeues: number): number {
  const { initialTimeInSeconds, timeInSeconds = 300, growthType = "exponential", maxTimeInSeconds = 0 } = requeuing;
  const factor =
    growthType === "exponential" ? 2 ** Math.min(requeues, 31) : growthType === "linear" ? requeues + 1 : 1;
  const cap = maxTimeInSeconds > 0 ? maxTimeInSeconds : Infinity;
  return Math.min(Math.max(0, initialTimeInSeconds || timeInSeconds) * factor, cap, LONGEST_GRACE_SECONDS);
}

/** What is wrong with an attempt's pods, if anything. */
export function shortcomingOf(
  { minAvailable = 0 }: Scheduling,
  { running, Succeeded }: Required<PodCounts>,
  unschedulable: number,
): Omit<Ending, "outcome"> | undefined {
  const available = running + Succeeded;
  if (available < minAvailable) {
    return {
      reason: "MinPodsNotRunning",
      message: `${available} pods are running or have succeeded, and ${minAvailable} must`,
    };
  }
  if (available > 0 || unschedulable === 0) return undefined;
  return { reason: "PodsFailedScheduling", message: `${unschedulable} pods cannot be scheduled, and none runs` };
}

/** A requeue, unless they are used up. */
export function requeue(
  { requeuing }: Scheduling,
  { numberOfRequeueings = 0 }: AppWrapperStatus,
  why: Omit<Ending, "outcome">,
): Ending {
  const most = requeuing?.maxNumRequeuings ?? 0;
  return { ...why, outcome: most > 0 && numberOfRequeueings >= most ? "Deleted" : "Requeued" };
}
