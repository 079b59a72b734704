import { isDeepStrictEqual } from "node:util";
import { TerminalError } from "../errors.ts";
import type { MergePatch } from "../functions/context.ts";
import type { KubeObject } from "../kinds/object.ts";
import { ownerMapper } from "./enqueue.ts";
import { checkOwner, isNamesake, withEntry } from "./entries.ts";
import { AlreadyOwnedError, describeObject } from "./errors.ts";
import type { OwnerStorage } from "./storage.ts";
import type { Dependent, Owner, OwnerEntry, OwnershipStrategy } from "./strategy.ts";

/** The rules of ownership, over either storage. */
export function createStrategy(storage: OwnerStorage): OwnershipStrategy {
  function edit(dependent: Dependent, change: (entries: readonly OwnerEntry[]) => readonly OwnerEntry[]): void {
    const before = storage.read(dependent);
    const after = change(before);
    if (!isDeepStrictEqual(before, after)) storage.write(dependent, after);
  }

  function record(owner: Owner, dependent: Dependent, controller: boolean): void {
    checkOwner(owner);
    storage.checkReach?.(owner, dependent);
    const entry = storage.entryFor(owner, controller);
    edit(dependent, (entries) => {
      const rival = controller && entries.find((other) => other.controller && !isNamesake(other, entry));
      if (rival) throw new AlreadyOwnedError(dependent, { ...rival });
      return withEntry(entries, entry);
    });
  }

  function namesOwner(owner: Owner): (entry: OwnerEntry) => boolean {
    checkOwner(owner);
    const wanted = storage.entryFor(owner, false);
    return (entry) => entry.uid === wanted.uid && isNamesake(entry, wanted);
  }

  function getOwners(dependent: Dependent): OwnerEntry[] {
    return storage.read(dependent).map((entry) => ({ ...entry }));
  }

  return {
    annotationKey: storage.annotationKey,
    setOwnerReference: (owner, dependent) => record(owner, dependent, false),
    setControllerReference: (owner, dependent) => record(owner, dependent, true),
    isOwner: (owner, dependent) => storage.read(dependent).some(namesOwner(owner)),
    isController: (owner, dependent) => storage.read(dependent).filter(namesOwner(owner)).some(controls),
    getOwners,
    getController: (dependent) => getOwners(dependent).find(controls),
    hasController: (dependent) =>
      storage.read(dependent).some(controls) || (dependent.metadata.ownerReferences ?? []).some(controls),
    enqueueRequestForOwner: (ownerKind, options) => ownerMapper(storage, ownerKind, options),

    removeOwner(owner, dependent) {
      const isRemoved = namesOwner(owner);
      edit(dependent, (entries) => entries.filter((entry) => !isRemoved(entry)));
    },

    releaseController(dependent) {
      edit(dependent, (entries) =>
        entries.some(controls) ? entries.map((entry) => storage.withoutControl(entry)) : entries,
      );
    },

    copyOwnerReferences(from, to) {
      const entries = getOwners(from);
      if (entries.length > 0) storage.checkReach?.(from, to);
      edit(to, () => entries);
    },

    ownerPatch<T extends KubeObject>(dependent: T, options: { annotations?: readonly string[] } = {}): MergePatch<T> {
      const { resourceVersion, annotations = {} } = dependent.metadata;
      if (!resourceVersion) {
        throw new TerminalError(`${describeObject(dependent)} has no resourceVersion: only a stored object is patched`);
      }
      const metadata = { resourceVersion, ...storage.patch(getOwners(dependent)) };
      const copied = Object.entries(annotations).filter(([key]) => options.annotations?.includes(key));
      if (copied.length > 0) metadata.annotations = { ...Object.fromEntries(copied), ...metadata.annotations };
      return { metadata } as MergePatch<T>;
    },
  };
}

function controls(entry: OwnerEntry): boolean {
  return entry.controller === true;
}
