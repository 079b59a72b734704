import type { MergePatch } from "../functions/context.ts";
import type { Key, ObjectMeta } from "../kinds/object.ts";
import type { Dependent, Owner, OwnerEntry } from "./strategy.ts";

/** All that differs between ownership strategies: where entries are kept and what they look like. */
export interface OwnerStorage {
  readonly annotationKey: string | undefined;
  read(dependent: Dependent): readonly OwnerEntry[];
  /** An empty list removes the field. */
  write(dependent: Dependent, entries: readonly OwnerEntry[]): void;
  /** The part of a merge patch's metadata that stores the entries. */
  patch(entries: readonly OwnerEntry[]): MergePatch<ObjectMeta>;
  entryFor(owner: Owner, controller: boolean): OwnerEntry;
  withoutControl(entry: OwnerEntry): OwnerEntry;
  /** Throws if the dependent cannot refer to an owner that is found from `source`: the owner, or another dependent. */
  checkReach?(source: Dependent, dependent: Dependent): void;
  /** Where the owner is, or undefined if the entry cannot point at anything. */
  locate(entry: OwnerEntry, dependent: Dependent, ownerIsNamespaced: boolean): Key | undefined;
}
