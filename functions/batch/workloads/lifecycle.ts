import type { Result } from "watchbill";
import { BadWorkloadError } from "../items.ts";
import type { Ending } from "../kinds.ts";
import { DEFAULT_LEAF, labelIn } from "../labels.ts";
import { orderFor, type Order } from "../ledger/orders.ts";
import { deadlineOf, holdsGrant, isFinal, pauseOf } from "../sources.ts";
import { earliest, microTime } from "../time.ts";
import type { Changes, Docket, Step } from "./docket.ts";
import { failure, type Driver, type Progress, type Remains } from "./driver.ts";

/** Events tell when watched objects and pods have gone, so the longer wait is only a safety net. */
const LOOK_AGAIN_MS = { unwatched: 1000, watched: 30_000 };

type Judged = Extract<Order, { type: "grant" | "wait" }>;

/**
 * Moves one workload on. The status records a grant before anything is created, and records its release only when
 * nothing is left, each by a conditional write. A crash in between leaves a status from which the next run carries on.
 */
export async function advance(docket: Docket, driverFor: () => Driver): Promise<Result> {
  const order = await orderFor(docket.ctx, docket.object.metadata.uid);
  const justGranted = !holdsGrant(docket.status) && (await answer(docket, order));
  const deadline = (): number | undefined => deadlineOf(docket.status, docket.scheduling);
  const isOverdue = (): boolean => Date.now() >= (deadline() ?? Infinity);
  const driver = driverFor();

  if (!holdsGrant(docket.status)) {
    if (docket.status.state !== "Completed") await driver.tidy();
    if (isFinal(docket.status)) return;
    const { problem } = docket;
    const ending = problem ? failure(problem) : isOverdue() ? expiry(docket) : undefined;
    if (!ending) return until(deadline());
    await docket.save(...conclusion(docket, ending));
    return announce(docket, ending);
  }

  if (!docket.status.ending) {
    const isEvicted = order?.type === "evict" && order.attempt === docket.status.attempt;
    const imposed: Ending | undefined = isOverdue()
      ? expiry(docket)
      : isEvicted
        ? { outcome: "Preempted", reason: "PreemptionTriggered", message: order.message }
        : undefined;
    // We may be late, and work that has finished must be neither failed nor run again.
    const progress: Progress =
      imposed && !docket.status.dispatchedAt ? {} : await driver.run(justGranted).catch(asFailure);
    const { report, reviewAt } = progress;
    const ending = progress.ending?.outcome === "Completed" ? progress.ending : (imposed ?? progress.ending);
    if (!ending) return until(earliest(reviewAt, deadline()));
    if (ending.outcome === "Completed") return release(docket, ending, report);
    await beginEnding(docket, ending);
  }

  const { ending } = docket.status as { ending: Ending };
  const remains = await driver.stop();
  if (remains === "nothing")
    return release(docket, ending).then(() => until(isFinal(docket.status) ? undefined : deadline()));
  // The verdict need not wait for pods that are slow to stop. The charge does.
  if (remains === "pods" && !isRequeue(ending) && !isFinal(docket.status))
    await docket.save(...conclusion(docket, ending));
  return lookAgain(remains);
}

/** For a workload that is being deleted. Its charge lasts until it is gone. */
export async function dismantle(docket: Docket, driverFor: () => Driver): Promise<Result> {
  // With `--cascade=orphan`, what it made is to stay.
  const isOrphaning = docket.object.metadata.finalizers?.includes("orphan");
  const remains = docket.status.attempt && !isOrphaning ? await driverFor().stop() : "nothing";
  return remains === "nothing" ? undefined : lookAgain(remains);
}

/** Answers an order to a workload without a grant. True if it now has one. */
async function answer(docket: Docket, order: Order | undefined): Promise<boolean> {
  if (!order || order.attempt <= (docket.status.releasedAttempt ?? 0)) return false;
  const isStillTrue = ({ generation, leaves }: Judged): boolean => {
    const { metadata } = docket.object;
    const sameLeaves = Object.entries(leaves).every(
      ([tree, leaf]) => (labelIn(metadata.labels, tree) ?? DEFAULT_LEAF) === leaf,
    );
    return metadata.generation === generation && sameLeaves && !metadata.deletionTimestamp;
  };
  const stands = order.type !== "evict" && isStillTrue(order) && !isFinal(docket.status) && !docket.problem;
  if (order.type === "wait") {
    if (stands && order.cause !== docket.status.waitingFor) await noteWait(docket, order);
    return false;
  }
  if (stands && !pauseOf(docket.object)) {
    const { attempt, cluster } = order;
    const controllerfirstdispatchtimestamp = docket.status.controllerfirstdispatchtimestamp ?? microTime();
    const grant = { attempt, canrun: true, waitingFor: null, notBefore: null, controllerfirstdispatchtimestamp };
    await enrol(docket, order, { ...grant, cluster: cluster || undefined }, ["HeadOfLine", "FrontOfQueue."]);
    // An edit may have slipped in just before that write.
    if (isStillTrue(order)) return true;
  }
  await docket.save({ releasedAttempt: order.attempt, canrun: false });
  return false;
}

