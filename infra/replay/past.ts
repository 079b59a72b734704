import { LRUCache } from "lru-cache";
import type { KubeObject } from "../../shared/index.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { findVersion, HistoryError, kindAt, objectAt, type HistoryLog } from "../history/index.ts";
import { DISORDER_MS, latestOf } from "../history/log.ts";
import { watchOf } from "../nats/subjects.ts";
import { checkpointKey, objectsOf, type Checkpoint } from "../state/checkpoint.ts";
import type { Past, Step, WatchFacts } from "./protocol.ts";

/** What one run wrote, the next reads, and many read the same shared objects. */
const VERSIONS_KEPT = 1000;

/** Answers the sealed process from the audit log, for runs within a period. */
export function pastOf(log: HistoryLog, period: { sinceMs: number; untilMs: number }, signal: AbortSignal): Past {
  const known = new Map<string, Promise<WatchFacts | undefined>>();
  const versions = new LRUCache<string, Promise<KubeObject | undefined>>({ max: VERSIONS_KEPT });

  async function readFacts(watchId: string): Promise<WatchFacts | undefined> {
    const checkpoint = await latestOf<Checkpoint>(log.streams.state, checkpointKey(watchId));
    const listed = (await log.catalogue()).watches[watchId];
    if (!listed) return checkpoint && { served: checkpoint.served, secret: checkpoint.secret, recordedSince: Infinity };
    const { since, ...resource } = listed;
    const recordedSince = Date.parse(since ?? log.since);
    return { resource, served: checkpoint?.served ?? true, secret: checkpoint?.secret ?? [], recordedSince };
  }

  function facts(watchId: string): Promise<WatchFacts | undefined> {
    const found = known.get(watchId) ?? readFacts(watchId);
    known.set(watchId, found);
    return found;
  }

  const isRecorded = async (objectId: string): Promise<boolean> => !!(await facts(watchOf(objectId)))?.resource;

  return {
    facts,
    async version(objectId, version) {
      if (!(await isRecorded(objectId))) return undefined;
      const name = `${objectId} ${version.uid} ${version.resourceVersion}`;
      const found = versions.get(name) ?? findVersion(log, objectId, version).then((snapshot) => snapshot?.object);
      versions.set(name, found);
      return found;
    },
    async at(objectId, time) {
      if (!(await isRecorded(objectId))) return "unknown";
      try {
        const snapshot = await objectAt(log, objectId, time);
        return snapshot?.doubt ? "unknown" : snapshot?.object;
      } catch (error) {
        if (error instanceof HistoryError) return "unknown";
        throw error;
      }
    },
    async steps(watch) {
      const { recordedSince = Infinity } = (await facts(watch)) ?? {};
      if (recordedSince === Infinity) return [];
      // A run may have begun before the period, and on a cache that lagged.
      const sinceMs = Math.max(period.sinceMs - DISORDER_MS, recordedSince, log.trimmed ? Date.parse(log.since) : 0);
      const before = await kindAt(log, { watch }, sinceMs, signal);
      const steps: Step[] = before.map(({ object }) => ({ object, deleted: false, time: 0, sequence: 0 }));
      const within = { sinceMs, untilMs: period.untilMs + DISORDER_MS };
      for await (const batch of log.scan(OBJECT_KEYS + objectsOf(watch), signal, within)) {
        for (const record of batch) {
          const { type, data, statesequence } = record.event<ObjectEvent>();
          const sequence = Number(statesequence);
          steps.push({ object: data.object, deleted: type === DELETED, time: record.timeMs, sequence });
        }
      }
      return steps;
    },
  };
}
