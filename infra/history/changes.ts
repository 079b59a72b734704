import { LRUCache } from "lru-cache";
import { formatKind, type KubeObject } from "../../shared/index.ts";
import type { Baseline } from "../audit/baseline.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { GAP_KEY, LIST_KEYS, LISTED, OBJECT_KEYS, REDACTION_KEY, type ListEvent } from "../events/records.ts";
import { inChunks, pause } from "../loops/waiting.ts";
import { token, watchOf } from "../nats/subjects.ts";
import { noticeEntry, retentionGap, sightingOf, versionEntry, type Entry } from "./entries.ts";
import type { KnownKind } from "./kinds.ts";
import { lagUnder } from "./lag.ts";
import { DISORDER_MS, HistoryLog, latestOf, matcherOf, type Period } from "./log.ts";
import { isFromFirstList, type LogRecord } from "./record.ts";
import { predecessorOf, watchesFor } from "./succession.ts";

/** A change's verdict and run reach the log a little after the change does. */
const SETTLE_MS = 300;
const FIRST_REACH = 1000;
const EVENTS_REMEMBERED = 50_000;

/** What is left out may be anything. */
export interface Scope {
  kind?: KnownKind;
  namespace?: string;
  name?: string;
}

/** The changes to many objects within a period, with gaps, oldest first and in batches. `limit` keeps the newest. */
export async function* changes(
  log: HistoryLog,
  scope: Scope,
  { limit, ...period }: Period & { limit?: number },
  signal: AbortSignal,
): AsyncGenerator<Entry[]> {
  const { watches, isShown } = await viewOf(log, scope);
  const { kind } = scope;
  const anyWatch =
    kind && watches.length > 1 ? { ...kind, watch: kind.watch.split(".").with(2, "*").with(4, "*").join(".") } : kind;
  const filter = filterOf({ ...scope, kind: anyWatch });
  const newest = limit ? await newestOf(log, filter, isShown, period, limit, signal) : [];
  if (newest.length === limit) period.sinceMs = newest[0]?.timeMs;
  if (log.trimmed && (period.sinceMs ?? 0) < Date.parse(log.since)) yield [retentionGap(log)];
  const describe = describer(isShown);
  const keys = [GAP_KEY, REDACTION_KEY, ...watches.map((watch) => LIST_KEYS + watch)];
  const notices = (await Promise.all(keys.map((key) => log.within(key, period)))).flat();
  notices.sort((a, b) => a.sequence - b.sequence);
  for await (const batch of limit ? [newest] : log.scan(filter, signal, period)) {
    const end = batch.at(-1)?.sequence ?? 0;
    const due = notices.splice(0, notices.findLastIndex(({ sequence }) => sequence < end) + 1);
    yield await describe(
      log,
      [...due, ...batch].sort((a, b) => a.sequence - b.sequence),
    );
  }
  yield await describe(log, notices);
  const lag = await lagUnder(log, filterOf(scope).slice(OBJECT_KEYS.length), period.untilMs, signal);
  if (lag) yield [lag];
}

/** The changes that come after the log was opened, until the signal aborts. */
export async function* followChanges(log: HistoryLog, scope: Scope, signal: AbortSignal): AsyncGenerator<Entry[]> {
  const describe = describer((await viewOf(log, scope)).isShown);
  const isChange = matcherOf(filterOf(scope));
  const isList = matcherOf(`${LIST_KEYS}${scope.kind?.watch ?? ">"}`);
  // One filter cannot cover both changes and gaps before NATS 2.10.
  for await (const batch of log.follow(">", signal)) {
    const records = batch.filter(({ key }) => isChange(key) || isList(key) || key === GAP_KEY || key === REDACTION_KEY);
    const last = records.at(-1);
    if (!last) continue;
    await pause(Math.min(SETTLE_MS, last.storedAtMs + SETTLE_MS - Date.now()), signal);
    yield await describe(await HistoryLog.of(log.streams), records);
  }
}

export function filterOf({ kind, namespace, name }: Scope): string {
  const within = kind && !kind.namespaced ? token() : namespace ? token(namespace) : "*";
  return `${OBJECT_KEYS}${kind?.watch ?? "*.*.*.*.*"}.${within}.${name ? token(name) : "*"}`;
}