async function noteWait(docket: Docket, order: Extract<Order, { type: "wait" }>): Promise<void> {
  const { cause, step, reason, message } = order;
  await enrol(docket, order, { waitingFor: cause, canrun: false }, [step, reason, message]);
  await docket.ctx.event("Normal", "Waiting", message);
}

/** Nothing is written before the decider has spoken, which it does at once, so the first steps land together. */
async function enrol(
  docket: Docket,
  { leaves, seenMicros, priority }: Judged,
  changes: Changes,
  step: Step,
): Promise<void> {
  const unlabelled = Object.entries(leaves).filter(
    ([tree]) => labelIn(docket.object.metadata.labels, tree) === undefined,
  );
  if (unlabelled.length > 0) await docket.patch({ metadata: { labels: Object.fromEntries(unlabelled) } });
  const seen = docket.status.controllerfirsttimestamp;
  const first: Step[] = seen ? [] : [["Init"], ["Queueing", "AwaitingHeadOfLine"]];
  const standing = { controllerfirsttimestamp: seen ?? microTime(seenMicros), systempriority: priority };
  await docket.save({ state: "Pending", ...standing, ...changes }, ...first, step);
}

function asFailure(error: unknown): Progress {
  if (error instanceof BadWorkloadError) return { ending: failure(error.message) };
  throw error;
}

function expiry({ scheduling }: Docket): Ending {
  const message = `it ran past its limit of ${scheduling.dispatchDuration?.limit} s`;
  return { outcome: "Expired", reason: "DispatchDeadlineExceeded", message };
}

function isRequeue({ outcome }: Ending): boolean {
  return outcome === "Requeued" || outcome === "Preempted";
}

async function beginEnding(docket: Docket, ending: Ending): Promise<void> {
  const { outcome, reason, message } = ending;
  const step = { Preempted: "Preempted", Requeued: "PreemptCandidate", Expired: "PreemptCandidate" }[outcome as string];
  const steps: Step[] = step ? [[step, reason, message]] : [];
  await docket.save({ ending, canrun: false, state: isRequeue(ending) ? "Pending" : undefined }, ...steps);
  await announce(docket, ending);
}

function announce({ ctx }: Docket, { reason, message }: Ending): Promise<void> {
  return ctx.event("Warning", reason.replace(/\.$/, ""), message);
}

/** The status that an ending leads to. */
function conclusion({ status, ctx, source }: Docket, ending: Ending): [Changes, ...Step[]] {
  const { outcome, reason, message } = ending;
  const over = { canrun: false, waitingFor: null };
  if (!isRequeue(ending)) {
    const state = outcome === "Completed" || outcome === "Deleted" ? outcome : "Failed";
    const warned: Step[] = outcome === "Expired" && !status.ending ? [["PreemptCandidate", reason, message]] : [];
    return [{ ...over, state }, ...warned, [state, reason, message]];
  }
  const notBefore = microTime(Math.round(Date.now() + ctx.settings.backoffTime * 1000) * 1000);
  const numberOfRequeueings =
    source.isWrapper && outcome === "Requeued" ? (status.numberOfRequeueings ?? 0) + 1 : undefined;
  return [{ ...over, state: "Pending", notBefore, numberOfRequeueings }, ["Backoff", "PreemptionTriggered", message]];
}

async function release(docket: Docket, ending: Ending, report?: Changes): Promise<void> {
  const { status } = docket;
  const [changes, ...steps] = conclusion(docket, ending);
  const counted = ["pending", "running", "Succeeded", "failed", "totalcpu", "totalmemory", "totalgpu"].filter(
    (name) => name in status,
  );
  const emptied: Changes = {
    ...Object.fromEntries(counted.map((name) => [name, 0])),
    pendingpodconditions: null,
    finishedItems: null,
    dispatchedAt: null,
    isdispatched: null,
    cluster: null,
  };
  const released = { releasedAttempt: status.attempt, ending: null, shortSince: null };
  await docket.save(
    { ...(ending.outcome === "Completed" ? { ...report, conditions: undefined } : emptied), ...released, ...changes },
    ...steps,
  );
}

function lookAgain(remains: Remains): Result {
  return { requeueAfter: LOOK_AGAIN_MS[remains === "unwatched" ? remains : "watched"] };
}

function until(time: number | undefined): Result {
  return { requeueAfter: time && time - Date.now() };
}
