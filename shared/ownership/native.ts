import { createStrategy } from "./create-strategy.ts";
import { describeObject, OwnerScopeError } from "./errors.ts";
import type { OwnershipStrategy } from "./strategy.ts";

/**
 * Ownership in `metadata.ownerReferences`. Kubernetes deletes the dependents of an owner that is gone. The owner must
 * be cluster-scoped or in the dependent's namespace.
 */
export const nativeOwnership: OwnershipStrategy = createStrategy({
  annotationKey: undefined,

  read: ({ metadata }) => metadata.ownerReferences ?? [],

  write({ metadata }, entries) {
    if (entries.length > 0) metadata.ownerReferences = [...entries];
    else delete metadata.ownerReferences;
  },

  patch: (entries) => ({ ownerReferences: entries.length > 0 ? [...entries] : null }),

  entryFor: ({ apiVersion, kind, metadata: { name, uid } }, controller) => ({
    apiVersion,
    kind,
    name,
    uid,
    ...(controller && { controller, blockOwnerDeletion: true }),
  }),

  withoutControl: (entry) => ({ ...entry, controller: false }),

  // Kubernetes takes an owner in another namespace for one that is gone, and deletes the dependent.
  checkReach(source, dependent) {
    const { namespace } = source.metadata;
    if (!namespace || namespace === dependent.metadata.namespace) return;
    const [reason, place] = dependent.metadata.namespace
      ? (["CrossNamespace", "in another namespace"] as const)
      : (["ClusterScopedDependent", "cluster-scoped"] as const);
    throw new OwnerScopeError(
      reason,
      `${describeObject(dependent)} is ${place}, so native ownership cannot tie it to ${describeObject(source)}: ` +
        "use annotationOwnership()",
    );
  },

  locate({ name }, { metadata: { namespace } }, ownerIsNamespaced) {
    if (!ownerIsNamespaced) return { name };
    return namespace ? { namespace, name } : undefined;
  },
});
