import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../kinds/object.ts";
import { compileSelector, type LabelSelector } from "../selectors/labels.ts";

/**
 * What happened to an object. `deleted` carries its last known state. `generic` is no change: the object is being
 * looked at again, for instance because the function's code is new.
 */
export type Change<T extends KubeObject = KubeObject> =
  | { type: "created" | "deleted" | "generic"; object: T; previous?: undefined }
  | { type: "updated"; object: T; previous: T };

/** Decides whether a change wakes a function. It never affects what the cache holds. */
export type Predicate<T extends KubeObject = KubeObject> = (change: Change<T>) => boolean;

/** Passes updates in which the selected part differs, and every other kind of change. */
export function changed<T extends KubeObject>(select: (object: T) => unknown): Predicate<T> {
  return ({ object, previous }) => !previous || !isDeepStrictEqual(select(object), select(previous));
}

export const resourceVersionChanged: Predicate = changed(({ metadata }) => metadata.resourceVersion);
/** Drops status and label changes, and every update of a kind that keeps no generation. */
export const generationChanged: Predicate = changed(({ metadata }) => metadata.generation);
export const labelsChanged: Predicate = changed(({ metadata }) => metadata.labels ?? {});
export const annotationsChanged: Predicate = changed(({ metadata }) => metadata.annotations ?? {});

/** Passes if the object matches now or did before, so that leaving the selection is noticed. */
export function matchesLabels(selector: LabelSelector): Predicate {
  const matches = compileSelector(selector);
  return ({ object, previous }) => matches(object.metadata.labels) || (!!previous && matches(previous.metadata.labels));
}

export function and<T extends KubeObject>(...predicates: Predicate<T>[]): Predicate<T> {
  return (change) => predicates.every((predicate) => predicate(change));
}

export function or<T extends KubeObject>(...predicates: Predicate<T>[]): Predicate<T> {
  return (change) => predicates.some((predicate) => predicate(change));
}

export function not<T extends KubeObject>(predicate: Predicate<T>): Predicate<T> {
  return (change) => !predicate(change);
}
