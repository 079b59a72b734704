// The package's entry `watchbill/batch`.
import { typedInformers, type InformerFactory, type InformerFilter, type TypedInformers } from "watchbill";
import {
  AppWrapper,
  McadAppWrapper,
  McadQuotaSubtree,
  McadSchedulingSpec,
  QueueJob,
  QuotaSubtree,
  SchedulingSpec,
} from "./kinds.ts";

export * from "./kinds.ts";

const KINDS = {
  appWrappers: AppWrapper,
  mcadAppWrappers: McadAppWrapper,
  schedulingSpecs: SchedulingSpec,
  mcadSchedulingSpecs: McadSchedulingSpec,
  queueJobs: QueueJob,
  quotaSubtrees: QuotaSubtree,
  mcadQuotaSubtrees: McadQuotaSubtree,
};

/**
 * The batch kinds' informers and listers: all objects, or with a filter only some.
 *
 * @example
 * const wrappers = batchInformers(informers, { namespace: "lab", selector: "team=vision" }).appWrappers.lister();
 * informers.start();
 */
export function batchInformers(factory: InformerFactory, filter?: InformerFilter): TypedInformers<typeof KINDS> {
  return typedInformers(factory, KINDS, filter);
}