/** Looks ever further back, so that the last few changes do not cost the whole log. */
async function newestOf(
  log: HistoryLog,
  filter: string,
  isShown: View["isShown"],
  period: Period,
  limit: number,
  signal: AbortSignal,
): Promise<LogRecord[]> {
  for (let reach = FIRST_REACH; ; reach *= 8) {
    const after = Math.max(0, log.last - reach);
    let newest: LogRecord[] = [];
    for await (const batch of log.scan(filter, signal, { ...period, after })) {
      const repeats = await inChunks(batch, async (record) => isRepeat(record, await earlierOf(log, record)));
      newest = [...newest, ...batch.filter((record, index) => !repeats[index] && isShown(record))].slice(-limit);
    }
    const isPastStart = async (): Promise<boolean> =>
      period.sinceMs !== undefined && ((await log.at(after))?.timeMs ?? Infinity) < period.sinceMs - DISORDER_MS;
    if (newest.length === limit || after < log.first || (await isPastStart())) return newest;
  }
}

/** A cache that was begun anew lists every object again. This gives the version that was known before. */
async function earlierOf(log: HistoryLog, record: LogRecord): Promise<KubeObject | undefined> {
  if (!isFromFirstList(record)) return undefined;
  const { id, uid } = record.event<ObjectEvent>();
  let before =
    record.pointers.length > 0
      ? (await log.around(record.key, record.timeMs - 1)).before?.event<ObjectEvent>()
      : undefined;
  if (!before && log.trimmed) {
    const kept = await latestOf<Baseline>(log.streams.baseline, record.key);
    before = [kept, kept?.earlier].find((one) => one && one.id !== id && Date.parse(one.time) < record.timeMs);
  }
  return before?.type !== DELETED && before?.uid === uid ? before.data.object : undefined;
}

function isRepeat(record: LogRecord, earlier: KubeObject | undefined): boolean {
  return !!earlier && earlier.metadata.resourceVersion === record.event<ObjectEvent>().resourceversion;
}

interface View {
  watches: string[];
  /** A kind that is watched in two ways has each change twice, and the watch that says more is the one to show. */
  isShown: (record: LogRecord) => boolean;
}

async function viewOf(log: HistoryLog, { kind, namespace }: Scope): Promise<View> {
  const ends = await watchesFor(log, kind);
  const known = (await log.catalogue()).watches;
  return {
    watches: [...ends.keys()].filter((watch) => !!kind || !namespace || known[watch]?.namespaced),
    isShown(record) {
      const prefix = [OBJECT_KEYS, LIST_KEYS].find((one) => record.key.startsWith(one));
      const endMs = prefix ? ends.get(watchOf(record.key.slice(prefix.length))) : Infinity;
      return endMs === undefined ? !kind : record.timeMs < endMs;
    },
  };
}

function describer(isShown: View["isShown"]): (log: HistoryLog, records: LogRecord[]) => Promise<Entry[]> {
  const seen = new LRUCache<string, true>({ max: EVENTS_REMEMBERED });

  async function describe(log: HistoryLog, record: LogRecord): Promise<Entry | undefined> {
    if (!isShown(record)) return undefined;
    if (record.key.startsWith(LIST_KEYS)) {
      const event = record.event<ListEvent>();
      if (event.type !== LISTED) return undefined;
      const watch = record.key.slice(LIST_KEYS.length);
      if ((await log.catalogue()).watches[watch]?.since === event.time) return (await predecessorOf(log, watch))?.gap;
      const message = `${formatKind(event.data)} was listed again; changes before this may be missing or joined`;
      return { type: "gap", time: event.time, reason: "relist", message };
    }
    if (!record.key.startsWith(OBJECT_KEYS)) return noticeEntry(record);
    const sighting = sightingOf(record);
    if (seen.has(sighting.event.id)) return undefined;
    seen.set(sighting.event.id, true);
    const earlier = await earlierOf(log, record);
    return isRepeat(record, earlier) ? undefined : versionEntry(log, sighting, earlier);
  }
  return async (log, records) =>
    (await inChunks(records, (record) => describe(log, record), 64)).flatMap((entry) => entry ?? []);
}
