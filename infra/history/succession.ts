import { identityOf } from "../events/records.ts";
import { watchOf } from "../nats/subjects.ts";
import type { GapEntry } from "./entries.ts";
import { knownKinds, type KnownKind } from "./kinds.ts";
import type { HistoryLog } from "./log.ts";

/** The id of a watch or an object, in the watch of its kind that had begun by a time. Its own comes first. */
export async function idAt(log: HistoryLog, id: string, timeMs: number): Promise<string> {
  const watch = watchOf(id);
  const hadBegun = ({ since }: { since?: string } = {}): boolean => !since || Date.parse(since) <= timeMs;
  const { watches } = await log.catalogue();
  const others = Object.keys(watches).filter((one) => identityOf(one) === identityOf(watch) && hadBegun(watches[one]));
  if (hadBegun(watches[watch]) || others.length === 0) return id;
  const candidates = (await knownKinds(log)).filter((one) => others.includes(one.watch));
  // Of watches that have ended, the last to begin is the likeliest to have been running.
  const best =
    candidates.find(({ watched }) => watched) ??
    candidates.sort((a, b) => (b.since ?? "").localeCompare(a.since ?? ""))[0];
  return (best?.watch ?? watch) + id.slice(watch.length);
}

/** If another watch recorded the kind before this one began: the id in that one, and the gap between the two. */
export async function predecessorOf(log: HistoryLog, id: string): Promise<{ id: string; gap: GapEntry } | undefined> {
  const watch = watchOf(id);
  const { since, apiVersion, kind } = (await log.catalogue()).watches[watch] ?? {};
  const earlier = since ? await idAt(log, id, Date.parse(since) - 1) : id;
  if (!since || earlier === id) return undefined;
  const how = `${apiVersion}${watch.endsWith(".metadata") ? ", metadata only" : ""}`;
  const message = `a new watch of ${kind} (${how}) takes over; changes just before this may be missing or joined`;
  return { id: earlier, gap: { type: "gap", time: since, reason: "relist", message } };
}

/** The watches that tell of one kind, or of all, each with the time at which a better one takes over from it. */
export async function watchesFor(log: HistoryLog, kind: KnownKind | undefined): Promise<Map<string, number>> {
  if (kind) {
    const ends = new Map([[kind.watch, Infinity]]);
    for (let one = await predecessorOf(log, kind.watch); one; one = await predecessorOf(log, one.id)) {
      ends.set(one.id, Date.parse(one.gap.time));
    }
    return ends;
  }
  const kinds = await knownKinds(log);
  const endOf = (one: KnownKind, index: number): number => {
    const better = kinds
      .slice(0, index)
      .filter(({ watch, watched }) => watched && identityOf(watch) === identityOf(one.watch))
      .filter(({ projection }) => projection === "whole" || one.projection === "metadata");
    return Math.min(...better.map(({ since }) => (since ? Date.parse(since) : -Infinity)));
  };
  return new Map(kinds.map((one, index) => [one.watch, endOf(one, index)]));
}
