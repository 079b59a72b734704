import {
  configured,
  inCluster,
  keyOf,
  Pod,
  reconciler,
  watch,
  type Change,
  type Kind,
  type KubeObject,
  type ObjectContext,
  type ObjectReconciler,
  type Reconciler,
} from "watchbill";
import { hasEnded } from "../demand/pod-request.ts";
import { McadSchedulingSpec, type AppWrapperObject, type PodObject } from "../kinds.ts";
import { FINALIZER, HOLDER_SOURCE, HUB_UID, WRAPPER_NAME } from "../labels.ts";
import { watchOrders } from "../ledger/orders.ts";
import { membersOf, settings, type Settings } from "../settings.ts";
import { holdsGrant, JOBS, QUEUE_JOBS, QUEUED_JOBS, WRAPPERS, type JobObject, type Source } from "../sources.ts";
import { Docket } from "./docket.ts";
import type { Driver } from "./driver.ts";
import { advance, dismantle } from "./lifecycle.ts";
import { JobDriver } from "./plain-job.ts";
import { podIndex } from "./pods.ts";
import { QueueJobDriver } from "./queue-job.ts";
import { RemoteDriver } from "./remote.ts";
import { strayPods } from "./stray-pods.ts";
import { wrappedKinds } from "./wrapped-kinds.ts";
import { WrapperDriver } from "./wrapper.ts";

export default configured(settings, (chosen) => {
  const watched = wrappedKinds(chosen);
  return {
    ...Object.fromEntries(WRAPPERS.map((source) => [source.id, wrappers(source, chosen, watched)])),
    [QUEUE_JOBS.id]: queueJobs(),
    [JOBS.id]: plainJobs(),
    pods: strayPods(watched),
  };
});

/** The part of a declaration that all workloads with a finalizer share. */
function guarded<T extends KubeObject>(
  source: Source<T>,
  driverOf: (docket: Docket<T>) => Driver,
): ObjectReconciler<T, Settings> {
  const open = (object: T, ctx: ObjectContext<T, Settings>): [Docket, () => Driver] => {
    const docket = new Docket(ctx, source, object);
    return [docket, () => driverOf(docket)];
  };
  return {
    for: source.kind,
    // A new one that admission has given its finalizer has nothing to do until the decider has spoken.
    when: ({ type, object }) =>
      type !== "created" || "status" in object || !object.metadata.finalizers?.includes(FINALIZER),
    finalizer: FINALIZER,
    reconcile: (object, ctx) => advance(...open(object, ctx)),
    finalize: (object, ctx) => dismantle(...open(object, ctx)),
  };
}

function wrappers(source: Source<AppWrapperObject>, chosen: Settings, watched: ReadonlyMap<string, Kind>): Reconciler {
  const copies = membersOf(chosen).map((member) => inCluster(source.kind, member));
  return reconciler({
    ...guarded(source, (docket) => {
      const { status } = docket;
      // One that was dispatched here before this became a hub stays here.
      const isRemote = status.cluster ?? (chosen.dispatcher && !holdsGrant(status) && !status.dispatchedAt);
      return isRemote ? new RemoteDriver(docket) : new WrapperDriver(docket, watched);
    }),
    owns: [...watched.values()].map((kind) => ({ kind, optional: true })),
    writesUndeclared: true,
    writes: copies,
    watches: [
      watchOrders(source.id),
      watch(Pod, {
        map({ metadata: { labels = {} } }) {
          const name = labels[WRAPPER_NAME];
          return name && (labels[HOLDER_SOURCE] ?? source.id) === source.id ? [{ name }] : [];
        },
      }),
      ...copies.map((kind) => watch(kind, { map: (copy) => (copy.metadata.labels?.[HUB_UID] ? [keyOf(copy)] : []) })),
    ],
    indexes: [podIndex(source.id)],
  });
}

function queueJobs(): Reconciler {
  return reconciler({
    ...guarded(QUEUE_JOBS, (docket) => new QueueJobDriver(docket)),
    owns: [Pod, McadSchedulingSpec],
    watches: [watchOrders(QUEUE_JOBS.id)],
    indexes: [podIndex(QUEUE_JOBS.id)],
  });
}

function plainJobs(): Reconciler {
  const hasJustEnded = ({ type, object, previous }: Change<PodObject>): boolean =>
    type === "deleted" ? !hasEnded(object) : hasEnded(object) && !!previous && !hasEnded(previous);
  return reconciler<JobObject, Settings>({
    for: JOBS.kind,
    selector: QUEUED_JOBS,
    watches: [
      watchOrders(JOBS.id),
      watch(Pod, {
        when: hasJustEnded,
        map: ({ metadata: { ownerReferences = [], labels = {} } }) =>
          labels[HOLDER_SOURCE] ? [] : ownerReferences.filter(({ kind, controller }) => controller && kind === "Job"),
      }),
    ],
    reconcile(job, ctx) {
      const docket = new Docket(ctx, JOBS, job);
      return advance(docket, () => new JobDriver(docket));
    },
  });
}
