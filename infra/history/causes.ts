import { keyOf, type Key } from "../../shared/index.ts";
import type { KeyRecord } from "../dispatcher/ledger.ts";
import { covers, ORDERS_KEY, type Orders } from "../dispatcher/orders.ts";
import { shardOf, type Cause, type EventCause } from "../dispatcher/work.ts";
import type { ObjectEvent } from "../events/object-event.ts";
import { identityOf, OBJECT_KEYS, runKey } from "../events/records.ts";
import { JetStreamError } from "../nats/bus.ts";
import { openRecords } from "../nats/layout.ts";
import { withKey } from "../nats/subjects.ts";
import { sightingOf, versionEntry, type GapEntry, type Sighting, type VersionEntry } from "./entries.ts";
import { lagOf } from "./lag.ts";
import { DISORDER_MS, latestOf, type HistoryLog } from "./log.ts";
import { authorOf, knownFunctions, runOf, type Run } from "./runs.ts";
import { idAt, predecessorOf } from "./succession.ts";
import { isoTime } from "./time.ts";
import { keptVersion } from "./timeline.ts";

const MOST_NODES = 60;
const MOST_CAUSES = 8;
const MOST_RETRIES = 100;
const MOST_ERRORS = 5;

/** A run without its reads and the bodies of its writes. */
export type RunSummary = Omit<Run, "reads">;

export type CauseNode =
  | { id: string; type: "change"; change: VersionEntry }
  /** `attempts` counts this run and the failed ones just before it, whose causes it has taken over. */
  | { id: string; type: "run"; run: RunSummary; attempts: number }
  /** Where a chain ends in something other than a change. `unknown`: the record is gone. `more`: it was cut short. */
  | {
      id: string;
      type: "origin";
      reason: Exclude<Cause["type"], "event"> | "unknown" | "more";
      message: string;
    };

/** From cause to effect: a change `enqueued` a run, a run `wrote` a change, and an origin `led` to either. */
export interface CauseEdge {
  from: string;
  to: string;
  type: "enqueued" | "wrote" | "led";
}

/** How a function stands with the object's key. */
export interface KeyStanding {
  service: string;
  function: string;
  key: Key;
  lastRun: RunSummary;
  /** Failures in a row; 0 if the key is not failing. */
  failures: number;
  /** The latest failed runs, newest first. */
  errors: { time: string; outcome: string; error?: string }[];
  /** Its retry, timer or tick. A failing key without one waits for a change. */
  nextRun?: string;
  setAside: boolean;
  /** Since when the key or its function is paused. */
  paused?: string;
}

export interface CauseGraph {
  /** The id of the change that is explained. */
  root: string;
  nodes: CauseNode[];
  edges: CauseEdge[];
  /** The functions that reconcile the object. Empty when a past time is explained. */
  keys: KeyStanding[];
  /** Changes to the object have not reached the log. */
  behind?: GapEntry;
}

const ORIGINS = {
  sweep:
    "a sweep: the function's code or settings were new, its kind had just been listed, or the API server had restarted",
  requeue: "a timer that an earlier run had set",
  retry: "a retry of an earlier run",
  takeover: "a takeover from a replica that had died",
  trigger: "a manual trigger",
};

function originOf(cause: Exclude<Cause, EventCause>): string {
  if (cause.type === "tick") return `its schedule's tick of ${cause.time}`;
  return cause.type === "trigger" && cause.all ? `${ORIGINS.trigger} of all its keys` : ORIGINS[cause.type];
}

