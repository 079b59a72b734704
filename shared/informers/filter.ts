import type { KubeObject } from "../kinds/object.ts";
import { compileFieldSelector, formatFieldSelector } from "../selectors/fields.ts";
import { compileSelector, formatSelector, type LabelSelector } from "../selectors/labels.ts";

/** Which objects an informer holds. One that stops matching is a delete, and one that starts is an add. */
export interface InformerFilter {
  /** Absent or empty means all. It does not apply to cluster-scoped kinds. */
  namespace?: string;
  selector?: LabelSelector;
  /** Such as `metadata.name=x,status.phase!=Running`. */
  fieldSelector?: string;
}

export function compileFilter(filter: InformerFilter): (object: KubeObject) => boolean {
  const matchesLabels = compileSelector(filter.selector ?? "");
  const matchesFields = compileFieldSelector(filter.fieldSelector ?? "");
  const wanted = filter.namespace;
  return (object) => {
    const { namespace, labels } = object.metadata;
    return (!wanted || !namespace || namespace === wanted) && matchesLabels(labels) && matchesFields(object);
  };
}

/** The same text for filters that differ only in spelling. */
export function formatFilter({ namespace = "", selector = "", fieldSelector = "" }: InformerFilter): string {
  return JSON.stringify([namespace, formatSelector(selector), formatFieldSelector(fieldSelector)]);
}
