import type { Informer } from "../informers/informer.ts";
import type { Kind, WritableKind } from "../kinds/kind.ts";
import type { Key, KubeObject, ObjectMeta } from "../kinds/object.ts";
import type { LabelSelector } from "../selectors/labels.ts";
import type { Index } from "./indexes.ts";
import type { Inquiries } from "./reading.ts";

/** What a function wants an object to be: a name, and only the fields that it cares about. */
export type Desired<T extends KubeObject> = Body<T> & { metadata: DesiredMeta };

/** `Omit` would lose the known fields of a kind that also allows unknown ones. */
type Body<T> = { [Field in keyof T as Exclude<Field, keyof KubeObject | "status">]: T[Field] };

export type DesiredMeta = Pick<
  ObjectMeta,
  "name" | "namespace" | "labels" | "annotations" | "finalizers" | "ownerReferences"
>;

/** A JSON merge patch: `null` removes a field, and a list replaces the whole list. */
export type MergePatch<T> = T extends readonly unknown[] ? T : T extends object ? Patch<T> : T;

/** It has a name of its own so that the compiler's messages do not spell it out. */
export type Patch<T> = { [Field in keyof T]?: MergePatch<T[Field]> | null };

export type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export interface ApplyOptions {
  /**
   * The controller to record. By default it is the object being reconciled if the kind is listed under `owns`,
   * and nobody (`null`) if it is listed under `writes`.
   */
  owner?: KubeObject | null;
  /**
   * Which existing objects may be taken over. One that someone else controls never is.
   * - `"ours"` (default): one that this function applied before, such as for an earlier owner of the same name.
   * - `"unowned"`: also any that has no controller.
   * - `"never"`: only one that this very owner, by UID, controls.
   */
  adopt?: "ours" | "unowned" | "never";
  /** Applies only over this version, or with `null` only if there is no such object. Anything else is a conflict. */
  over?: KubeObject | null;
}

export type Log = Record<"debug" | "info" | "warn" | "error", (message: string, fields?: object) => void>;

/**
 * What a run may do. Every kind passed in must be declared by the function, except as `readsAnyMetadata` and
 * `writesUndeclared` allow. A name without a namespace means the namespace of the key. Reads show the key's own earlier writes, and writes are refused
 * once the run is over.
 */
export interface Context<Settings = unknown> extends Inquiries {
  readonly key: Key;
  /** The time in the `schedule` that this run is for; the latest, if several were missed. Other runs have none. */
  readonly tick?: Date;
  readonly settings: Settings;
  /** Carries the function, key and run, and masks secret data that the run has touched. */
  readonly log: Log;
  /** Aborts at the deadline, or when the replica loses the key. Pass it to outside calls. */
  readonly signal: AbortSignal;

  /** Reads one object from the cache, or with `live` from the API server. Only a live read shows secret data. */
  get<T extends KubeObject>(kind: Kind<T>, key: Key | string, options?: { live?: boolean }): Promise<T | undefined>;

  /** Lists across all namespaces unless one is given. A cached list keeps the whole kind in this process's memory. */
  list<T extends KubeObject>(
    kind: Kind<T>,
    options?: { namespace?: string; selector?: LabelSelector; live?: boolean },
  ): Promise<T[]>;

  /** The objects that a declared index files under a value, at a cost that does not depend on the size of the kind. */
  lookup<T extends KubeObject>(index: Index<T>, value: string): Promise<T[]>;

  /** This process's shared informer for a kind, synced and at least as new as the events behind this run. */
  informer<T extends KubeObject>(kind: Kind<T>): Promise<Informer<T>>;

  /** Server-side apply: fields that are no longer sent go, others' fields stay. Sends nothing if nothing would change. */
  apply<T extends KubeObject, Input extends KubeObject = T>(
    kind: WritableKind<T, Input>,
    desired: NoInfer<Desired<Input>>,
    options?: ApplyOptions,
  ): Promise<T>;

  /**
   * Creates an object just as it is given, for one that is never updated. If the name is taken, that is an ApiError
   * with the reason `AlreadyExists`. With `strict: false`, fields that the server does not know are dropped, not refused.
   */
  create<T extends KubeObject, Input extends KubeObject = T>(
    kind: WritableKind<T, Input>,
    desired: NoInfer<Desired<Input>>,
    options?: { strict?: boolean },
  ): Promise<T>;

  /** Merge-patches an object, provided that it is still the version given; a conflict reruns the key. */
  patch<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, patch: NoInfer<MergePatch<T>>): Promise<T>;

  /** Deletes an object, provided that it is still the version given. True if it is gone, false if it is terminating. */
  delete<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<T>,
    options?: { gracePeriodSeconds?: number },
  ): Promise<boolean>;

  /**
   * Merges into the status of any object, as `setStatus` does for the one being reconciled. With
   * `mergeConditions: false`, `conditions` is a list like any other, for a kind whose conditions are not the usual ones.
   */
  patchStatus<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<T>,
    status: NoInfer<MergePatch<StatusOf<T>>>,
    options?: { mergeConditions?: boolean },
  ): Promise<T>;
}

/** The context of a function that reconciles objects of one kind. */
export interface ObjectContext<T extends KubeObject = KubeObject, Settings = unknown> extends Context<Settings> {
  /**
   * Merges into the object's status; `null` or `undefined` removes a field. Conditions merge by type, and get
   * their `observedGeneration` and `lastTransitionTime` here. Sends nothing if nothing would change.
   */
  setStatus(status: MergePatch<StatusOf<T>>): Promise<T>;

  /** Records a Kubernetes Event about the object. The same event for the same generation is recorded once. */
  event(type: "Normal" | "Warning", reason: string, message: string): Promise<void>;
}
