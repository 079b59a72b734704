import { defineKind, type Kind, type KubeObject, type ReportedStatus } from "watchbill";
import { apiVersion } from "../group.ts";

export interface RoutingStatus extends ReportedStatus {
  active?: boolean;
  problems?: string[];
  problemsCount?: number;
}

export interface Selection {
  labels?: Record<string, string>;
  namespaces?: string[];
  hosts?: string[];
  container_names?: string[];
}

export interface FlowSpec {
  selectors?: Record<string, string>;
  match?: { select?: Selection; exclude?: Selection }[];
  filters?: unknown[];
  globalOutputRefs?: string[];
  localOutputRefs?: string[];
  outputRefs?: string[];
}

/** Any of the four kinds. */
export type Routing<Spec = object> = KubeObject & { spec: Spec & { loggingRef?: string }; status?: RoutingStatus };
export type Flow = Routing<FlowSpec>;
export type Output = Routing<Record<string, unknown>>;

// Credentials may stand anywhere in a plugin: in a URL, a header, or a field that the pack does not know.
const flowKind = (kind: string): Kind<Flow> => defineKind<Flow>({ apiVersion, kind, secret: ["spec.filters"] });
const outputKind = (kind: string): Kind<Output> => defineKind<Output>({ apiVersion, kind, secret: ["spec.*.*"] });

export const Flow = flowKind("Flow");
export const ClusterFlow = flowKind("ClusterFlow");
export const Output = outputKind("Output");
export const ClusterOutput = outputKind("ClusterOutput");

export const ROUTING_KINDS: Kind<Routing>[] = [Flow, ClusterFlow, Output, ClusterOutput];

export function isClusterWide({ kind }: KubeObject): boolean {
  return kind.startsWith("Cluster");
}
