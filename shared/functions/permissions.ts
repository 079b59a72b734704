/**
 * A right that does not follow from the kinds that a function declares, written as a rule of an RBAC Role.
 *
 * @example
 * { apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], resourceNames: ["edit"], verbs: ["bind"] }
 */
export interface Permission {
  apiGroups: readonly string[];
  resources: readonly string[];
  verbs: readonly string[];
  resourceNames?: readonly string[];
  /** Grants it only here. The default is wherever the service acts. */
  namespace?: string;
}
