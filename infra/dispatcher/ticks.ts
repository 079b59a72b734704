import type { Key, Reconciler } from "../../shared/index.ts";
import type { Outcome } from "../host/protocol.ts";
import type { Cron } from "./cron.ts";

/** The one key of a scheduled function without `for`. */
export const SCHEDULE_KEY: Key = { name: "schedule" };

export function hasOneKey(definition: Reconciler): boolean {
  return !definition.for && definition.schedule !== undefined;
}

/**
 * Where a key stands in its function's schedule. It is part of the key's record, so a tick and the outcome of its run
 * are stored in one write, and ticks have all the guarantees of timers.
 */
export interface Ticks {
  /** The schedule that `next` was taken from. */
  schedule: string;
  /** The first tick for which no run has ended. */
  next: number;
  /** The last tick for which one has. */
  last?: number;
  /** That run failed, so its retries are for the same tick. */
  owed?: true;
}

/** A schedule that is new to a key starts now, and reaches back to nothing. A tick that had come already stays due. */
export function resumedTicks(stored: Ticks | undefined, cron: Cron, now: number): Ticks {
  if (stored?.schedule === cron.text) return stored;
  const next = stored && stored.next <= now ? stored.next : cron.after(Math.max(now, stored?.last ?? 0));
  return { ...stored, schedule: cron.text, next };
}

/** The tick of a run that starts now. The latest stands for all that were missed. */
export function dueTick({ next, last, owed }: Ticks, cron: Cron, now: number): number | undefined {
  if (next <= now) return Math.max(next, cron.upTo(now));
  return owed && last;
}

export function afterTick(before: Ticks, cron: Cron, tick: number, outcome: Outcome): Ticks {
  const next = before.next > tick ? before.next : cron.after(tick);
  return { schedule: cron.text, next, last: tick, owed: (outcome !== "done" && outcome !== "terminal") || undefined };
}
