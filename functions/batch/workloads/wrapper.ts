import type { Kind, KubeObject } from "watchbill";
import { add, type Tally } from "../demand/amounts.ts";
import { hasEnded, requestOf } from "../demand/pod-request.ts";
import { BadWorkloadError, itemsOf, type Item } from "../items.ts";
import type { AppWrapperObject, PodObject } from "../kinds.ts";
import { earliest, microTime } from "../time.ts";
import type { Changes, Docket, Step } from "./docket.ts";
import { completion, type Driver, type Progress, type Remains } from "./driver.ts";
import { isTtlWithheld, ttlOf, WrappedObjects } from "./objects.ts";
import { anyRunning, countPods, livePods, podsOf, selectorsOf } from "./pods.ts";
import { gracePeriod, requeue, shortcomingOf } from "./requeuing.ts";

const MOST_PODS_LISTED = 20;
/** A kind that is not watched is read again after a twentieth of the time that it has run, within these bounds. */
const POLL_MS = { least: 1000, most: 30_000 };

/** Runs an AppWrapper in this cluster. */
export class WrapperDriver implements Driver {
  readonly #objects: WrappedObjects;

  constructor(
    private readonly docket: Docket<AppWrapperObject>,
    watched: ReadonlyMap<string, Kind>,
  ) {
    this.#objects = new WrappedObjects(docket, watched);
  }

