import { yamlOf } from "../cli/yaml-text.ts";
import {
  explain,
  findVersion,
  HistoryError,
  openLog,
  parseTime,
  searchObjects,
  timeline,
  type CauseGraph,
  type FoundObject,
  type KeyStanding,
  type Snapshot,
  type Timeline,
  type VersionEntry,
} from "../history/index.ts";
import type { Bus } from "../nats/bus.ts";
import { withKey } from "../nats/subjects.ts";
import { readStatus, type Status } from "../status/status.ts";
import { Activity, BUCKET_MS, type FunctionActivity } from "./activity.ts";

/** Ids become NATS subjects, so they may hold no wildcard or space. */
const OBJECT_ID = /^[\w=-]{1,96}(\.[\w=-]{1,96}){6}$/;
const VERSIONS_PER_PAGE = 40;
const RESULTS = 20;
const LONGEST_SEARCH = 300;

/** What each path under `/api/` gives. */
export interface Answers {
  overview: {
    status: Status;
    bucketMs: number;
    functions: FunctionActivity[];
    changes: VersionEntry[];
    /** The ids of the objects behind failing keys, by `service/function/key`. */
    failingObjects: Record<string, string>;
  };
  search: FoundObject[];
  timeline: Timeline & { keys: KeyStanding[] };
  why: CauseGraph;
  version: { yaml: string; incomplete?: Snapshot["incomplete"] };
}

export type Questions = { [Name in keyof Answers]: (query: URLSearchParams) => Promise<Answers[Name]> };

/** All that the page can ask. It only ever reads NATS, so it cannot show what is kept out of there. */
export function questionsFor(bus: Bus, signal: AbortSignal): Questions {
  let activity: Activity | undefined;
  let overview: Promise<Answers["overview"]> | undefined;
  signal.addEventListener("abort", () => activity?.close());

  async function readOverview(): Promise<Answers["overview"]> {
    const log = await openLog(bus);
    if (!activity || activity.closed) activity = new Activity(bus);
    const [status, recent] = await Promise.all([readStatus(bus, undefined, signal), activity.read(log)]);
    return { status, bucketMs: BUCKET_MS, ...recent, failingObjects: failingObjectsOf(status, recent.functions) };
  }

  return {
    // However many pages are open, they share one reading.
    overview: () => (overview ??= readOverview().finally(() => (overview = undefined))),

    async search(query) {
      const text = query.get("text") ?? "";
      if (text.length > LONGEST_SEARCH) throw new HistoryError("bad-input", "the search text is too long");
      return searchObjects(await openLog(bus), text, { limit: RESULTS });
    },

    async timeline(query) {
      const [id, untilMs, log] = [idIn(query), timeIn(query, "until"), await openLog(bus)];
      const [found, graph] = await Promise.all([
        timeline(log, id, { untilMs, limit: VERSIONS_PER_PAGE }),
        explain(log, id),
      ]);
      return { ...required(found, "this object"), keys: graph?.keys ?? [] };
    },

    async why(query) {
      return required(
        await explain(await openLog(bus), idIn(query), timeIn(query, "at"), query.get("change") ?? undefined),
        "this change",
      );
    },

    async version(query) {
      const [uid, resourceVersion] = [query.get("uid") ?? "", query.get("version") ?? ""];
      const wanted = { uid, resourceVersion, nearMs: timeIn(query, "at") };
      const { object, incomplete } = required(
        await findVersion(await openLog(bus), idIn(query), wanted),
        "this version",
      );
      const shown = { ...object, metadata: { ...object.metadata, managedFields: undefined } };
      return { yaml: yamlOf(shown), incomplete };
    },
  };
}

function failingObjectsOf({ services }: Status, active: FunctionActivity[]): Record<string, string> {
  const ids: Record<string, string> = {};
  for (const { service, function: fn, watch } of active) {
    const queue = services.find(({ name }) => name === service)?.functions.find(({ name }) => name === fn);
    for (const { key } of queue?.failing ?? []) {
      const [name = "", namespace] = key.split("/").reverse();
      if (watch) ids[`${service}/${fn}/${key}`] = withKey(watch, { namespace, name });
    }
  }
  return ids;
}

function idIn(query: URLSearchParams): string {
  const id = query.get("id") ?? "";
  if (!OBJECT_ID.test(id)) throw new HistoryError("bad-input", "that is no object's id");
  return id;
}

function timeIn(query: URLSearchParams, name: string): number | undefined {
  const text = query.get(name);
  return text ? parseTime(text) : undefined;
}

function required<T>(found: T | undefined, what: string): T {
  if (!found) throw new HistoryError("not-found", `the audit log has no record of ${what}`);
  return found;
}
