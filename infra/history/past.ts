import type { KubeObject } from "../../shared/index.ts";
import { PROGRESS_KEY, type Baseline, type Progress } from "../audit/baseline.ts";
import { CREATED, DELETED, isAbridged, type ObjectEvent } from "../events/object-event.ts";
import { GAP_KEY, OBJECT_KEYS } from "../events/records.ts";
import { inChunks } from "../loops/waiting.ts";
import { token, watchOf } from "../nats/subjects.ts";
import { REDACTED } from "../secrets/redact.ts";
import { HistoryError } from "./errors.ts";
import { isWatched, kindLabel } from "./kinds.ts";
import { follows } from "./lag.ts";
import { Lists } from "./lists.ts";
import { DISORDER_MS, latestOf, type HistoryLog } from "./log.ts";
import { LogRecord } from "./record.ts";
import { secretsOf } from "./secrets.ts";
import { idAt } from "./succession.ts";
import { isoTime } from "./time.ts";

/** An object as it was. */
export interface Snapshot {
  object: KubeObject;
  /** Why it may have been otherwise at that time. */
  doubt?: string;
  /** Why it is not the whole object. */
  incomplete?: "metadata-only" | "too-large" | "redacted";
}

/** What is known of an object on both sides of a time. */
interface Evidence {
  before?: ObjectEvent;
  after?: ObjectEvent;
  cached?: ObjectEvent;
  baseline?: Baseline;
}

/** An object at a time, or undefined if it did not exist. Throws if the log does not reach back that far. */
export async function objectAt(log: HistoryLog, askedId: string, timeMs: number): Promise<Snapshot | undefined> {
  const objectId = await idAt(log, askedId, timeMs);
  const judge = await judgeFor(log, watchOf(objectId), timeMs);
  const [{ before, after }, cached] = await Promise.all([
    log.around(OBJECT_KEYS + objectId, timeMs),
    latestOf<ObjectEvent>(log.streams.state, objectId),
  ]);
  const baseline = before ? undefined : await latestOf<ObjectEvent>(log.streams.baseline, OBJECT_KEYS + objectId);
  return judge({ before: before?.event(), after: after?.event(), cached, baseline });
}

/** All objects of a watch at a time, by namespace and name. It reads all of the kind's records. */
export async function kindAt(
  log: HistoryLog,
  { watch: asked, namespace }: { watch: string; namespace?: string },
  timeMs: number,
  signal: AbortSignal,
): Promise<Snapshot[]> {
  const watch = await idAt(log, asked, timeMs);
  const judge = await judgeFor(log, watch, timeMs);
  const { state, baseline } = log.streams;
  const filter = `${watch}.${namespace ? token(namespace) : "*"}.*`;
  const found = new Map<string, Partial<Record<keyof Evidence, string>>>();
  const evidenceOf = (id: string): Partial<Record<keyof Evidence, string>> =>
    found.get(id) ?? found.set(id, {}).get(id) ?? {};

  for await (const batch of log.scan(OBJECT_KEYS + filter, signal)) {
    for (const record of batch) {
      const evidence = evidenceOf(record.key);
      if (record.timeMs <= timeMs) evidence.before = record.body;
      else evidence.after ??= record.body;
    }
  }
  // An object that has records in HISTORY on both sides needs no other source.
  for (const [stream, source, prefix] of [
    [state, "cached", ""],
    [baseline, "baseline", OBJECT_KEYS],
  ] as const) {
    for await (const batch of stream?.scan(prefix + filter, signal) ?? []) {
      for (const { key, body } of batch.map((delivery) => LogRecord.delivered(stream ?? baseline, delivery))) {
        const evidence = evidenceOf(OBJECT_KEYS + key.slice(prefix.length));
        if (!evidence.before || (!evidence.after && source === "cached")) evidence[source] = body;
      }
    }
  }
  const snapshots = await inChunks([...found], ([id, bodies]) => {
    found.delete(id);
    return judge(Object.fromEntries(Object.entries(bodies).map(([side, body]) => [side, JSON.parse(body) as object])));
  });
  const order = (a = "", b = ""): number => (a < b ? -1 : a > b ? 1 : 0);
  return snapshots
    .flatMap((snapshot) => snapshot ?? [])
    .sort(
      ({ object: { metadata: a } }, { object: { metadata: b } }) =>
        order(a.namespace, b.namespace) || order(a.name, b.name),
    );
}

/** One version of an object, if the log still has it. `nearMs`, a time at which it was current, makes that quick. */
export async function findVersion(
  log: HistoryLog,
  objectId: string,
  { uid, resourceVersion, nearMs }: { uid: string; resourceVersion: string; nearMs?: number },
): Promise<Snapshot | undefined> {
  const key = OBJECT_KEYS + objectId;
  const secrets = await secretsOf(log);
  const pick = (event: ObjectEvent | undefined): Snapshot | undefined => {
    const object = [event?.data.object, event?.data.previous].find(
      (version) => version?.metadata.uid === uid && version.metadata.resourceVersion === resourceVersion,
    );
    return object && snapshotOf(secrets.object(objectId, object), watchOf(objectId));
  };
  let found: Snapshot | undefined;
  async function* candidates(): AsyncGenerator<ObjectEvent | undefined> {
    if (nearMs !== undefined) {
      const { before, after } = await log.around(key, nearMs);
      yield* [before?.event<ObjectEvent>(), after?.event<ObjectEvent>()];
    }
    for await (const record of log.back(key, (nearMs ?? Infinity) + DISORDER_MS)) yield record.event();
    yield latestOf<ObjectEvent>(log.streams.state, objectId);
    yield latestOf<ObjectEvent>(log.streams.baseline, key);
  }
  for await (const event of candidates()) {
    // Another event may have had room for all of it.
    found = pick(event) ?? found;
    if (found && found.incomplete !== "too-large") break;
  }
  return found;
}

