import type { Permission } from "watchbill";
import { GROUP } from "./kinds.ts";

export const RBAC = "rbac.authorization.k8s.io";

/** Where the API server checks owner references, `blockOwnerDeletion` needs this right on the owner. */
export function toBeOwner(plural: string, group = GROUP): Permission {
  return { apiGroups: [group], resources: [`${plural}/finalizers`], verbs: ["update"] };
}

/** For the status of a kind other than the one that the function reconciles. */
export function toWriteStatus(plural: string): Permission {
  return { apiGroups: [GROUP], resources: [`${plural}/status`], verbs: ["patch"] };
}
