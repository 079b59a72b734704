import { formatKind, parseApiVersion, type Key } from "../../shared/index.ts";
import { withKey } from "../nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "../state/checkpoint.ts";
import { HistoryError } from "./errors.ts";
import { latestOf, type HistoryLog } from "./log.ts";

/** A kind that the log has records of, as one watch saw it. */
export interface KnownKind {
  /** The watch's id, with which the ids of its objects begin. */
  watch: string;
  apiVersion: string;
  kind: string;
  plural: string;
  shortNames: string[];
  namespaced: boolean;
  projection: "whole" | "metadata";
  /** Whether it is still watched. */
  watched: boolean;
  /** When it was first listed, if that is known. */
  since?: string;
}

/** Of several watches of one kind, the one that says most comes first. */
export async function knownKinds(log: HistoryLog): Promise<KnownKind[]> {
  const kinds = await Promise.all(
    Object.entries((await log.catalogue()).watches).map(
      async ([watch, { apiVersion, kind, plural, shortNames = [], namespaced, since }]): Promise<KnownKind> => {
        const projection = watch.endsWith(".metadata") ? "metadata" : "whole";
        const watched = await isWatched(log, watch);
        return { watch, apiVersion, kind, plural, shortNames, namespaced, projection, watched, since };
      },
    ),
  );
  const rank = ({ watched, projection }: KnownKind): number => (watched ? 0 : 2) + (projection === "whole" ? 0 : 1);
  return kinds.sort((a, b) => a.kind.localeCompare(b.kind) || rank(a) - rank(b));
}

export async function isWatched(log: HistoryLog, watch: string): Promise<boolean> {
  return !!(await latestOf<Checkpoint>(log.streams.state, checkpointKey(watch)))?.resource;
}

/** Resolves `KIND[.VERSION][.GROUP]` as kubectl does, but from the log, so it also knows kinds that are gone. */
export async function resolveKind(log: HistoryLog, text: string): Promise<KnownKind> {
  const [name = "", ...rest] = text.toLowerCase().split(".");
  const kinds = await knownKinds(log);
  const groupOf = ({ apiVersion }: KnownKind): string => parseApiVersion(apiVersion)?.group ?? "";
  const qualified = kinds.filter((each) => rest.length === 0 || qualifiersOf(each.apiVersion).includes(rest.join(".")));
  const named = qualified.filter(({ kind, plural }) => name === plural || name === kind.toLowerCase());
  const matching = named.length > 0 ? named : qualified.filter(({ shortNames }) => shortNames.includes(name));
  const found = matching.find((each) => !groupOf(each)) ?? matching[0];
  const fullNames = (some: KnownKind[]): string =>
    [...new Set(some.map((each) => [each.plural, groupOf(each)].filter(Boolean).join(".")))].join(", ");
  if (!found) {
    const known = kinds.length > 0 ? `it has ${fullNames(kinds)}` : "it has none yet";
    const message = `the audit log has no kind "${text}", and records only kinds that a function watches; ${known}`;
    throw new HistoryError("unknown-kind", message);
  }
  if (groupOf(found) && matching.some((each) => groupOf(each) !== groupOf(found))) {
    throw new HistoryError("unknown-kind", `"${text}" could be any of ${fullNames(matching)}; name one in full`);
  }
  return found;
}

/** The id by which queries, run records and causes name an object. A namespace counts only if the kind has them. */
export function objectIdOf({ watch, namespaced }: KnownKind, { namespace, name }: Key): string {
  return withKey(watch, namespaced ? { namespace, name } : { name });
}

/** What may follow a kind's name and a dot. */
export function qualifiersOf(apiVersion: string): string[] {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  return [group, `${version}.${group}`, ...(group ? [] : [version])];
}

/** For messages. */
export async function kindLabel(log: HistoryLog, watch: string): Promise<string> {
  const known = (await log.catalogue()).watches[watch];
  return known ? formatKind(known) : watch;
}