/** Throws unless the log reaches back to a time. */
export async function checkReach(log: HistoryLog, timeMs: number, asked?: string): Promise<void> {
  const watch = asked && (await idAt(log, asked, timeMs));
  const refuse = (why: string): HistoryError =>
    new HistoryError("before-retention", `${isoTime(timeMs)} is before ${why}`);
  if (log.trimmed && timeMs < Date.parse(log.since)) {
    throw refuse(`the oldest record that retention has kept, from ${log.since}`);
  }
  const since = (watch && (await log.catalogue()).watches[watch]?.since) || undefined;
  if (watch && since && timeMs < Date.parse(since)) {
    throw refuse(`${await kindLabel(log, watch)} was first recorded, at ${since}`);
  }
  if (!since && timeMs < Date.parse(log.since) - DISORDER_MS) throw refuse(`the audit log began, at ${log.since}`);
}

async function judgeFor(
  log: HistoryLog,
  watch: string,
  timeMs: number,
): Promise<(evidence: Evidence) => Promise<Snapshot | undefined>> {
  await checkReach(log, timeMs, watch);
  const lists = new Lists(log, watch);
  const [watched, progress, secrets] = await Promise.all([
    isWatched(log, watch),
    latestOf<Progress>(log.streams.baseline, PROGRESS_KEY),
    secretsOf(log),
  ]);
  let gaps: Promise<LogRecord[]> | undefined;
  const isLossless = async (): Promise<boolean> =>
    (await (gaps ??= log.within(GAP_KEY, { sinceMs: timeMs }))).length === 0;
  const timeOf = (event: ObjectEvent): number => Date.parse(event.time);
  // The stamp is rounded down to a second.
  const existed = ({ metadata }: KubeObject): boolean => Date.parse(metadata.creationTimestamp ?? "") + 1000 <= timeMs;
  const as = (object: KubeObject, doubt?: string): Snapshot => snapshotOf(secrets.object(watch, object), watch, doubt);
  /** A list in between that found nothing new shows that the interruption came later. */
  const ifUnseen = async (foundMs: number, what: string, ownLists: number): Promise<string | undefined> =>
    (await lists.between(timeMs, foundMs)) > ownLists
      ? undefined
      : `it was ${what} at an unknown time before ${isoTime(foundMs)}, while the watch was interrupted`;

  return async ({ before, after, cached, baseline }) => {
    // A cache that was rewound knows less than the log.
    if (cached && !after && (!before || timeOf(cached) >= timeOf(before))) {
      if (timeOf(cached) <= timeMs) return cached.type === DELETED ? undefined : as(cached.data.object);
      after = cached;
    }
    const kept = before ? undefined : [baseline, baseline?.earlier].find((one) => one && timeOf(one) <= timeMs);
    before ??= kept;
    const last = before?.type === DELETED ? undefined : before;
    const isStale = !!kept && kept.time < (progress?.lapsedAt ?? "");

    if (after && last && follows(after, last)) {
      const isCertain = after.origin === "watch" || after.type === CREATED;
      const what = after.type === DELETED ? "deleted" : "changed";
      return as(last.data.object, isCertain ? undefined : await ifUnseen(timeOf(after), what, 1));
    }
    if (after && after.type !== CREATED) {
      const prior = after.data.previous ?? after.data.object;
      const doubt = `versions before ${after.time} are missing from the log`;
      const isLater = Date.parse(prior.metadata.creationTimestamp ?? "") > timeMs;
      if (last && (!isStale || isLater)) return as(last.data.object, doubt);
      if (isLater) return undefined;
      // Retention explains the missing record only if the log has all that came after the time.
      const hasExpired = log.trimmed && (!before || isStale) && after !== cached && existed(prior);
      if (!hasExpired || !(await isLossless())) return as(prior, doubt);
      return as(prior, after.origin === "watch" ? undefined : await ifUnseen(timeOf(after), "changed", 1));
    }
    if (after && after.uid === last?.uid) return as(last.data.object, await ifUnseen(timeOf(after), "changed", 1));
    if (after && after.origin !== "watch" && existed(after.data.object)) {
      return as(after.data.object, `it was first seen at ${after.time}, and may have been different before`);
    }
    if (!last) return undefined;

    const goneMs = await lists.freshStartAfter(timeOf(last));
    if (goneMs !== undefined) {
      return goneMs <= timeMs ? undefined : as(last.data.object, await ifUnseen(goneMs, "deleted", 0));
    }
    if (!watched) return as(last.data.object, "its kind is not watched now, and this is the last version seen");
    return as(last.data.object, after || isStale ? "later versions are missing from the log" : undefined);
  };
}

function snapshotOf(object: KubeObject, watch: string, doubt?: string): Snapshot {
  const isRedacted = (): boolean => JSON.stringify(object).includes(REDACTED);
  const cut = watch.endsWith(".metadata") ? "metadata-only" : isAbridged(object) ? "too-large" : undefined;
  const incomplete = cut ?? (isRedacted() ? "redacted" : undefined);
  return { object, ...(doubt && { doubt }), ...(incomplete && { incomplete }) };
}
