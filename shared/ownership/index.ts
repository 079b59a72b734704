export { annotationOwnership } from "./annotation.ts";
export { AlreadyOwnedError, IncompleteOwnerError, MalformedOwnersError, OwnerScopeError } from "./errors.ts";
export { nativeOwnership } from "./native.ts";
export type { Dependent, EnqueueOwnerOptions, Owner, OwnerEntry, OwnershipStrategy } from "./strategy.ts";
