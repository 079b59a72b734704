import { defineKind, type Condition, type Kind, type LabelSelector, type ObjectOf } from "watchbill";

export type Action = "Deny" | "Warn" | "Allow";
export type KindName = Pick<Kind, "apiVersion" | "kind">;

/** One entry of `spec.references`. The CRD describes each field. */
export interface EntrySpec {
  path: string;
  nameField?: string;
  namespaceField?: string;
  namespace?: string;
  to?: KindName[];
  kindField?: string;
  apiVersionField?: string;
  optionalField?: string;
  labelField?: string;
  ignoreNames?: string[];
  ifMissing?: Action;
  ifUnreadable?: "Deny" | "Skip" | "Check";
  ifDeleted?: Action;
  countTerminating?: boolean;
}

export interface RuleSpec {
  from: (KindName & { base?: string })[];
  references: EntrySpec[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
  dryRun?: "Warn" | "Enforce";
  skipControlled?: boolean;
  skipFinished?: boolean;
}

export type ReferenceRule = ObjectOf<typeof ReferenceRule>;
export const ReferenceRule = defineKind<{
  spec: RuleSpec;
  status?: { observedGeneration?: number; conditions?: Condition[] };
}>({ apiVersion: "watchbill.dev/v1alpha1", kind: "ReferenceRule" });

/** Names a kind in all its versions: `apps/Deployment`, `Secret`. */
export function familyOf({ apiVersion, kind }: KindName): string {
  return apiVersion.slice(0, apiVersion.lastIndexOf("/") + 1) + kind;
}
