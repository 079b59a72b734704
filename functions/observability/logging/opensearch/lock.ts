import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, isApiError, Lease, type Access, type Context, type Key, type Result } from "watchbill";

/** The entry for `writes`. */
export const locks: Access = { kind: Lease, live: true };

/** Far longer than the few calls, of at most 5 s each, that are made under a lock. */
const LEASE_SECONDS = 45;
const ATTEMPTS = 5;
const NEXT_TURN_MS = 500;

/** It is a conflict, so that `withReport` leaves the status alone. */
class LockHeldError extends ApiError {
  constructor({ name }: Key) {
    super(409, "Conflict", `another run holds the Lease ${name}`);
  }
}

/** Wraps a `reconcile` or a `finalize` that takes locks. If one stays held, the run gives up its slot and comes back. */
export function takingTurns<Arguments extends unknown[]>(
  run: (...given: Arguments) => Result | Promise<Result>,
): (...given: Arguments) => Promise<Result> {
  return async (...given) => {
    try {
      return await run(...given);
    } catch (error) {
      if (!(error instanceof LockHeldError)) throw error;
      return { requeueAfter: NEXT_TURN_MS };
    }
  };
}

/**
 * Runs `change` while no other run, in any process, holds this lock. The lock is a Lease that exists only meanwhile.
 * One that a crash has left behind is broken once it has expired. It waits for about a second; see `takingTurns`.
 */
export async function exclusively(ctx: Context, key: Key, change: () => Promise<void>): Promise<void> {
  let lease: Lease | undefined;
  for (let attempt = 1; !(lease = await acquire(ctx, key)); attempt++) {
    if (attempt === ATTEMPTS) throw new LockHeldError(key);
    await sleep(25 * 2 ** attempt * (1 + Math.random()), undefined, { signal: ctx.signal });
  }
  try {
    await change();
  } finally {
    await ctx.delete(Lease, lease);
  }
}

async function acquire(ctx: Context, key: Key): Promise<Lease | undefined> {
  try {
    const held = await ctx.get(Lease, key, { live: true });
    const age = Date.now() - Date.parse(held?.metadata.creationTimestamp ?? "");
    if (held && age < (held.spec?.leaseDurationSeconds ?? LEASE_SECONDS) * 1000) return undefined;
    if (held) await ctx.delete(Lease, held);
    return await ctx.apply(Lease, { metadata: key, spec: { leaseDurationSeconds: LEASE_SECONDS } }, { over: null });
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
  }
}
