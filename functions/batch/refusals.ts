import type { KubeObject } from "watchbill";
import type { Settings } from "./settings.ts";
import { workloadOf, type Source } from "./sources.ts";

/**
 * Admission skips these, so nobody's rights have been checked for what is wrapped there: the system's, each service's
 * own, and those on the way to a function under Knative or OpenFaaS.
 */
const UNCHECKED_NAMESPACES =
  /^(kube-(system|public|node-lease)|(watchbill|knative)-.*|(kourier|istio)-system|contour-internal|openfaas.*)$/;

/** Why a workload can never be dispatched, as far as it alone shows. */
export function problemOf(source: Source, object: KubeObject, { checkSubmitterAccess }: Settings): string | undefined {
  const { namespace = "" } = object.metadata;
  if (checkSubmitterAccess && source.id !== "job" && UNCHECKED_NAMESPACES.test(namespace)) {
    return `the submitter's rights cannot be checked in ${namespace}, so nothing is dispatched there`;
  }
  return workloadOf(source, object).problem;
}
