import { TerminalError } from "../errors.ts";
import { formatKey } from "../kinds/object.ts";
import type { Dependent, OwnerEntry } from "./strategy.ts";

/** Someone else controls the object. Not terminal: their letting go would not wake the key. */
export class AlreadyOwnedError extends Error {
  override name = "AlreadyOwnedError";
  readonly #object: Dependent;

  constructor(
    object: Dependent,
    /** The present controller. */
    readonly owner: OwnerEntry,
  ) {
    super(`${describeObject(object)} is already controlled by ${owner.kind} ${formatKey(owner)}`);
    this.#object = object;
  }

  /** The dependent. It may be a Secret, so it is a getter, which logging the error does not reach. */
  get object(): Dependent {
    return this.#object;
  }
}

/** A native reference cannot reach the owner from where the dependent is. */
export class OwnerScopeError extends TerminalError {
  override name = "OwnerScopeError";

  constructor(
    readonly reason: "CrossNamespace" | "ClusterScopedDependent",
    message: string,
  ) {
    super(message);
  }
}

/** The owners annotation is not a JSON list of owners. The message never quotes it. */
export class MalformedOwnersError extends Error {
  override name = "MalformedOwnersError";

  constructor(
    dependent: Dependent,
    readonly annotationKey: string,
    problem: string,
  ) {
    super(`${describeObject(dependent)}: the annotation ${annotationKey} ${problem}`);
  }
}

/** An owner lacks a field that its entry needs. */
export class IncompleteOwnerError extends TerminalError {
  override name = "IncompleteOwnerError";

  constructor(readonly field: "apiVersion" | "kind" | "metadata.name" | "metadata.uid") {
    super(`an owner needs a valid ${field}: pass an object that was read from the cluster`);
  }
}

/** `ConfigMap shared/cfg`, for messages. */
export function describeObject({ kind = "object", metadata }: Dependent): string {
  return `${kind} ${formatKey(metadata)}`;
}
