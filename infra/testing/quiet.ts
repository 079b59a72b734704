import { formatKey, formatKind, KindUnavailableError, type Kind } from "../../shared/index.ts";
import type { KeyRecord } from "../dispatcher/ledger.ts";
import type { SweepRecord } from "../dispatcher/sweep.ts";
import { SHARDS } from "../dispatcher/work.ts";
import { cursorKey, openCursors } from "../enqueue/cursor.ts";
import { readFeeds } from "../enqueue/feeds.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { usesOf } from "../host/declarations.ts";
import type { ApiClient } from "../kube/client.ts";
import { asMetadata, discover, listPages } from "../kube/resources.ts";
import { pause } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { openPlatform, openService, type Platform, type ServiceStreams } from "../nats/layout.ts";
import { digest, watchOf, withKey } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";
import { checkpointKey, objectsOf, type Checkpoint } from "../state/checkpoint.ts";
import type { Health } from "../telemetry/health.ts";
import { failingKeysError, listed, SOON_MS, type KeyName, type RestOptions } from "./reports.ts";

const LOOK_EVERY_MS = 50;

export interface QuietOptions extends RestOptions {
  /** In milliseconds. The default is 30,000. */
  timeout?: number;
}

export interface Watched {
  api: ApiClient;
  bus: Bus;
  health: Health;
  service: Service;
  /** Aborts when the cluster stops or breaks. */
  signal: AbortSignal;
}

/** One pass along the way of a change. */
interface Look {
  busy: string[];
  failing: (KeyName & { error?: string })[];
  /** Differs if anything has moved. */
  position?: string;
}

/**
 * Waits until every change on the API server has reached the cache, become work, and been run. A look reads the stages
 * one after another and could miss what moves meanwhile, so it takes two that agree.
 */
export async function untilQuiet(watched: Watched, { timeout = 30_000, allowFailures }: QuietOptions): Promise<void> {
  const deadline = performance.now() + timeout;
  for (let last: string | undefined; ;) {
    watched.signal.throwIfAborted();
    const { busy, failing, position = "" } = await look(watched);
    if (busy.length === 0 && position === last) {
      if (failing.length > 0 && !allowFailures) throw failingKeysError(failing);
      return;
    }
    if (performance.now() > deadline && (busy.length > 0 || last !== undefined)) {
      const reasons = [...busy, ...failing.map(({ function: name, key, error }) => `${name} ${key} fails: ${error}`)];
      throw new Error(
        listed(`not quiet after ${timeout} ms:`, reasons.length > 0 ? reasons : ["objects keep changing"]),
      );
    }
    last = busy.length === 0 ? position : undefined;
    if (busy.length > 0) await pause(LOOK_EVERY_MS, watched.signal);
  }
}

async function look(watched: Watched): Promise<Look> {
  const { bus, health, service } = watched;
  const problems = health.problems();
  if (problems.length > 0 || service.functions.length === 0) return { busy: problems, failing: [] };
  const platform = await openPlatform(bus, "read");
  const streams = await openService(bus, "read", service.name);

  const uses = service.functions.flatMap(({ definition }) => [...usesOf(definition).values()]);
  const kinds = new Map(uses.filter(({ cached }) => cached).map(({ watchId, kind }) => [watchId, kind]));
  const caches = await Promise.all([...kinds].map(([id, kind]) => lookAtCache(watched, platform, id, kind)));
  const busy = caches.flatMap(({ lag }) => lag ?? []);

  for (const [key, { position }] of openCursors.get(bus) ?? []) {
    const id = watchOf(key.slice(cursorKey("").length));
    const latest = await platform.events.last(OBJECT_KEYS + objectsOf(id));
    if (latest && latest.sequence > position) busy.push(`events of ${kinds.get(id)?.kind} have not become work`);
  }
  const served = [...kinds.keys()].filter((_, at) => caches[at]?.versions);
  const work = await lookAtWork(watched, streams, served);
  const position = JSON.stringify([caches.map(({ versions }) => versions), work.position]);
  return { ...work, busy: [...busy, ...work.busy], position };
}

/** Compares contents, since resourceVersions cannot be ordered. */
async function lookAtCache(
  { api, signal }: Watched,
  { state }: Platform,
  id: string,
  kind: Kind,
): Promise<{ lag?: string; versions?: string }> {
  const lag = `the cache of ${formatKind(kind)} is behind the API server`;
  const { resource, served, stateSequence = 0 } = (await state.get<Checkpoint>(checkpointKey(id)))?.value ?? {};
  // The bridge looks for a missing kind only now and then, and the test may just have installed it.
  if (served === false) return (await isServed(api, kind, signal)) ? { lag } : {};
  if (!resource) return { lag };
  const live: string[] = [];
  for await (const { items } of listPages(api, resource, { signal, accept: asMetadata("PartialObjectMetadataList") })) {
    live.push(...items.map(({ metadata }) => `${withKey(id, metadata)} ${metadata.resourceVersion}`));
  }
  const stored = [...(await state.entries<ObjectEvent>(objectsOf(id), signal))];
  const cached = stored.flatMap(([key, { value }]) =>
    value.type === DELETED ? [] : `${key} ${value.resourceversion}`,
  );
  const versions = digest(live.sort().join());
  const isAnnounced = stored.every(([, { sequence }]) => sequence <= stateSequence);
  return isAnnounced && digest(cached.sort().join()) === versions ? { versions } : { lag };
}

async function isServed(api: ApiClient, kind: Kind, signal: AbortSignal): Promise<boolean> {
  try {
    return !!(await discover(api, kind, signal));
  } catch (error) {
    if (error instanceof KindUnavailableError) return false;
    throw error;
  }
}

/** Work is acknowledged only after its run, and a timer stays stored until its run has ended. */
async function lookAtWork(
  { service, signal }: Watched,
  { work, records }: ServiceStreams,
  served: string[],
): Promise<Look> {
  const feeds = await readFeeds(records);
  const sweeps = [...(await records.entries<SweepRecord>("shard.*.sweep.*", signal)).values()];
  const queued = await work.counts();
  const keys = [...(await records.entries<KeyRecord>("shard.*.key.>", signal)).values()].map(({ value }) => value);
  const busy = service.functions.flatMap(({ name }) => {
    const { build, lacking } = feeds.get(name) ?? {};
    // The first objects of a kind wake nothing: another sweep is to come.
    if (lacking?.some((id) => served.includes(id))) return `${name} has not noticed a new kind yet`;
    const swept = sweeps.filter(({ value }) => value.function === name && value.build === build && !value.reached);
    if (swept.length < SHARDS) return `${name} has not been through its keys yet`;
    return queued.some(([subject, count]) => count > 0 && subject.endsWith(`.${name}`)) ? `${name} has work` : [];
  });
  for (const { function: name, key, due = Infinity, ticks, busy: running } of keys) {
    if (running || Math.min(due, ticks?.next ?? Infinity) < Date.now() + SOON_MS)
      busy.push(`${name} ${formatKey(key)} is about to run again`);
  }
  const failing = keys.flatMap(({ function: name, key, failures, error }) =>
    failures ? { function: name, key: formatKey(key), error } : [],
  );
  return { busy, failing, position: String((await work.info()).state.last_seq) };
}