/** Why an object is as it is, or was at a time. `eventId` picks among changes of that very time. Undefined if unknown. */
export async function explain(
  log: HistoryLog,
  askedId: string,
  atMs?: number,
  eventId?: string,
): Promise<CauseGraph | undefined> {
  const objectId = await idAt(log, askedId, atMs ?? Infinity);
  const twins = eventId && atMs ? await log.within(OBJECT_KEYS + objectId, { sinceMs: atMs, untilMs: atMs }) : [];
  const before =
    twins.find((record) => record.event<ObjectEvent>().id === eventId) ??
    (await log.around(OBJECT_KEYS + objectId, atMs ?? Infinity)).before;
  const root = before ? sightingOf(before) : await keptVersion(log, objectId);
  const predecessor = root ? undefined : await predecessorOf(log, objectId);
  if (predecessor) return explain(log, predecessor.id, atMs);
  if (!root || Date.parse(root.event.time) > (atMs ?? Infinity)) return undefined;

  const nodes = new Map<string, CauseNode>();
  const edges: CauseEdge[] = [];
  function addOrigin(to: string, reason: (CauseNode & { type: "origin" })["reason"], message: string): void {
    const id = `${to}/${reason}`;
    if (!nodes.has(id)) edges.push({ from: id, to, type: "led" });
    nodes.set(id, { id, type: "origin", reason, message });
  }

  // Breadth first, so that a limit cuts off what is furthest away.
  const queue = [root];
  const queued = new Set([root.event.id]);
  for (const sighting of queue) {
    const { id } = sighting.event;
    const change = await versionEntry(log, sighting);
    nodes.set(id, { id, type: "change", change });
    const { managers } = change.writer;
    const isOurs = managers.some((manager) => manager.startsWith("watchbill/"));
    if (managers.length > 0 && !isOurs) continue;
    if (nodes.size >= MOST_NODES) {
      addOrigin(id, "more", "earlier causes are left out");
      continue;
    }
    const run = await authorOf(log, sighting.objectId, sighting.event);
    if (!run) {
      if (isOurs) addOrigin(id, "unknown", "a run that is not in the log");
      continue;
    }
    edges.push({ from: run.id, to: id, type: "wrote" });
    if (nodes.has(run.id)) continue;

    const attempts = run.causes.some(({ type }) => type === "retry") ? await attemptsUpTo(log, run) : [run];
    nodes.set(run.id, { id: run.id, type: "run", run: summaryOf(run), attempts: attempts.length });
    const causes = attempts.toReversed().flatMap((attempt) => attempt.causes.map((cause) => ({ cause, attempt })));
    const events = causes.flatMap(({ cause, attempt }) => (cause.type === "event" ? { cause, attempt } : []));
    for (const { cause, attempt } of causes) {
      const isExplained = cause.type === "retry" && attempt !== attempts.at(-1);
      if (cause.type !== "event" && !isExplained) addOrigin(run.id, cause.type, originOf(cause));
    }
    if (events.length > MOST_CAUSES) addOrigin(run.id, "more", `${events.length - MOST_CAUSES} earlier changes`);
    for (const { cause, attempt } of events.slice(-MOST_CAUSES)) {
      const found = await findEvent(log, cause, Date.parse(attempt.startedAt));
      if (!found) addOrigin(run.id, "unknown", "a change that is not in the log");
      else if (!edges.some(({ from, to }) => from === cause.id && to === run.id)) {
        edges.push({ from: cause.id, to: run.id, type: "enqueued" });
        if (!queued.has(cause.id)) queue.push(found);
        queued.add(cause.id);
      }
    }
  }
  const keys = atMs === undefined ? await standings(log, objectId, keyOf(root.event.data.object)) : [];
  const behind = await lagOf(log, objectId, atMs);
  return { root: root.event.id, nodes: [...nodes.values()], edges, keys, ...(behind && { behind }) };
}

function summaryOf({ reads, ...run }: Run): RunSummary {
  return { ...run, writes: run.writes.map(({ body, ...write }) => write) };
}

function hasFailed({ outcome }: Run): boolean {
  return outcome !== "done" && outcome !== "gone";
}

/** A run and the failed ones just before it, newest first. */
async function attemptsUpTo(log: HistoryLog, run: Run, most = MOST_RETRIES): Promise<Run[]> {
  const attempts = [run];
  for await (const record of log.back(runKey(`${run.service}.${run.function}`, run.key), Date.parse(run.time))) {
    if (record.sequence >= run.sequence) continue;
    const earlier = runOf(record);
    if (!hasFailed(earlier) || attempts.push(earlier) >= most) break;
  }
  return attempts;
}

async function findEvent(log: HistoryLog, cause: EventCause, startedMs: number): Promise<Sighting | undefined> {
  // The second look is for a bridge whose clock is ahead.
  for (const untilMs of [startedMs, startedMs + DISORDER_MS]) {
    for await (const record of log.back(OBJECT_KEYS + cause.object, untilMs)) {
      const { id, statesequence } = record.event<ObjectEvent>();
      if (id === cause.id) return sightingOf(record);
      if (Number(statesequence) < cause.stateSequence && record.timeMs < startedMs) break;
    }
  }
  return undefined;
}

async function standings(log: HistoryLog, objectId: string, key: Key): Promise<KeyStanding[]> {
  const found = await Promise.all(
    (await knownFunctions(log)).map(async ({ service, function: fn }): Promise<KeyStanding[]> => {
      const { before } = await log.around(runKey(`${service}.${fn}`, key), Infinity);
      const run = before && runOf(before);
      // Objects of other kinds may have the same name. A function reads the one that it reconciles first.
      const [read] = run?.reads ?? [];
      const subject = read ? "object" in read && read.object : run?.causes.find((one) => one.type === "event")?.object;
      if (!run || !subject || identityOf(subject) !== identityOf(objectId)) return [];

      const records = await openRecords(log.streams.history.bus, "read", service).catch(
        JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND),
      );
      const stored = await latestOf<KeyRecord>(records, withKey(`shard.${shardOf(fn, key)}.key.${fn}`, key));
      const failed = hasFailed(run) ? await attemptsUpTo(log, run, MOST_ERRORS) : [];
      const errors: KeyStanding["errors"] = failed.map(({ time, outcome, error }) => ({ time, outcome, error }));
      if (stored?.setAside) errors.unshift({ time: run.time, outcome: "set-aside", error: stored.error });
      const standing = { service, function: fn, key, lastRun: summaryOf(run), errors, setAside: !!stored?.setAside };
      const orders = await latestOf<Orders>(records, ORDERS_KEY);
      const paused = orders?.pauses.find((pause) => covers(pause, fn, key))?.since;
      const due = Math.min(stored?.due || Infinity, (!stored?.setAside && stored?.ticks?.next) || Infinity);
      const nextRun = due < Infinity && !paused ? isoTime(due) : undefined;
      return [{ ...standing, failures: stored?.failures ?? failed.length, nextRun, paused }];
    }),
  );
  return found.flat();
}
