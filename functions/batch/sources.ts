import { compileSelector, Job, type Kind, type KubeObject, type ObjectOf } from "watchbill";
import type { Workload } from "./decision/snapshot.ts";
import { askOf, partOf, type Part } from "./demand/ask.ts";
import { countOf, podSetsOf } from "./demand/pod-sets.ts";
import { BadWorkloadError, itemsOf, MOST_OBJECTS, reading, schedulingOf } from "./items.ts";
import { jobStatusOf } from "./job-status.ts";
import {
  AppWrapper,
  McadAppWrapper,
  QueueJob,
  type AppWrapperObject,
  type AppWrapperStatus,
  type QueueJobObject,
  type Scheduling,
} from "./kinds.ts";
import { DRAIN, FINALIZER, HOLD, HOLDER_UID, PRIORITY, QUEUE } from "./labels.ts";
import { fromMicroTime, nowInMicros } from "./time.ts";

export type JobObject = ObjectOf<typeof Job>;
export type SourceId = "appwrapper" | "mcad-appwrapper" | "queuejob" | "job";

/** A kind whose objects wait in the queue, and how to read one. */
export interface Source<T extends KubeObject = KubeObject> {
  id: SourceId;
  kind: Kind<T>;
  isWrapper: boolean;
  isQueued(object: T): boolean;
  statusOf(object: T): AppWrapperStatus;
  schedulingOf(object: T): Scheduling;
  /** These two throw BadWorkloadError. */
  rankOf(object: T): { priority: number; slope: number };
  partsOf(object: T): Part[];
}

/** Others' finalizers may keep an object long after ours has gone, and then no function runs for it again. */
function isStillOurs({ metadata: { deletionTimestamp, finalizers } }: KubeObject): boolean {
  return !deletionTimestamp || !!finalizers?.includes(FINALIZER);
}

function wrapperSource(id: SourceId, kind: Kind<AppWrapperObject>): Source<AppWrapperObject> {
  return {
    id,
    kind,
    isWrapper: true,
    isQueued: isStillOurs,
    statusOf: ({ status }) => status ?? {},
    schedulingOf,
    rankOf: ({ spec }) => ({ priority: spec?.priority ?? 0, slope: spec?.priorityslope ?? 0 }),
    partsOf: (wrapper) => itemsOf(wrapper).map(({ part }) => part),
  };
}

export const WRAPPERS = [wrapperSource("appwrapper", AppWrapper), wrapperSource("mcad-appwrapper", McadAppWrapper)];

export const QUEUE_JOBS: Source<QueueJobObject> = {
  id: "queuejob",
  kind: QueueJob,
  isWrapper: false,
  isQueued: isStillOurs,
  statusOf: ({ status }) => status ?? {},
  schedulingOf: ({ spec }) => spec?.schedulingSpec ?? {},
  rankOf: () => ({ priority: 0, slope: 0 }),
  partsOf({ spec }) {
    let pods = 0;
    return (spec?.taskSpecs ?? []).map(({ template, replicas }, position) =>
      reading(`taskSpecs[${position}]`, () => {
        if (!Array.isArray(template?.spec?.containers)) throw new TypeError("it needs template.spec.containers");
        const count = countOf(replicas, 0);
        if ((pods += count) > MOST_OBJECTS) throw new RangeError(`a QueueJob may have at most ${MOST_OBJECTS} pods`);
        return partOf([{ template, count }], [], spec?.schedulingSpec?.nodeSelector);
      }),
    );
  },
};

export const QUEUED_JOBS = `${QUEUE}=true,!${HOLDER_UID}`;
const isQueuedJob = compileSelector(QUEUED_JOBS);

export const JOBS: Source<JobObject> = {
  id: "job",
  kind: Job,
  isWrapper: false,
  isQueued: (job) => isStillOurs(job) && isQueuedJob(job.metadata.labels),
  statusOf: jobStatusOf,
  schedulingOf: () => ({}),
  rankOf({ metadata }) {
    const text = metadata.labels?.[PRIORITY] ?? "0";
    if (!/^\d{1,9}$/.test(text)) throw new BadWorkloadError(`the label ${PRIORITY} must be a whole number`);
    return { priority: Number(text), slope: 0 };
  },
  partsOf: (job) => [reading("spec.template", () => partOf(podSetsOf({ ...job }), []))],
};

export const SOURCES: readonly Source[] = [...WRAPPERS, QUEUE_JOBS, JOBS];

export function sourceOf({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): Source | undefined {
  return SOURCES.find((source) => source.kind.apiVersion === apiVersion && source.kind.kind === kind);
}

export function holdsGrant({ attempt = 0, releasedAttempt = 0 }: AppWrapperStatus): boolean {
  return attempt > releasedAttempt;
}

export function isFinal({ state }: AppWrapperStatus): boolean {
  return state === "Completed" || state === "Failed" || state === "Deleted";
}

export function pauseOf({ metadata: { annotations } }: KubeObject): Workload["pause"] {
  return annotations?.[DRAIN] === "true" ? "drain" : annotations?.[HOLD] === "true" ? "hold" : undefined;
}

/** When the time limit runs out, once it has started. */
export function deadlineOf(status: AppWrapperStatus, { dispatchDuration }: Scheduling): number | undefined {
  const limit = dispatchDuration?.limit ?? 0;
  const since = Date.parse(status.controllerfirstdispatchtimestamp ?? "");
  return limit > 0 && since ? since + limit * 1000 : undefined;
}

/** What the decision needs to know of an object. One that is malformed gets a `problem`, and harms no other. */
export function workloadOf(source: Source, object: KubeObject): Workload {
  const {
    uid,
    name,
    namespace = "",
    generation = 0,
    labels = {},
    creationTimestamp,
    deletionTimestamp,
  } = object.metadata;
  const status = source.statusOf(object);
  const scheduling = source.schedulingOf(object);
  const workload: Workload = {
    uid,
    source: source.id,
    namespace,
    name,
    isWrapper: source.isWrapper,
    generation,
    labels,
    createdAt: Date.parse(creationTimestamp ?? "") || 0,
    seenMicros: fromMicroTime(status.controllerfirsttimestamp) ?? nowInMicros(),
    attempt: status.attempt ?? 0,
    released: status.releasedAttempt ?? 0,
    leaving: !!deletionTimestamp || !!status.ending || isFinal(status),
    pause: pauseOf(object),
    notBefore: Date.parse(status.notBefore ?? "") || 0,
    limitMs: Math.max(0, scheduling.dispatchDuration?.limit ?? 0) * 1000,
    deadline: deadlineOf(status, scheduling),
    waitingFor: status.waitingFor,
    cluster: status.cluster,
    priority: 0,
    slope: 0,
    ask: NOTHING,
    allows: undefined,
    problem: undefined,
  };
  try {
    workload.ask = reading("spec", () => askOf(source.partsOf(object)));
    workload.allows = reading("clusterScheduling", () => allowedBy(scheduling));
    return Object.assign(workload, source.rankOf(object));
  } catch (error) {
    if (!(error instanceof BadWorkloadError)) throw error;
    return Object.assign(workload, { problem: error.message });
  }
}

const NOTHING = askOf([]);

function allowedBy({ clusterScheduling }: Scheduling): Workload["allows"] {
  if (!clusterScheduling) return undefined;
  const { clusters = [], clusterSelector = {} } = clusterScheduling;
  const matches = compileSelector(clusterSelector);
  return ({ name, labels }) => matches(labels) && (clusters.length === 0 || clusters.some((one) => one.name === name));
}
