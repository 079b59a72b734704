import type { Kind } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";

/** Files objects under text values. It is kept in NATS, so a process that has just started can use it at once. */
export interface Index<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  readonly name: string;
  values(object: T): readonly string[];
}

/**
 * Declares an index. List it under a function's `indexes`, and read it with `ctx.lookup`.
 *
 * @example
 * const podsByNode = defineIndex(Pod, "node", (pod) => (pod.spec?.nodeName ? [pod.spec.nodeName] : []));
 */
export function defineIndex<T extends KubeObject>(
  kind: Kind<T>,
  name: string,
  values: (object: T) => readonly string[],
): Index<T> {
  return { kind, name, values };
}

/** Files objects under their namespace. */
export function byNamespace<T extends KubeObject>(kind: Kind<T>): Index<T> {
  return defineIndex(kind, "namespace", ({ metadata }) => (metadata.namespace ? [metadata.namespace] : []));
}

/** Files objects under the UID of each owner in `metadata.ownerReferences`. */
export function byOwner<T extends KubeObject>(kind: Kind<T>): Index<T> {
  return defineIndex(kind, "owner", ({ metadata }) => metadata.ownerReferences?.map((owner) => owner.uid) ?? []);
}
