import { CREATED, DELETED, type ObjectEvent } from "../events/object-event.ts";
import { GAP_KEY, OBJECT_KEYS, REDACTION_KEY } from "../events/records.ts";
import { inChunks } from "../loops/waiting.ts";
import { watchOf } from "../nats/subjects.ts";
import {
  noticeEntry,
  retentionGap,
  sightingOf,
  versionEntry,
  type Entry,
  type GapEntry,
  type Sighting,
} from "./entries.ts";
import { isWatched } from "./kinds.ts";
import { follows, lagOf } from "./lag.ts";
import { Lists } from "./lists.ts";
import { latestOf, type HistoryLog, type Period } from "./log.ts";
import { predecessorOf } from "./succession.ts";
import { isoTime } from "./time.ts";

export interface Timeline {
  /** Oldest first. */
  entries: Entry[];
  /** `limit` has left out earlier versions. */
  more: boolean;
}

/** An object's versions and the gaps among them, or undefined if nothing is known of it. `limit` keeps the newest. */
export async function timeline(
  log: HistoryLog,
  objectId: string,
  options: Period & { limit?: number } = {},
): Promise<Timeline | undefined> {
  const { sinceMs = -Infinity, untilMs = Infinity, limit = Infinity } = options;
  const predecessor = await predecessorOf(log, objectId);
  const startMs = Date.parse(predecessor?.gap.time ?? "");
  if (!predecessor || startMs <= sinceMs) return watchTimeline(log, objectId, options);
  const earlier = (most: number): Promise<Timeline | undefined> =>
    timeline(log, predecessor.id, { sinceMs, untilMs: Math.min(untilMs, startMs - 1), limit: most });
  const own = await watchTimeline(log, objectId, untilMs < startMs ? options : { ...options, sinceMs: startMs });
  if (own?.more) return own;
  const left = limit - (own?.entries.filter((entry) => "id" in entry).length ?? 0);
  const older = await earlier(left);
  if (own && left === 0) return { ...own, more: !!older?.more };
  if (!older?.entries.length) return (await watchTimeline(log, objectId, options)) ?? older;
  if (untilMs < startMs) return older;
  const known = older.entries.filter((entry) => entry.type !== "gap" || entry.reason !== "unwatched");
  return { entries: [...known, predecessor.gap, ...(own?.entries ?? [])], more: older.more };
}

