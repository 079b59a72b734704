import type { RunResult } from "../host/protocol.ts";

const FIRST_RETRY_MS = 5;
const LAST_RETRY_MS = 1_000_000;
const SET_ASIDE_MS = 600_000;
/** A key whose run is found unfinished after a crash gets a strike before it runs again. */
export const MOST_STRIKES = 3;

/** What a key has ahead of it. A key at rest has nothing. */
export interface Schedule {
  /** When to run again, in milliseconds since 1970. */
  due?: number;
  /** Failures in a row. */
  failures?: number;
  /** When the first of them that led to a retry ended. */
  failingSince?: number;
  error?: string;
  strikes?: number;
  /** What the last strike was against: the function's version, and the event of the latest edit to the object. */
  struck?: { version: string; edit?: string };
  /** It runs only when due, when its object is edited, or on other code. */
  setAside?: boolean;
}

export function afterRun(
  before: Schedule,
  { outcome, requeueAfter, error }: Pick<RunResult, "outcome" | "requeueAfter" | "error">,
  now: number,
): Schedule {
  if (outcome === "gone") return {};
  const pending = !before.failures && before.due !== undefined && before.due > now ? before.due : Infinity;
  const timer = requeueAfter === undefined ? {} : { due: Math.min(pending, now + requeueAfter) };
  if (outcome === "done") return timer;
  const failures = (before.failures ?? 0) + 1;
  if (outcome === "terminal") return { failures, error, ...timer };
  // Events run a key ahead of its backoff, so a busy one can fail twenty times in an outage of a second.
  const failingSince = Math.min(before.failingSince ?? now, now);
  const delay = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), FIRST_RETRY_MS + now - failingSince, LAST_RETRY_MS);
  return { failures, failingSince, error, due: now + delay };
}

/** A run's reply never came. Its strikes stand, since the key may be what ends the function's process. */
export function afterLoss(before: Schedule, error: string | undefined): Schedule {
  return { ...before, failures: (before.failures ?? 0) + 1, error };
}

/** What a stored schedule means for this version of the function. New code answers for none of the old one's strikes. */
export function resumed(stored: Schedule, version: string): Schedule {
  const { due, failures, failingSince, error, strikes, struck, setAside } = stored;
  if (struck && struck.version !== version) return { due: 0 };
  return { due, failures, failingSince, error, strikes, struck, setAside };
}

/** For a key that may have crashed a process: one more strike, stored before it runs, or else it is set aside. */
export function beforeSuspectRun(before: Schedule, against: NonNullable<Schedule["struck"]>, now: number): Schedule {
  const { strikes = 0, struck } = before;
  // An edit may be the cure, but earns only one more try, since the function itself may have made it.
  const isEdited = against.edit !== undefined && against.edit !== struck?.edit;
  if (before.setAside || strikes < MOST_STRIKES + (isEdited ? 1 : 0)) {
    return { ...before, strikes: strikes + 1, struck: against, setAside: undefined, due: now };
  }
  // The crashes might not be this key's doing, so it is never dropped for good.
  return {
    strikes,
    struck,
    setAside: true,
    failures: strikes,
    due: now + SET_ASIDE_MS * 2 ** Math.min(strikes - MOST_STRIKES, 7),
    error: `set aside: its process crashed or blocked during ${strikes} runs in a row`,
  };
}
