import { LRUCache } from "lru-cache";
import { isMapping, type KubeObject } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import type { WriteRecord } from "../host/protocol.ts";
import type { Versions } from "../host/scope.ts";
import { digest } from "../nats/subjects.ts";

/** Writes that lie further apart do no harm, and may well be a routine. A key's pause comes on top. */
const LONGEST_GAP_MS = 30_000;
const MOST_OBJECTS = 10_000;
const MOST_FIELDS = 200_000;
const LONGEST_VALUE = 40;
/** Stands for the object as a whole, which is created or deleted. */
const EXISTENCE = "[]";
const SERVER_FIELDS = new Set(["resourceVersion", "generation", "managedFields"]);

/** A write that had to be made again, because someone else had undone it. */
export interface Round {
  /** How often in a row. */
  count: number;
  /** Since the write before. */
  gapMs: number;
  /** Empty if it is the object's existence that is disputed. An item of a list is `[name]`. */
  fields: string[][];
}

export interface Circumstances {
  /** The write is to the key's own object. */
  own: boolean;
  /** Someone edited the key's own object before this run. */
  edited: boolean;
  /** How long the key may have been held back since its last write. */
  pauseMs: number;
}

/** Values by path, both as JSON text. */
type Fields = Map<string, string>;

interface Tally {
  at: number;
  uid?: string;
  /** What our latest change to each field made of it, and how often in a row it has done so. */
  changes?: Map<string, { value: string | undefined; count: number; at: number }>;
  /** The object as our latest write left it, and that resourceVersion. */
  left?: Fields;
  to?: string;
}

/**
 * Notices writes that someone else undoes. If two successive changes of ours to a field give it the same value,
 * another writer has changed it in between. An object that is merely busy never shows that, whatever its values do.
 */
export class Rounds {
  readonly #tallies = new LRUCache<string, Tally>({
    max: MOST_OBJECTS,
    maxSize: MOST_FIELDS,
    sizeCalculation: ({ changes, left }) => 1 + (changes?.size ?? 0) + (left?.size ?? 0),
  });

  note(
    writer: string,
    write: WriteRecord,
    versions: Partial<Versions>,
    given: Circumstances,
    now: number,
  ): Round | undefined {
    if (!["changed", "deleted", "terminating"].includes(write.effect)) return undefined;
    const id = `${writer} ${write.object}`;
    const last = this.#tallies.get(id);
    const gapMs = now - (last?.at ?? -Infinity);
    const isWhole = write.verb === "create" || write.verb === "delete";
    // Most objects are written once in a while, and cost no more than this.
    if (!last || gapMs > LONGEST_GAP_MS + given.pauseMs || (!isWhole && last.uid !== write.uid)) {
      this.#tallies.set(id, { at: now, uid: write.uid });
      return undefined;
    }

    const fieldsIn = (object: KubeObject | undefined): Fields | undefined =>
      object && !isWhole ? fieldsOf(object) : undefined;
    const isUntouched = !!versions.before && !isWhole && !!write.from && write.from === last.to;
    const [before, left] = [(isUntouched && last.left) || fieldsIn(versions.before), fieldsIn(versions.after)];
    const changed = before && left ? changesBetween(before, left) : new Map(isWhole ? [[EXISTENCE, write.verb]] : []);
    // Taking turns with someone over each new request is teamwork.
    const isNewRequest = given.own
      ? !!before && !!last.left && asksForMore(changesBetween(last.left, before), changed)
      : given.edited;
    const changes = new Map(isWhole || before ? last.changes : []);
    let count = 0;
    const fields: string[][] = [];
    for (const [path, value] of changed) {
      const earlier = changes.get(path);
      const isRepeat = earlier && earlier.value === value && now - earlier.at <= LONGEST_GAP_MS + given.pauseMs;
      const repeats = isRepeat ? earlier.count + (isNewRequest ? 0 : 1) : 0;
      changes.set(path, { value, count: repeats, at: now });
      if (!isRepeat || isNewRequest) continue;
      count = Math.max(count, repeats);
      if (path !== EXISTENCE) fields.push(JSON.parse(path) as string[]);
    }
    if (isWhole) for (const path of changes.keys()) if (path !== EXISTENCE) changes.delete(path);
    this.#tallies.set(id, { at: now, uid: write.uid, changes, left, to: write.to });
    return count > 0 ? { count, gapMs, fields } : undefined;
  }
}

/** Whether others changed some of what the object asks for, and we let that stand. */
function asksForMore(theirs: ReadonlyMap<string, unknown>, ours: ReadonlyMap<string, unknown>): boolean {
  return [...theirs.keys()].some((path) => !/^\["(metadata|status)"/.test(path) && !ours.has(path));
}

function changesBetween(before: Fields, after: Fields): Map<string, string | undefined> {
  const paths = [...new Set([...before.keys(), ...after.keys()])];
  return new Map(paths.filter((path) => before.get(path) !== after.get(path)).map((path) => [path, after.get(path)]));
}

function fieldsOf(object: KubeObject): Fields {
  const fields: Fields = new Map();
  const visit = (value: unknown, path: string[]): void => {
    if (path.length === 2 && path[0] === "metadata" && SERVER_FIELDS.has(path[1] ?? "")) return;
    const members = isMapping(value) ? Object.entries(value) : namedItems(value);
    if (members) return members.forEach(([name, member]) => visit(member, [...path, name]));
    const text = canonical(value);
    fields.set(JSON.stringify(path), text.length > LONGEST_VALUE ? digest(text) : text);
  };
  visit(object, []);
  return fields;
}

/** Lists such as containers and conditions have several writers, each with items of its own. */
function namedItems(list: unknown): [string, unknown][] | undefined {
  if (!Array.isArray(list) || !list.every(isMapping)) return undefined;
  const names = list.map(({ name, type }) => name ?? type);
  if (!names.every((name) => typeof name === "string") || new Set(names).size < list.length) return undefined;
  return list.map((item, position) => [`[${names[position]}]`, item]);
}