async function watchTimeline(
  log: HistoryLog,
  objectId: string,
  { sinceMs = -Infinity, untilMs = Infinity, limit = Infinity }: Period & { limit?: number },
): Promise<Timeline | undefined> {
  const key = OBJECT_KEYS + objectId;
  const sightings: Sighting[] = [];
  /** The one before the first that is shown. */
  let prior: Sighting | undefined;
  let hasExpired = false;
  for await (const record of log.back(key, untilMs)) {
    hasExpired = record.pointers.length > 0;
    const sighting = sightingOf(record);
    // Delivery is at least once.
    if (sighting.event.id === sightings.at(-1)?.event.id) continue;
    if (record.timeMs < sinceMs || sightings.length >= limit) prior = sighting;
    else sightings.push(sighting);
    if (prior) break;
  }
  sightings.reverse();
  const more = !!prior && Date.parse(prior.event.time) >= sinceMs;

  const entries: Entry[] = [];
  if (!prior && sightings.length === 0) {
    const kept = await keptVersion(log, objectId);
    if (!kept && !(await log.around(key, untilMs)).after) return undefined;
    const timeMs = Date.parse(kept?.event.time ?? "");
    if (kept && timeMs >= sinceMs && timeMs <= untilMs) sightings.push(kept);
  }
  const [first] = sightings;
  const isWhole = first?.event.type === CREATED && first.event.origin === "watch" && first.sequence !== undefined;
  const isCut = log.trimmed && !prior && (hasExpired || !isWhole) && sinceMs < Date.parse(log.since);

  const lists = new Lists(log, watchOf(objectId));
  const described = await inChunks(
    [...sightings.entries()],
    async ([index, sighting]): Promise<Entry[]> => {
      const before = (sightings[index - 1] ?? prior)?.event;
      const { event } = sighting;
      const continues = before && before.type !== DELETED && before.uid === event.uid;
      // A cache that was begun anew lists every object again, changed or not.
      if (continues && event.type === CREATED && before.resourceversion === event.resourceversion) return [];
      const earlier = continues && event.type === CREATED ? before.data.object : undefined;
      return [gapBefore(event, before) ?? [], await versionEntry(log, sighting, earlier)].flat();
    },
    32,
  );
  entries.push(...described.flat());

  const latest = (sightings.at(-1) ?? prior)?.event;
  const lag = await lagOf(log, objectId, untilMs);
  const ending = lag ?? (latest && (await endingOf(log, objectId, latest, lists, untilMs)));
  if (ending && Date.parse(ending.time) >= sinceMs) entries.push(ending);
  const period = { sinceMs: more || isWhole ? Date.parse(first?.event.time ?? "") : sinceMs, untilMs };
  const isRedacted = sightings.some(({ redacted }) => redacted);
  for (const noticeKey of isRedacted ? [GAP_KEY, REDACTION_KEY] : [GAP_KEY]) {
    for (const record of await log.within(noticeKey, period)) insertByTime(entries, noticeEntry(record));
  }
  if (isCut)
    entries.splice(first && first.sequence === undefined && first.event.time < log.since ? 1 : 0, 0, retentionGap(log));
  return { entries, more };
}

/** An object's latest version where HISTORY has none: it is older than retention, or has not been copied yet. */
export async function keptVersion(log: HistoryLog, objectId: string): Promise<Sighting | undefined> {
  const { state, baseline } = log.streams;
  const event =
    (await latestOf<ObjectEvent>(state, objectId)) ?? (await latestOf<ObjectEvent>(baseline, OBJECT_KEYS + objectId));
  return event && { objectId, event };
}

function gapBefore(event: ObjectEvent, before: ObjectEvent | undefined): GapEntry | undefined {
  const { time, origin } = event;
  if (origin === "relist" || (origin === "list" && before)) {
    const wasReplaced = before && before.type !== DELETED && before.uid !== event.uid;
    const found = wasReplaced
      ? "the object was deleted and made anew"
      : "what follows happened, in one step or several,";
    return { type: "gap", time, reason: "relist", message: `${found} while the watch was interrupted` };
  }
  if (!before || follows(event, before)) return undefined;
  return { type: "gap", time, reason: "missing", message: "versions are missing here" };
}

/** Why nothing follows a version that is no deletion, unless it is simply the present one. */
async function endingOf(
  log: HistoryLog,
  objectId: string,
  latest: ObjectEvent,
  lists: Lists,
  untilMs: number,
): Promise<GapEntry | undefined> {
  if (latest.type === DELETED || (await latestOf(log.streams.state, objectId))) return undefined;
  if ((await log.around(OBJECT_KEYS + objectId, untilMs)).after) return undefined;
  const goneMs = await lists.freshStartAfter(Date.parse(latest.time));
  if (goneMs !== undefined) {
    const message = "the object was deleted at some time before this, while its kind was not watched";
    return goneMs <= untilMs ? { type: "gap", time: isoTime(goneMs), reason: "relist", message } : undefined;
  }
  if (await isWatched(log, watchOf(objectId))) return undefined;
  const message = "its kind is not watched now, so later changes are unknown";
  return { type: "gap", time: isoTime(Math.min(untilMs, log.openedAtMs)), reason: "unwatched", message };
}

function insertByTime(entries: Entry[], entry: Entry): void {
  entries.splice(entries.findLastIndex(({ time }) => time <= entry.time) + 1, 0, entry);
}