  async run(justGranted: boolean): Promise<Progress> {
    const { docket } = this;
    if (docket.status.dispatchedAt) return this.#observe(itemsOf(docket.object));
    const items = itemsOf(await docket.whole(justGranted));
    if (!(await this.#objects.createAll(items))) return { reviewAt: Date.now() + POLL_MS.least };
    const dispatchedAt = microTime();
    const requeueingTimeInSeconds = gracePeriod(docket.scheduling, docket.status.numberOfRequeueings ?? 0);
    const shortSince = docket.scheduling.minAvailable ? dispatchedAt : undefined;
    await docket.save(
      { ...countPods([]), ...detailsOf([]), state: "Running", dispatchedAt, shortSince, requeueingTimeInSeconds },
      ["Dispatched", "AppWrapperRunnable"],
    );
    // Events will tell of all else, but our own creates wake nobody.
    if (!justGranted || items.some(({ kind }) => kind.kind === "Pod")) return this.#observe(items);
    return { reviewAt: earliest(this.#graceEnds(), this.#nextPoll(items)) };
  }

  async stop(): Promise<Remains> {
    const left = await this.#objects.deleteAll(this.#madeItems(), "live");
    if (!left.every((item) => this.#objects.isWatched(item))) return "unwatched";
    if (left.some(({ kind }) => kind.kind !== "Pod")) return "objects";
    return left.length > 0 || anyRunning(await livePods(this.docket.ctx, selectorsOf(this.docket)))
      ? "pods"
      : "nothing";
  }

  async tidy(): Promise<void> {
    if (this.docket.status.attempt) await this.#objects.deleteAll(this.#madeItems(), "cached");
  }

  async #observe(items: Item[]): Promise<Progress> {
    const { docket } = this;
    const { scheduling, status } = docket;
    const [pods, ...fates] = await Promise.all([podsOf(docket), ...items.map((item, at) => this.#fateOf(item, at))]);
    const lost = items[fates.indexOf("lost")];
    if (lost)
      return { ending: requeue(scheduling, status, { reason: "ItemDeleted", message: `${lost.title} was deleted` }) };
    const finished = fates.flatMap((fate, at) => (fate === "finished" ? at : []));
    const counts = countPods(pods);
    const report: Changes = { ...counts, ...detailsOf(pods), finishedItems: finished.length > 0 ? finished : null };
    const expiring = items.filter((item, at) => fates[at] === "finished" && isTtlWithheld(item));
    if (expiring.length > 0) {
      await docket.save({ finishedItems: finished });
      await this.#objects.restoreTtls(expiring);
    }

    const watched = fates.filter((_, at) => items[at]?.doneWords.length);
    if (watched.length > 0 && watched.every((fate) => fate === "finished")) {
      if (anyRunning(pods) || anyRunning(await livePods(docket.ctx, selectorsOf(docket)))) {
        const state = "RunningHoldCompletion";
        await docket.save({ ...report, state, shortSince: null }, [state, "SomeItemsCompleted"]);
        return {};
      }
      await this.#objects.restoreTtls(items.filter((_, at) => fates[at] !== "finished"));
      return { ending: completion(), report };
    }

    const shortcoming = shortcomingOf(scheduling, counts, report.pendingpodconditions?.length ?? 0);
    const steps: Step[] = counts.running > 0 ? [["Running", "PodsRunning"]] : [];
    await docket.save({ ...report, shortSince: shortcoming ? (status.shortSince ?? microTime()) : null }, ...steps);
    if (shortcoming && Date.now() >= (this.#graceEnds() ?? Infinity))
      return { ending: requeue(scheduling, status, shortcoming) };
    return { reviewAt: earliest(this.#graceEnds(), this.#nextPoll(items)) };
  }

  async #fateOf(item: Item, position: number): Promise<"present" | "finished" | "lost"> {
    const { finishedItems, dispatchedAt = "" } = this.docket.status;
    if (finishedItems?.includes(position)) return "finished";
    const object =
      (await this.#objects.find(item, item.doneWords.length > 0 ? "whole" : "cached")) ??
      (await this.#objects.find(item, "live"));
    if (object && isFinished(item, object)) return "finished";
    // One that is being deleted may yet finish, as a pod does in its grace period.
    if (object) return "present";
    // Its operator may have removed it before we saw it finish, and it must not run twice.
    const ttl = isTtlWithheld(item) ? undefined : ttlOf(item);
    return Date.now() >= Date.parse(dispatchedAt) + 1000 * (ttl ?? Infinity) ? "finished" : "lost";
  }

  #graceEnds(): number | undefined {
    const { status, scheduling } = this.docket;
    if (!status.shortSince) return undefined;
    return Date.parse(status.shortSince) + 1000 * gracePeriod(scheduling, status.numberOfRequeueings ?? 0);
  }

  #nextPoll(items: Item[]): number | undefined {
    if (items.every((item) => this.#objects.isWatched(item))) return undefined;
    const age = Date.now() - Date.parse(this.docket.status.dispatchedAt ?? "");
    return Date.now() + Math.min(Math.max(age / 20, POLL_MS.least), POLL_MS.most);
  }

  /** A wrapper that cannot be read made nothing. If it was edited since, the garbage collector has its objects. */
  #madeItems(): Item[] {
    try {
      return itemsOf(this.docket.object);
    } catch (error) {
      if (error instanceof BadWorkloadError) return [];
      throw error;
    }
  }
}

/** For an item without `completionstatus`, that only means that its deletion is no loss. */
function isFinished({ doneWords, kind }: Item, object: KubeObject): boolean {
  if (doneWords.length === 0 && kind.kind === "Pod") return hasEnded(object);
  const words = doneWords.length === 0 && kind.kind === "Job" ? ["complete", "failed"] : doneWords;
  const { conditions } = (object as { status?: { conditions?: unknown } }).status ?? {};
  const met = (Array.isArray(conditions) ? (conditions as ({ type?: unknown; status?: unknown } | null)[]) : []).filter(
    (each) => each?.status === "True",
  );
  return met.some((each) => words.some((word) => String(each?.type).toLowerCase().includes(word)));
}

function detailsOf(pods: readonly PodObject[]): Changes {
  const total: Tally = {};
  for (const { status, spec } of pods)
    if (status?.phase === "Running" || status?.phase === "Succeeded") add(total, requestOf(spec));
  const unschedulable = pods.flatMap((pod) => {
    const conditions = pod.status?.conditions?.filter(
      ({ type, status, reason }) => type === "PodScheduled" && status === "False" && reason === "Unschedulable",
    );
    if (!conditions?.length || hasEnded(pod)) return [];
    // A merge patch would drop the nulls, and the status would never seem to be up to date.
    return {
      podname: pod.metadata.name,
      conditions: conditions.map((each) => ({ ...each, lastProbeTime: each.lastProbeTime ?? undefined })),
    };
  });
  unschedulable.sort((a, b) => (a.podname < b.podname ? -1 : 1));
  return {
    totalcpu: total.cpu ?? 0,
    totalmemory: total.memory ?? 0,
    totalgpu: total["nvidia.com/gpu"] ?? 0,
    pendingpodconditions: unschedulable.length > 0 ? unschedulable.slice(0, MOST_PODS_LISTED) : null,
  };
}
