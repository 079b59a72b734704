import type { Amounts } from "../demand/amounts.ts";
import type { Ask } from "../demand/ask.ts";
import type { NodeView } from "../demand/eligibility.ts";
import type { QuotaSubtreeObject } from "../kinds.ts";
import type { Settings } from "../settings.ts";
import type { SourceId } from "../sources.ts";

/** The name of our own cluster among the members. */
export const HOME = "";

export interface Identity {
  uid: string;
  source: SourceId;
  namespace: string;
  name: string;
}

/** An AppWrapper, QueueJob or queued Job. Times are milliseconds since 1970. */
export interface Workload extends Identity {
  isWrapper: boolean;
  generation: number;
  labels: Record<string, string>;
  createdAt: number;
  seenMicros: number;
  priority: number;
  slope: number;
  ask: Ask;
  /** Why it can never be dispatched. */
  problem: string | undefined;
  attempt: number;
  released: number;
  /** It has ended, is being deleted, or is giving its grant back. */
  leaving: boolean;
  pause: "hold" | "drain" | undefined;
  notBefore: number;
  /** 0 is no limit. */
  limitMs: number;
  deadline: number | undefined;
  waitingFor: string | undefined;
  cluster: string | undefined;
  allows: ((member: Pick<ClusterView, "name" | "labels">) => boolean) | undefined;
}

/** A pod that has not ended. */
export interface PodView {
  node: string | undefined;
  /** With one of `pods`. */
  request: Amounts;
  /** From our label, or else that of its controller. */
  holder: string | undefined;
  /** `namespace/name` from MCAD's label. */
  wrapper: string | undefined;
  labelled: boolean;
}

export interface ClusterView {
  name: string;
  labels: Record<string, string>;
  nodes: readonly NodeView[];
  pods: readonly PodView[];
}

/** A trial placement of pods of one size: how many on which node. */
export interface Slots {
  request: Amounts;
  nodes: [name: string, count: number][];
}

/** One line of the ledger. It is replaced, never edited. */
export interface Entry extends Identity {
  attempt: number;
  generation: number;
  demand: Amounts;
  /** By tree. */
  leaves: Record<string, string>;
  priority: number;
  cluster: string;
  slots: Slots[];
  grantedAt: number;
  /** Room is only kept for it, until these holders have gone. That is no grant yet. */
  awaits?: string[];
  /** Why it must give its grant back. */
  evicted?: string;
}

/** Who is at the head of the line, and since when. */
export interface Head {
  uid: string;
  since: number;
}

export type Policy = Pick<
  Settings,
  | "preemption"
  | "dynamicPriority"
  | "nodeFit"
  | "dispatcher"
  | "backoffTime"
  | "headOfLineHoldingTime"
  | "overtakingTime"
>;

/** All that a decision depends on. */
export interface Snapshot {
  now: number;
  policy: Policy;
  entries: readonly Entry[];
  head: Head | undefined;
  /** By UID. */
  workloads: ReadonlyMap<string, Workload>;
  /** Those that can be reached. */
  clusters: readonly ClusterView[];
  subtrees: readonly QuotaSubtreeObject[];
  /** The walk ends after so many grants. */
  mostGrants: number;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function oldestFirst(a: Entry, b: Entry): number {
  return a.grantedAt - b.grantedAt || compareText(a.uid, b.uid);
}
