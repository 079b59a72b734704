import type { LabelSelector } from "watchbill";
import type { Action, EntrySpec } from "../kinds.ts";
import type { Path } from "./path.ts";
import type { Served } from "./survey.ts";

/** An entry of a rule, with its paths parsed, its kinds found and its defaults filled in. */
export interface Entry {
  path: Path;
  nameField: Path;
  namespaceField?: Path;
  kindField?: Path;
  apiVersionField?: Path;
  optionalField?: Path;
  labelField?: Path;
  namespace?: string;
  /** Undefined if the referrer may name any namespaced kind. */
  targets: Served[] | undefined;
  ignoreNames: readonly string[];
  ifMissing: Action;
  ifUnreadable: NonNullable<EntrySpec["ifUnreadable"]>;
  ifDeleted: Action;
  countTerminating: boolean;
}

export interface Selection {
  selector: LabelSelector;
  matches(this: void, labels: Record<string, string> | undefined): boolean;
}

/** What one rule asks of one kind of referrer. */
export interface Check {
  rule: string;
  /** A hash of all else in here. */
  id: string;
  from: Served;
  entries: Entry[];
  objects: Selection | undefined;
  namespaces: Selection | undefined;
  enforcesDryRuns: boolean;
  skipControlled: boolean;
  skipFinished: boolean;
}

/** The worst that a write can get from an entry. */
export function onWrite({ ifMissing, ifUnreadable }: Entry): Action {
  return ifUnreadable === "Deny" ? "Deny" : ifMissing;
}

/** What only warns must not block anything while the webhook is down. */
export function failurePolicyFor(actions: readonly Action[]): "Fail" | "Ignore" {
  return actions.includes("Deny") ? "Fail" : "Ignore";
}

/** Whether a referrer can point outside its own namespace. */
export function crossesNamespaces({ namespace, namespaceField }: Entry): boolean {
  return !!(namespace || namespaceField);
}
