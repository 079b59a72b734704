import { nativeOwnership, NameTakenError, Pod } from "watchbill";
import { BadWorkloadError } from "../items.ts";
import { McadSchedulingSpec, type PodObject, type PodTemplate, type QueueJobObject } from "../kinds.ts";
import { earliest, microTime } from "../time.ts";
import { createOrFind, isControlledBy, nameTaken } from "./creating.ts";
import type { Docket, Step } from "./docket.ts";
import { completion, type Driver, type Progress, type Remains } from "./driver.ts";
import { anyRunning, countPods, holderLabels, livePods, podsOf, restrictToNodes, selectorsOf } from "./pods.ts";

/** The first replacement of a failed pod comes at once, and the next after this long, doubling. */
const BACKOFF_MS = { first: 10_000, most: 300_000 };
const LONGEST_STEM = 200;

/** Runs a QueueJob. A pod's name says its task, index and retry, so a cache that lags cannot double it. */
export class QueueJobDriver implements Driver {
  constructor(private readonly docket: Docket<QueueJobObject>) {}

  async run(): Promise<Progress> {
    const { docket } = this;
    const { ctx, object, scheduling } = docket;
    await ctx
      .apply(McadSchedulingSpec, { metadata: { name: object.metadata.name }, spec: scheduling })
      .catch((error: unknown) => {
        throw error instanceof NameTakenError ? new BadWorkloadError(error.message) : error;
      });
    const stem = `${object.metadata.name.slice(0, LONGEST_STEM).replace(/[.-]+$/, "")}-${object.metadata.uid.slice(0, 5)}`;
    const pods = this.#own(await podsOf(docket));
    const latest = latestBySlot(pods);
    let [created, unfinished] = [0, 0];
    let reviewAt: number | undefined;
    for (const [task, { replicas = 0, template }] of (object.spec?.taskSpecs ?? []).entries()) {
      for (let index = 0; index < replicas; index++) {
        const slot = `${stem}-${task}-${index}`;
        const { pod, retry = -1 } = latest.get(slot) ?? {};
        if (pod?.status?.phase !== "Succeeded") unfinished++;
        if (pod && pod.status?.phase !== "Failed") continue;
        const due = pod ? replacementTime(pod, retry) : 0;
        if (due > Date.now()) reviewAt = earliest(reviewAt, due);
        else created += await this.#create(`${slot}-${retry + 1}`, template as PodTemplate, `taskSpecs[${task}]`);
      }
    }

    const counts = countPods(pods);
    const report = { ...counts, pending: counts.pending + created, minAvailable: scheduling.minAvailable ?? 0 };
    if (unfinished === 0 && !anyRunning(await this.#livePods())) return { ending: completion(), report };
    const { dispatchedAt } = docket.status;
    const steps: Step[] =
      counts.running > 0 ? [["Running", "PodsRunning"]] : dispatchedAt ? [] : [["Dispatched", "AppWrapperRunnable"]];
    await docket.save({ ...report, state: "Running", dispatchedAt: dispatchedAt ?? microTime() }, ...steps);
    return { reviewAt };
  }

  async stop(): Promise<Remains> {
    return (await this.#delete(await this.#livePods())) ? "nothing" : "pods";
  }

  async tidy(): Promise<void> {
    if (this.docket.status.attempt) await this.#delete(this.#own(await podsOf(this.docket)));
  }

  /** Gives 1 if the pod is new. */
  async #create(name: string, original: PodTemplate, title: string): Promise<number> {
    const { ctx, source, object, status, scheduling } = this.docket;
    const template = structuredClone(original);
    restrictToNodes(template, scheduling.nodeSelector);
    const labels = { ...template.metadata?.labels, ...holderLabels(source.id, object, status.attempt) };
    const pod = {
      metadata: { name, namespace: object.metadata.namespace, labels, annotations: template.metadata?.annotations },
      spec: { ...template.spec, schedulerName: template.spec.schedulerName || object.spec?.schedulerName },
    };
    nativeOwnership.setControllerReference(object, pod);
    const { found } = await createOrFind(ctx, Pod, pod, { title });
    if (found && !isControlledBy(found, object)) throw nameTaken(`${title} (Pod ${name})`);
    return found ? 0 : 1;
  }

  /** True if all are gone. */
  async #delete(pods: PodObject[]): Promise<boolean> {
    let allGone = true;
    for (const pod of pods) allGone = (await this.docket.ctx.delete(Pod, pod)) && allGone;
    return allGone;
  }

  async #livePods(): Promise<PodObject[]> {
    return this.#own(await livePods(this.docket.ctx, selectorsOf(this.docket)));
  }

  #own(pods: PodObject[]): PodObject[] {
    return pods.filter((pod) => isControlledBy(pod, this.docket.object));
  }
}

function latestBySlot(pods: PodObject[]): Map<string, { pod: PodObject; retry: number }> {
  const latest = new Map<string, { pod: PodObject; retry: number }>();
  for (const pod of pods) {
    const [, slot = "", retry = 0] = /^(.*)-(\d+)$/.exec(pod.metadata.name) ?? [];
    if (Number(retry) > (latest.get(slot)?.retry ?? -1)) latest.set(slot, { pod, retry: Number(retry) });
  }
  return latest;
}

function replacementTime({ metadata }: PodObject, retry: number): number {
  if (retry === 0) return 0;
  return Date.parse(metadata.creationTimestamp ?? "") + Math.min(BACKOFF_MS.first * 2 ** (retry - 1), BACKOFF_MS.most);
}
