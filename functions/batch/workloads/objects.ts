import {
  formatKind,
  isApiError,
  Job,
  KindUnavailableError,
  nativeOwnership,
  TerminalError,
  type Desired,
  type Kind,
  type KubeObject,
} from "watchbill";
import { podSetsOf } from "../demand/pod-sets.ts";
import { BadWorkloadError, type Item } from "../items.ts";
import type { AppWrapperObject, Manifest } from "../kinds.ts";
import { asLabelValue, ATTEMPT, RESOURCE_NAME, WRAPPER_NAME } from "../labels.ts";
import { createOrFind, isControlledBy, nameTaken } from "./creating.ts";
import type { Docket } from "./docket.ts";
import { holderLabels, restrictToNodes } from "./pods.ts";

export function ttlOf({ manifest }: Item): number | undefined {
  return (manifest.spec as { ttlSecondsAfterFinished?: number } | undefined)?.ttlSecondsAfterFinished ?? undefined;
}

/** A Job gets its time to live only once its end is on record. Until then, one that has gone was deleted unfinished. */
export function isTtlWithheld(item: Item): boolean {
  const ttl = ttlOf(item) ?? -1;
  // A bad one is left for the API server to refuse.
  return formatKind(item.kind) === formatKind(Job) && Number.isInteger(ttl) && ttl >= 0 && ttl < 2 ** 31;
}

/** The objects that a wrapper has made or will make. Only those that it controls, by UID, are ever touched. */
export class WrappedObjects {
  constructor(
    private readonly docket: Docket<AppWrapperObject>,
    private readonly watched: ReadonlyMap<string, Kind>,
  ) {}

  isWatched({ kind }: Item): boolean {
    return this.watched.has(formatKind(kind));
  }

  /** In order. False if something from an earlier attempt is still in the way. Throws BadWorkloadError. */
  async createAll(items: readonly Item[]): Promise<boolean> {
    const { ctx, object: wrapper, status } = this.docket;
    for (const { title, kind } of new Map(items.map((item) => [formatKind(item.kind), item])).values()) {
      const served = await ctx.discover(kind);
      if (!served) throw new BadWorkloadError(`${title}: the API server does not serve ${formatKind(kind)}`);
      if (!served.namespaced) throw new BadWorkloadError(`${title}: a cluster-scoped object cannot be wrapped`);
    }
    for (const item of items) {
      const { title, kind } = item;
      const { found } = await createOrFind(ctx, kind, this.#stamped(item), { title, discreet: kind.secret.length > 0 });
      if (!found) continue;
      if (!isControlledBy(found, wrapper)) throw nameTaken(title);
      // Without the label, MCAD made it before we took over.
      const isCurrent = Number(found.metadata.labels?.[ATTEMPT] ?? status.attempt) === status.attempt;
      if (isCurrent && !found.metadata.deletionTimestamp) continue;
      await ctx.delete(kind, found);
      return false;
    }
    return true;
  }

  /** Undefined unless it exists and is ours. With `whole`, a kind that is cached as metadata is read live. */
  async find(item: Item, how: "cached" | "whole" | "live"): Promise<KubeObject | undefined> {
    const { ctx, object: wrapper } = this.docket;
    const live = how === "live" || (how === "whole" && this.watched.get(formatKind(item.kind))?.projection !== "whole");
    try {
      const object = await ctx.get(item.kind, item.name, { live });
      return isControlledBy(object, wrapper) ? object : undefined;
    } catch (error) {
      // What could not be made, because of its kind, its name or our rights, is not there to be taken down.
      const wasNeverMade =
        !this.docket.status.dispatchedAt && (isApiError(error, 403, 405) || error instanceof TerminalError);
      if (wasNeverMade || (error instanceof KindUnavailableError && !(await ctx.discover(item.kind)))) return undefined;
      throw error;
    }
  }

  /** Last first. Gives the items that are still terminating. */
  async deleteAll(items: readonly Item[], how: "cached" | "live"): Promise<Item[]> {
    const left: Item[] = [];
    for (const item of items.toReversed()) {
      const object = await this.find(item, how);
      if (object && !(await this.docket.ctx.delete(item.kind, object))) left.push(item);
    }
    return left;
  }

  async restoreTtls(items: readonly Item[]): Promise<void> {
    for (const item of items.filter(isTtlWithheld)) {
      const job = await this.find(item, "cached");
      if (job) await this.docket.ctx.patch(Job, job, { spec: { ttlSecondsAfterFinished: ttlOf(item) } });
    }
  }

  #stamped(item: Item): Desired<KubeObject> {
    const { manifest: original, name } = item;
    const { source, object: wrapper, status, scheduling } = this.docket;
    const manifest: Manifest = structuredClone(original);
    if (isTtlWithheld(item)) delete (manifest.spec as Record<string, unknown>).ttlSecondsAfterFinished;
    const own = manifest.metadata?.labels;
    const ours = {
      [WRAPPER_NAME]: wrapper.metadata.name,
      [RESOURCE_NAME]: asLabelValue(name),
      ...holderLabels(source.id, wrapper, status.attempt),
    };
    for (const { template } of podSetsOf(manifest)) {
      const written = template.metadata?.labels;
      // A selector may rest on a `resourceName` that was set by hand.
      const labels = { ...own, ...written, ...ours, [RESOURCE_NAME]: written?.[RESOURCE_NAME] ?? ours[RESOURCE_NAME] };
      template.metadata = { ...template.metadata, labels };
      restrictToNodes(template, scheduling.nodeSelector);
    }
    const { annotations, finalizers } = manifest.metadata ?? {};
    const metadata = {
      name,
      namespace: wrapper.metadata.namespace,
      labels: { ...own, ...ours },
      annotations,
      finalizers,
    };
    const desired = { ...manifest, metadata };
    nativeOwnership.setControllerReference(wrapper, desired);
    return desired;
  }
}
