import { DeclarationError } from "../errors.ts";

const SHORTEST = 1000;
// Node runs a longer timer every millisecond.
const LONGEST = 2 ** 31 - 1;

/** The period to use for one that was asked for: 0 for never, or else at least a second. */
export function checkResyncPeriod(period: number): number {
  if (!Number.isFinite(period) || period < 0 || period > LONGEST) {
    throw new DeclarationError(`resyncPeriod must be 0 to ${LONGEST} milliseconds, not ${String(period)}`);
  }
  return period === 0 ? 0 : Math.max(period, SHORTEST);
}
