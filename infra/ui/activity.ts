import type { VerdictEvent } from "../admission/verdict-log.ts";
import type { ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { sightingOf, versionEntry } from "../history/entries.ts";
import { openLog, type HistoryLog, type Run, type VersionEntry } from "../history/index.ts";
import type { LogRecord } from "../history/record.ts";
import { runOf } from "../history/runs.ts";
import { hasEffect } from "../host/protocol.ts";
import { createController } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { kindIn, watchOf, withKey } from "../nats/subjects.ts";

export const BUCKET_MS = 5000;
const BUCKETS = 60;
const RUNS_KEPT = 25;
const CHANGES_KEPT = 12;
/** On a quiet cluster, the latest runs and changes are looked for among this many records. */
const LOOK_BACK = 500;
const IDLE_MS = 60_000;

export interface Bucket {
  calls: number;
  /** Runs that failed, or requests that were denied or could not be judged. */
  failed: number;
}

export interface RecentRun extends Pick<Run, "id" | "key" | "startedAt" | "durationMs" | "outcome" | "error"> {
  /** The object that it reconciled, if any. */
  objectId?: string;
  causes: string[];
  writes: number;
}

export interface FunctionActivity {
  service: string;
  function: string;
  admits: boolean;
  /** The id of the watch whose objects it reconciles. */
  watch?: string;
  /** Oldest first. The last is still filling. */
  buckets: Bucket[];
  /** Newest first. */
  runs: RecentRun[];
}

interface Tally {
  admits: boolean;
  buckets: Map<number, Bucket>;
  runs: RecentRun[];
}

/** The last few minutes of the audit log, followed for as long as someone keeps asking. */
export class Activity {
  readonly #functions = new Map<string, Tally>();
  readonly #stop = createController();
  readonly #idle = setTimeout(() => this.close(), IDLE_MS).unref();
  #changes: LogRecord[] = [];
  readonly #loaded: Promise<void>;

  constructor(bus: Bus) {
    this.#loaded = openLog(bus).then(async (log) => {
      await this.#load(log);
      void this.#follow(log).catch(() => this.close());
    });
    this.#loaded.catch(() => this.close());
  }

  /** It has gone idle or lost its place, so a new one is needed. */
  get closed(): boolean {
    return this.#stop.signal.aborted;
  }

  async read(log: HistoryLog): Promise<{ functions: FunctionActivity[]; changes: VersionEntry[] }> {
    this.#idle.refresh();
    await this.#loaded;
    const first = bucketOf(Date.now()) - BUCKETS + 1;
    const functions = [...this.#functions].map(([name, { admits, buckets, runs }]) => {
      const [service = "", fn = ""] = name.split(".");
      const recent = Array.from({ length: BUCKETS }, (_, at) => buckets.get(first + at) ?? { calls: 0, failed: 0 });
      const objectId = runs.find((run) => run.objectId)?.objectId;
      return {
        service,
        function: fn,
        admits,
        watch: objectId && watchOf(objectId),
        buckets: recent,
        runs: runs.toReversed(),
      };
    });
    const changes = await Promise.all(this.#changes.toReversed().map((one) => versionEntry(log, sightingOf(one))));
    // The page names the fields, and values can be large.
    const brief = changes.map((entry) => ({ ...entry, changes: entry.changes.map(({ path }) => ({ path })) }));
    return { functions, changes: brief };
  }

  close(): void {
    clearTimeout(this.#idle);
    this.#stop.abort();
  }

  async #load(log: HistoryLog): Promise<void> {
    const sinceMs = Date.now() - BUCKETS * BUCKET_MS;
    const after = Math.max(log.first - 1, log.last - LOOK_BACK);
    const isBusy = ((await log.at(after))?.timeMs ?? 0) > sinceMs;
    for await (const batch of log.scan(">", this.#stop.signal, isBusy ? { sinceMs } : { after })) this.#note(batch);
  }

  async #follow(log: HistoryLog): Promise<void> {
    for await (const batch of log.follow(">", this.#stop.signal)) this.#note(batch);
  }

  #note(records: LogRecord[]): void {
    for (const record of records) {
      if (record.key.startsWith("run.")) this.#noteRun(runOf(record), record.timeMs);
      if (!record.key.startsWith("verdict.")) continue;
      const { data } = record.event<VerdictEvent>();
      this.#count(`${data.service}.${data.function}`, record.timeMs, data.outcome !== "allowed").admits = true;
    }
    const latest: LogRecord[] = [];
    const seen = new Set<string>();
    for (const record of [...this.#changes, ...records].reverse()) {
      if (latest.length === CHANGES_KEPT) break;
      const event = record.key.startsWith(OBJECT_KEYS) ? record.event<ObjectEvent>() : undefined;
      // A first list is no news, and a kind that is watched in two ways has each change twice.
      if (!event || event.origin === "list" || seen.has(event.uid + event.resourceversion)) continue;
      seen.add(event.uid + event.resourceversion);
      latest.unshift(record);
    }
    this.#changes = latest;
  }

  #noteRun(run: Run, timeMs: number): void {
    const { id, key, startedAt, durationMs, outcome, error, reads } = run;
    const failed = outcome !== "done" && outcome !== "gone" && outcome !== "conflict";
    const { runs } = this.#count(`${run.service}.${run.function}`, timeMs, failed);
    // A function reads the object that it reconciles first.
    const read = reads[0] && "object" in reads[0] ? reads[0].object : undefined;
    const objectId = read?.endsWith(withKey("", key)) ? read : undefined;
    const causes = run.causes.map((cause) => (cause.type === "event" ? kindIn(cause.object) : cause.type));
    const writes = run.writes.filter(hasEffect).length;
    const recent = { id, key, startedAt, durationMs, outcome, error, objectId, causes: [...new Set(causes)], writes };
    if (runs.push(recent) > RUNS_KEPT) runs.shift();
  }

  #count(name: string, timeMs: number, failed: boolean): Tally {
    const tally: Tally = this.#functions.get(name) ?? { admits: false, buckets: new Map(), runs: [] };
    this.#functions.set(name, tally);
    const { buckets } = tally;
    const at = bucketOf(timeMs);
    if (!buckets.has(at)) for (const old of buckets.keys()) if (old < at - BUCKETS) buckets.delete(old);
    const before = buckets.get(at) ?? { calls: 0, failed: 0 };
    buckets.set(at, { calls: before.calls + 1, failed: before.failed + Number(failed) });
    return tally;
  }
}

function bucketOf(timeMs: number): number {
  return Math.floor(timeMs / BUCKET_MS);
}
