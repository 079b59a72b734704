import { DeclarationError } from "../errors.ts";
import type { Change } from "../functions/predicates.ts";
import { isKind, type Kind } from "../kinds/kind.ts";
import { formatKey, type Key, type KubeObject } from "../kinds/object.ts";
import { isOfKind } from "./entries.ts";
import type { OwnerStorage } from "./storage.ts";
import type { EnqueueOwnerOptions } from "./strategy.ts";

/** Builds the mapper behind `enqueueRequestForOwner`. */
export function ownerMapper(
  storage: OwnerStorage,
  ownerKind: Kind,
  options: EnqueueOwnerOptions,
): (change: Change) => Key[] {
  if (!isKind(ownerKind)) throw new DeclarationError("the owner's kind must come from defineKind");
  if (typeof options?.ownerIsNamespaced !== "boolean") {
    throw new DeclarationError(`enqueueing ${ownerKind.kind} owners needs ownerIsNamespaced: true or false`);
  }
  const { isController, ownerIsNamespaced, onError = (error: Error) => process.emitWarning(error) } = options;

  function ownerKeys(dependent: KubeObject): Key[] {
    try {
      return storage
        .read(dependent)
        .filter((entry) => isOfKind(entry, ownerKind) && (!isController || entry.controller))
        .flatMap((entry) => storage.locate(entry, dependent, ownerIsNamespaced) ?? []);
    } catch (error) {
      onError(error as Error, dependent);
      return [];
    }
  }

  return ({ object, previous }) => {
    const keys = (previous ? [previous, object] : [object]).flatMap(ownerKeys);
    return [...new Map(keys.map((key) => [formatKey(key), key])).values()];
  };
}
