import { defineKind, type Kind, type KubeObject, type LabelSelector, type ObjectOf, type Pod } from "watchbill";

export type PodObject = ObjectOf<typeof Pod>;
export type PodSpec = NonNullable<PodObject["spec"]>;
export type Quantities = Record<string, string | number>;

export interface PodTemplate {
  metadata?: Partial<KubeObject["metadata"]>;
  spec: PodSpec;
}

/** A wrapped object, as its author wrote it. */
export interface Manifest {
  apiVersion?: string;
  kind?: string;
  metadata?: Partial<KubeObject["metadata"]>;
  [field: string]: unknown;
}

export interface Scheduling {
  minAvailable?: number;
  nodeSelector?: Record<string, string>;
  requeuing?: {
    timeInSeconds?: number;
    initialTimeInSeconds?: number;
    growthType?: string;
    maxTimeInSeconds?: number;
    maxNumRequeuings?: number;
  };
  dispatchDuration?: { limit?: number };
  clusterScheduling?: { clusters?: { name?: string }[]; clusterSelector?: Exclude<LabelSelector, string> };
}

export interface DeclaredPods {
  replicas: number;
  requests: Quantities;
  limits?: Quantities;
}

export interface AppWrapperSpec {
  priority?: number;
  priorityslope?: number;
  resources: {
    GenericItems?: { generictemplate?: Manifest; custompodresources?: DeclaredPods[]; completionstatus?: string }[];
    Items?: { type?: string; template: Manifest; replicas?: number }[];
  };
  schedulingSpec?: Scheduling;
  schedSpec?: Scheduling;
}

export interface QueueCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastUpdateMicroTime?: string;
  lastTransitionMicroTime?: string;
}

/** Why a grant is given back. */
export interface Ending {
  outcome: "Completed" | "Failed" | "Expired" | "Deleted" | "Requeued" | "Preempted";
  reason: string;
  message: string;
}

export interface PodCounts {
  pending?: number;
  running?: number;
  Succeeded?: number;
  failed?: number;
}

/** Where something stands in the queue. It holds a grant while `attempt` is above `releasedAttempt`. */
export interface QueueStatus extends PodCounts {
  state?: "Pending" | "Running" | "RunningHoldCompletion" | "Completed" | "Failed" | "Deleted";
  queuejobstate?: string;
  message?: string;
  canrun?: boolean;
  systempriority?: number;
  controllerfirsttimestamp?: string;
  controllerfirstdispatchtimestamp?: string;
  conditions?: QueueCondition[];
  attempt?: number;
  releasedAttempt?: number;
  waitingFor?: string;
  notBefore?: string;
  dispatchedAt?: string;
  ending?: Ending;
}

export interface AppWrapperStatus extends QueueStatus {
  isdispatched?: boolean;
  cluster?: string;
  shortSince?: string;
  finishedItems?: number[];
  requeueingTimeInSeconds?: number;
  numberOfRequeueings?: number;
  totalcpu?: number;
  totalmemory?: number;
  totalgpu?: number;
  pendingpodconditions?: { podname: string; conditions: object[] }[];
}

export interface Allocation {
  name: string;
  namespace?: string;
  path: string;
  allocated: { requests: Record<string, string> };
}

export type AppWrapperObject = KubeObject & { spec: AppWrapperSpec; status?: AppWrapperStatus };
export type SchedulingSpecObject = KubeObject & { spec?: Scheduling };
export type QueueJobObject = KubeObject & {
  spec?: {
    schedulerName?: string;
    schedulingSpec?: Scheduling;
    taskSpecs?: { replicas?: number; selector?: object; template?: PodTemplate }[];
  };
  status?: QueueStatus & { minAvailable?: number };
};
export type QuotaSubtreeObject = KubeObject & {
  spec?: { parent?: string; children?: { name?: string; quotas?: { requests?: Quantities; hardLimit?: boolean } }[] };
  status?: { totalAllocation?: Allocation; children?: Allocation[] };
};

/**
 * Where a wrapped Secret has its data, be it in a List or a nested wrapper, both of which are refused only later.
 * Annotations may hold a copy of it.
 */
const secret = ["GenericItems.*.generictemplate", "Items.*.template"].flatMap((item) =>
  ["data", "stringData", "metadata.annotations", "items", "spec.resources.GenericItems", "spec.resources.Items"].map(
    (field) => `spec.resources.${item}.${field}`,
  ),
);

const CODEFLARE = "workload.codeflare.dev/v1beta1";
const MCAD = "mcad.ibm.com/v1beta1";

export const AppWrapper: Kind<AppWrapperObject> = defineKind({ apiVersion: CODEFLARE, kind: "AppWrapper", secret });
export const McadAppWrapper: Kind<AppWrapperObject> = defineKind({ apiVersion: MCAD, kind: "AppWrapper", secret });
export const SchedulingSpec: Kind<SchedulingSpecObject> = defineKind({ apiVersion: CODEFLARE, kind: "SchedulingSpec" });
export const McadSchedulingSpec: Kind<SchedulingSpecObject> = defineKind({ apiVersion: MCAD, kind: "SchedulingSpec" });
export const QueueJob: Kind<QueueJobObject> = defineKind({ apiVersion: MCAD, kind: "QueueJob" });
export const QuotaSubtree: Kind<QuotaSubtreeObject> = defineKind({
  apiVersion: "quota.codeflare.dev/v1alpha1",
  kind: "QuotaSubtree",
});
export const McadQuotaSubtree: Kind<QuotaSubtreeObject> = defineKind({
  apiVersion: "ibm.com/v1",
  kind: "QuotaSubtree",
});
