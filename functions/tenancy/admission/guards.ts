import { isDeepStrictEqual } from "node:util";
import {
  ConfigMap,
  CronJob,
  DaemonSet,
  Deployment,
  Endpoints,
  HorizontalPodAutoscaler,
  Ingress,
  Job,
  Namespace,
  NetworkPolicy,
  PersistentVolumeClaim,
  Pod,
  ReplicaSet,
  ReplicationController,
  ResourceQuota,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
  validator,
  type AdmissionContext,
  type KubeObject,
} from "watchbill";
import { CORE_QUOTA, SUB_QUOTA } from "../budget/ledger.ts";
import { SliceClaim, SubNamespace, Tenant } from "../kinds.ts";
import { LABELS, NODE_SELECTOR } from "../labels.ts";
import { isOwnKey } from "../lineage.ts";
import { MAY_NOT_EDIT_ALL, NOT_AN_ADMINISTRATOR } from "./conditions.ts";

const OWNERS_FIELDS = ["fullname", "shortname", "url", "description", "address", "contact"];
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

function changedKeys(before: object | undefined, after: object | undefined): string[] {
  const [old, now] = [new Map(Object.entries(before ?? {})), new Map(Object.entries(after ?? {}))];
  return [...new Set([...old.keys(), ...now.keys()])].filter((key) => !isDeepStrictEqual(old.get(key), now.get(key)));
}

function changedMetadata(
  before: KubeObject | undefined,
  after: KubeObject,
  map: "labels" | "annotations",
  isGuarded: (key: string) => boolean,
): string[] {
  return changedKeys(before?.metadata[map], after.metadata[map])
    .filter(isGuarded)
    .map((key) => `metadata.${map}.${key}`);
}

function changedTies(before: KubeObject | undefined, after: KubeObject): string[] {
  const ties = changedKeys(before?.metadata, after.metadata).filter((key) =>
    ["finalizers", "ownerReferences"].includes(key),
  );
  return ties.map((key) => `metadata.${key}`);
}

function reserve(ctx: AdmissionContext, fields: string[]): void {
  for (const field of fields) ctx.deny(`${field}: only an administrator may change this`);
}

/** An owner may describe its Tenant and hand it over, and decides nothing about what it may do. */
export const tenantOwner = validator({
  for: Tenant,
  operations: ["UPDATE"],
  matchConditions: [NOT_AN_ADMINISTRATOR],
  validate({ object, previous }, ctx) {
    const spec = changedKeys(previous?.spec, object.spec).filter((field) => !OWNERS_FIELDS.includes(field));
    reserve(ctx, [
      ...spec.map((field) => `spec.${field}`),
      ...changedMetadata(previous, object, "labels", () => true),
      ...changedMetadata(previous, object, "annotations", (key) => key !== LAST_APPLIED),
      ...changedTies(previous, object),
    ]);
  },
});

/** An orphaned namespace would keep its bindings and its quota, with no Tenant to disable. */
export const tenantOrphan = validator({
  for: Tenant,
  operations: ["DELETE"],
  matchConditions: [
    NOT_AN_ADMINISTRATOR,
    {
      name: "orphaning",
      expression:
        '(has(request.options.propagationPolicy) && request.options.propagationPolicy == "Orphan") || ' +
        "(has(request.options.orphanDependents) && request.options.orphanDependents)",
    },
  ],
  validate: (_, ctx) => ctx.deny("only an administrator may delete a Tenant and keep its namespace"),
});

/** These labels decide whose a namespace is, whom its network policies let in, and what its pods may do. */
export const namespace = validator({
  for: Namespace,
  selector: LABELS.tenant,
  matchConditions: [MAY_NOT_EDIT_ALL],
  validate({ object, previous }, ctx) {
    reserve(ctx, [
      ...changedMetadata(
        previous,
        object,
        "labels",
        (key) => isOwnKey(key) || key.startsWith("pod-security.kubernetes.io/"),
      ),
      ...changedMetadata(previous, object, "annotations", (key) => key === NODE_SELECTOR),
      ...changedTies(previous, object),
    ]);
  },
});

export const resourceQuota = validator({
  for: ResourceQuota,
  operations: ["CREATE", "UPDATE", "DELETE"],
  namespaceSelector: LABELS.tenant,
  matchConditions: [NOT_AN_ADMINISTRATOR],
  validate({ object: { metadata } }, ctx) {
    if ([CORE_QUOTA, SUB_QUOTA].includes(metadata.name)) reserve(ctx, [`ResourceQuota ${metadata.name}`]);
  },
});

/** Covers the kinds that the shared roles let a tenant write. Controllers go on, so what runs keeps running. */
export const cordon = validator<KubeObject>({
  for: [
    ...[ConfigMap, Secret, ServiceAccount, Service, PersistentVolumeClaim, Pod, Ingress, NetworkPolicy],
    ...[Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob, Role, RoleBinding, SubNamespace, SliceClaim],
    ...[Endpoints, ReplicationController, HorizontalPodAutoscaler],
  ],
  operations: ["CREATE", "UPDATE", "DELETE"],
  namespaceSelector: LABELS.cordoned,
  matchConditions: [NOT_AN_ADMINISTRATOR],
  validate: ({ object }, ctx) => ctx.deny(`the tenant of namespace ${object.metadata.namespace} is cordoned`),
});
