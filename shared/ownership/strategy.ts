import type { MergePatch } from "../functions/context.ts";
import type { Change } from "../functions/predicates.ts";
import type { Kind } from "../kinds/kind.ts";
import type { Key, KubeObject, ObjectMeta, OwnerReference } from "../kinds/object.ts";

/** An object that owns others. It must be stored already, since its UID is recorded. */
export interface Owner {
  apiVersion: string;
  kind: string;
  metadata: Pick<ObjectMeta, "name" | "namespace" | "uid">;
}

/** An object that can be owned, stored or not. Without a namespace it counts as cluster-scoped. */
export interface Dependent {
  kind?: string;
  metadata: Pick<ObjectMeta, "name" | "namespace" | "annotations" | "ownerReferences">;
}

/** One owner, as recorded on a dependent. */
export interface OwnerEntry extends OwnerReference {
  /** Only the annotation strategy records it, as `""` for a cluster-scoped owner. */
  namespace?: string;
}

export interface EnqueueOwnerOptions {
  /** Give only the controller's key. */
  isController?: boolean;
  /** The scope of the owner's kind, which a native reference does not record. */
  ownerIsNamespaced: boolean;
  /** Hears of a version of the dependent whose owners cannot be read. The default is a process warning. */
  onError?: (error: Error, dependent: KubeObject) => void;
}

/**
 * A way to record who owns an object. Every method works in memory. One that throws, or has nothing to do, leaves the
 * dependent as it was. An edit replaces a field of `metadata`, so a copy of that one level protects the original.
 */
export interface OwnershipStrategy {
  /** The annotation that holds the owners, or undefined for native references. */
  readonly annotationKey: string | undefined;

  /** Records a plain owner. This demotes it if it was the controller, and replaces a namesake with another UID. */
  setOwnerReference(owner: Owner, dependent: Dependent): void;

  /** Records the controller, replacing a namesake with another UID. Throws AlreadyOwnedError if another has control. */
  setControllerReference(owner: Owner, dependent: Dependent): void;

  /** Whether this very object, by UID and in any API version, is an owner. */
  isOwner(owner: Owner, dependent: Dependent): boolean;

  /** Whether this very object, by UID and in any API version, is the controller. */
  isController(owner: Owner, dependent: Dependent): boolean;

  /** Drops an owner if it is one. The others keep their order. */
  removeOwner(owner: Owner, dependent: Dependent): void;

  /** Keeps every owner, none as controller. To hand over, follow with `setControllerReference`. */
  releaseController(dependent: Dependent): void;

  /** Copies of the recorded entries, in order. */
  getOwners(dependent: Dependent): OwnerEntry[];

  /** The controller that this strategy has recorded. */
  getController(dependent: Dependent): OwnerEntry | undefined;

  /** Whether this strategy or a native reference records a controller. */
  hasController(dependent: Dependent): boolean;

  /** Gives `to` exactly the owners of `from`. */
  copyOwnerReferences(from: Dependent, to: Dependent): void;

  /**
   * A merge patch that stores the dependent's owners, and those of the named annotations that it has. The patch
   * carries the resourceVersion, so it fails with 409 rather than drop an owner that someone else has just added.
   */
  ownerPatch<T extends KubeObject>(dependent: T, options?: { annotations?: readonly string[] }): MergePatch<T>;

  /** Maps a change of a dependent to the distinct keys of its owners of one kind, before and after the change. */
  enqueueRequestForOwner(ownerKind: Kind, options: EnqueueOwnerOptions): (change: Change) => Key[];
}
