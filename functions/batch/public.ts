import type { Informer, InformerFactory, InformerFilter, InformerRequest, Kind, KubeObject, Lister } from "watchbill";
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

/** Registers an informer with the factory when asked, and not before. */
export interface TypedInformer<T extends KubeObject> {
  informer(request?: InformerRequest<T>): Informer<T>;
  lister(request?: InformerRequest<T>): Lister<T>;
}

export type BatchInformers = {
  [Name in keyof typeof KINDS]: (typeof KINDS)[Name] extends Kind<infer T> ? TypedInformer<T> : never;
};

/**
 * The batch kinds' informers and listers: all objects, or with a filter only some.
 *
 * @example
 * const wrappers = batchInformers(informers, { namespace: "lab", selector: "team=vision" }).appWrappers.lister();
 * informers.start();
 */
export function batchInformers(factory: InformerFactory, filter: InformerFilter = {}): BatchInformers {
  const typed = (kind: Kind): TypedInformer<KubeObject> => ({
    informer: (request) => factory.informer(kind, { ...filter, ...request }),
    lister: (request) => factory.lister(kind, { ...filter, ...request }),
  });
  return Object.fromEntries(Object.entries(KINDS).map(([name, kind]) => [name, typed(kind)])) as BatchInformers;
}
