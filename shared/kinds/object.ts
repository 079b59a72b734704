export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: object;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid: string;
  /** Opaque: compare for equality only. */
  resourceVersion: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** An object as the API server stores it. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** Names an object of a known kind, or a unit of work that is no object. */
export interface Key {
  namespace?: string;
  name: string;
}

/** The namespace and name of an object, and nothing else. */
export function keyOf({ metadata: { namespace, name } }: { metadata: Key }): Key {
  return namespace ? { namespace, name } : { name };
}

/** `namespace/name`, or `name` where there is no namespace. */
export function formatKey({ namespace, name }: Key): string {
  return namespace ? `${namespace}/${name}` : name;
}
