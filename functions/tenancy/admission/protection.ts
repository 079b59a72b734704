import { Namespace, validator } from "watchbill";
import { SubNamespace, Tenant } from "../kinds.ts";
import { NOT_AN_ADMINISTRATOR } from "./conditions.ts";

const isSet = (field: string): { name: string; expression: string } => ({
  name: field,
  expression: `has(oldObject.spec.${field}) && oldObject.spec.${field} && !has(oldObject.metadata.deletionTimestamp)`,
});

export const protectedTenant = validator({
  for: Tenant,
  operations: ["DELETE"],
  matchConditions: [isSet("preventdeletion")],
  validate: (_, ctx) => ctx.deny("spec.preventdeletion: set it to false before deleting the Tenant"),
});

/** Deleting a Tenant is the largest write of all. */
export const cordonedTenant = validator({
  for: Tenant,
  operations: ["DELETE"],
  matchConditions: [isSet("cordoned"), NOT_AN_ADMINISTRATOR],
  validate: (_, ctx) => ctx.deny("spec.cordoned: only an administrator may delete a cordoned Tenant"),
});

export const protectedSubNamespace = validator({
  for: SubNamespace,
  operations: ["DELETE"],
  matchConditions: [isSet("preventdeletion")],
  reads: [Namespace, SubNamespace],
  async validate({ object: { metadata, status } }, ctx) {
    if (!status?.child) return;
    const parent = await ctx.get(Namespace, { name: metadata.namespace as string }, { live: true });
    // Kubernetes is emptying the parent, and would try for ever.
    if (parent?.metadata.deletionTimestamp) return;
    const below = await ctx.list(SubNamespace, { namespace: status.child, live: true });
    if (below.length > 0) ctx.deny(`spec.preventdeletion: ${status.child} has SubNamespaces of its own`);
  },
});
