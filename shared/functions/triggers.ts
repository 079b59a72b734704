import type { Kind } from "../kinds/kind.ts";
import type { Key, KubeObject } from "../kinds/object.ts";
import type { OwnershipStrategy } from "../ownership/strategy.ts";
import type { Change } from "./predicates.ts";

/** A kind that a function touches. */
export interface Use<T extends KubeObject = KubeObject> {
  kind: Kind<T>;
  /** The function runs even while the API server does not serve the kind; see `ifServed`. */
  optional?: boolean;
}

/** A kind that a function reads or writes without being woken by it. */
export interface Access extends Use {
  /** Never cache the kind: every read of it goes to the API server. */
  live?: boolean;
  /** With `live`: the only objects that it touches. Once deployed, it has no right to any other, nor to list. */
  only?: readonly Key[];
}

export interface Trigger<T extends KubeObject = KubeObject> extends Use<T> {
  when?(this: void, change: Change<T>): boolean;
}

export interface Owned<T extends KubeObject = KubeObject> extends Trigger<T> {
  /** How ownership is recorded. The default is native owner references. */
  by?: OwnershipStrategy;
  /**
   * After a successful run, delete the children of this kind that the run did not apply. With `by`, they also go when
   * their owner is deleted or leaves the `selector`, which a finalizer ensures.
   */
  prune?: boolean;
}

/** Give one of `map`, `mapChange`, `references` and `all`. Callbacks are synchronous and depend on their argument alone. */
export interface Watch<T extends KubeObject = KubeObject, Primary extends KubeObject = KubeObject> extends Trigger<T> {
  /** The keys that an object concerns. On an update it is called with the previous version too. */
  map?(this: void, object: T): readonly Key[];
  /**
   * The keys that a change concerns, for an object that names many of which few change at a time. Without a
   * `previous` version it must give all of them.
   */
  mapChange?(this: void, change: Change<T>): readonly Key[];
  /** The objects of this kind that a reconciled object points at. A change to one of them wakes it. */
  references?(this: void, primary: Primary): readonly Key[];
  /** With `"namespace"`, `references` names namespaces, and a change to any object of this kind in them wakes it. */
  by?: "namespace";
  /** A change wakes every reconciled object, as for those that choose this kind by a selector. Narrow it with `when`. */
  all?: true;
}

export type WatchOptions<T extends KubeObject = KubeObject, Primary extends KubeObject = KubeObject> = Omit<
  Watch<T, Primary>,
  "kind"
>;

/**
 * An entry for `watches`, with its callbacks typed by the kind.
 *
 * @example
 * watch(Namespace, { when: labelsChanged, map: (namespace) => [{ name: namespace.metadata.name }] })
 */
export function watch<T extends KubeObject, Primary extends KubeObject = KubeObject>(
  kind: Kind<T>,
  options: WatchOptions<NoInfer<T>, Primary>,
): Watch<KubeObject, Primary>;
/**
 * Not for calling. The compiler puts off a generic call that may return a function until it knows the call around it,
 * and only then can `references` be typed by the reconciler's `for`.
 */
export function watch<Never extends never>(this: Never): () => Never;
export function watch(kind?: Kind, options?: WatchOptions): unknown {
  return { kind, ...options };
}
