import { formatKey } from "../../shared/index.ts";
import type { Fight } from "../dispatcher/fights.ts";
import type { KeyRecord } from "../dispatcher/ledger.ts";
import { covers, type Pause } from "../dispatcher/orders.ts";

export interface FunctionStatus {
  name: string;
  queued: number;
  timers: number;
  failing: FailingKey[];
  fights: FightStatus[];
  pauses: PauseStatus[];
  /** `text` has the time zone too. The ticks are the latest that a key has run for, and the earliest that one has not. */
  schedule?: { text: string; lastTick?: string; nextTick?: string };
}

export interface PauseStatus {
  /** Without it, the whole function. */
  key?: string;
  since: string;
  /** How many keys will run when it ends. */
  waiting: number;
}

export interface FailingKey {
  key: string;
  failures: number;
  error?: string;
  nextRetry?: string;
  setAside: boolean;
  /** It is not retried until it is resumed. */
  paused?: true;
}

/** A key and another writer keep undoing each other's changes to the object `kind` and `name`. */
export interface FightStatus extends Pick<Fight, "kind" | "name" | "fields" | "rivals" | "rounds" | "pauseMs"> {
  key: string;
  objectId: string;
  since: string;
}

interface Stored {
  queued: number;
  schedule: string | undefined;
  keys: KeyRecord[];
  pauses: Pause[];
}

export function functionStatus(name: string, { queued, schedule, keys, pauses }: Stored): FunctionStatus {
  const now = Date.now();
  const pausedKeys = new Set(pauses.map(({ key }) => key && formatKey(key)));
  const waiting = keys.filter(
    ({ deferred, due = Infinity, ticks }) => deferred || Math.min(due, ticks?.next ?? due) <= now,
  );
  return {
    name,
    queued,
    timers: keys.filter(({ due, failures }) => due && !failures).length,
    failing: keys.flatMap(({ key, failures, error, due, setAside }) => {
      if (!failures) return [];
      const paused = pausedKeys.has(undefined) || pausedKeys.has(formatKey(key)) || undefined;
      const nextRetry = paused ? undefined : timeOf(due);
      return { key: formatKey(key), failures, error, nextRetry, setAside: !!setAside, paused };
    }),
    fights: keys.flatMap(fightsOf),
    pauses: pauses.map((pause) => ({
      key: pause.key && formatKey(pause.key),
      since: pause.since,
      waiting: waiting.filter(({ key }) => covers(pause, name, key)).length,
    })),
    schedule:
      schedule === undefined
        ? undefined
        : {
            text: schedule,
            lastTick: timeOf(keys.reduce((latest, { ticks }) => Math.max(latest, ticks?.last ?? 0), 0)),
            nextTick: timeOf(keys.reduce((first, { ticks }) => Math.min(first, ticks?.next ?? first), Infinity)),
          },
  };
}

function timeOf(time: number | undefined): string | undefined {
  return time && time < Infinity ? new Date(time).toISOString() : undefined;
}

function fightsOf({ key, fights = [] }: KeyRecord): FightStatus[] {
  return fights.map(({ object, kind, name, fields, rivals, rounds, pauseMs, since }) => ({
    key: formatKey(key),
    objectId: object,
    kind,
    name,
    fields,
    rivals,
    rounds,
    pauseMs,
    since: new Date(since).toISOString(),
  }));
}
