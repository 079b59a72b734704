import { annotationOwnership, MalformedOwnersError, type KubeObject, type OwnerEntry } from "watchbill";
import { groupKind } from "./group-kind.ts";
import type { Rule } from "./settings.ts";

/** The owners in an object's annotation, or undefined if it is malformed. */
export function entriesOf({ annotation }: Rule, object: KubeObject): OwnerEntry[] | undefined {
  try {
    return annotationOwnership({ key: annotation }).getOwners(object);
  } catch (error) {
    if (error instanceof MalformedOwnersError) return undefined;
    throw error;
  }
}

export function isOptedIn({ owners }: Rule, entry: OwnerEntry): boolean {
  return owners.some((owner) => groupKind(owner) === groupKind(entry));
}

export function annotationOf(object: KubeObject | undefined, key: string): string | undefined {
  const annotations = object?.metadata.annotations ?? {};
  return Object.hasOwn(annotations, key) ? annotations[key] : undefined;
}
