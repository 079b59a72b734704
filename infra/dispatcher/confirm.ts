import { DELETED } from "../events/object-event.ts";
import { cachedUses, useOf, type Declared } from "../host/declarations.ts";
import type { LocalHost } from "../host/scope.ts";
import { asMetadata, getObject } from "../kube/resources.ts";
import { watchOf } from "../nats/subjects.ts";
import type { Mark } from "./own-writes.ts";

/**
 * Finds out whether the cache and the indexes have caught up with a write whose event has not come by, as happens
 * when a predicate drops it on another replica. If so, gives the watch and how far it has got.
 *
 * resourceVersions are only ever compared for equality, so for any other version than the two that the write names,
 * the API server has to say whether the cache is current. `insist` asks it in any case.
 */
export async function confirmShown(
  fn: Declared,
  mark: Mark,
  { store, directory, api, indexes }: LocalHost,
  insist: boolean,
): Promise<{ watchId: string; sequence: number } | undefined> {
  const use = cachedUses(fn).find(({ watchId }) => watchId === watchOf(mark.object));
  const { resource, served } = (use && directory.checkpoint(use.watchId)) ?? {};
  if (!use || served === false) return { watchId: "", sequence: 0 };
  if (!resource) return undefined;

  const stored = await store.latest(mark.object);
  const cached = stored?.value.type === DELETED ? undefined : stored?.value.data.object;
  const version = cached?.metadata.resourceVersion;
  const isGoneSince = !cached && mark.uid !== undefined && stored?.value.uid === mark.uid;
  const isThatWrite = mark.echo && mark.to && (version === mark.to || stored?.value.previousversion === mark.to);
  if (!isGoneSince && !isThatWrite) {
    if (version === mark.from && !insist) return undefined;
    const live = await getObject(api, resource, mark.key, { accept: asMetadata("PartialObjectMetadata") });
    if (live?.metadata.resourceVersion !== version) return undefined;
  }
  for (const index of fn.indexes) {
    if (cached && useOf(fn, index.kind) === use && !(await indexes.covers(fn, index, cached))) return undefined;
  }
  return { watchId: use.watchId, sequence: stored?.sequence ?? 0 };
}
