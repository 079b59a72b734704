import { DeclarationError } from "../errors.ts";
import { LONGEST_TIMEOUT_MS } from "../timers.ts";

const SHORTEST = 1000;

/** The period to use for one that was asked for: 0 for never, or else at least a second. */
export function checkResyncPeriod(period: number): number {
  if (!Number.isFinite(period) || period < 0 || period > LONGEST_TIMEOUT_MS) {
    throw new DeclarationError(`resyncPeriod must be 0 to ${LONGEST_TIMEOUT_MS} milliseconds, not ${String(period)}`);
  }
  return period === 0 ? 0 : Math.max(period, SHORTEST);
}
