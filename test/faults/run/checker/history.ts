import type { Stamp } from "../project/terms.ts";

export type Rule = `G${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8}` | "capacity" | "once" | "budget" | "admission" | "crash";

export interface Violation {
  rule: Rule;
  what: string;
  /** The part of the history that shows it. */
  evidence?: unknown[];
}

/** One entry of the API server's audit log. Times are milliseconds since 1970. */
export interface Request {
  /** The Watchbill process that sent it; undefined for the load and the checker. */
  by?: string;
  verb: string;
  resource: string;
  name?: string;
  code: number;
  answered: number;
  stamp?: Stamp;
  /** The `status.count` that it would write. */
  count?: number;
}

/** From the start of a fault for which the documented limits make an exception, until all has settled. */
export interface Spell {
  of: "rewind" | "restore" | "upgrade";
  from: number;
  to: number;
}

export interface History {
  requests: Request[];
  spells: Spell[];
  /** The wrappers and SubNamespaces that the load has tried to delete. */
  condemned: Set<string>;
}

/** As the API server sends it. */
export type ApiObject = Record<string, any>;

export function overlaps({ spells }: History, kinds: Spell["of"][], from: number, to = from) {
  return spells.some((spell) => kinds.includes(spell.of) && spell.from <= to && from <= spell.to);
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string) {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}
