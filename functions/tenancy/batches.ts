import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Context } from "watchbill";

const AT_ONCE = 16;
const LARGE = 50;

/** Tries every item, so that a bad one holds up no other, and then throws the first error. */
export async function forAll<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const limit = pLimit(AT_ONCE);
  const results = await Promise.allSettled(items.map((item) => limit(work, item)));
  const failed = results.find((result) => result.status === "rejected");
  if (failed) throw failed.reason;
}

/**
 * A run that reads all of a large family is woken by each member. Resting before it ends lets their events gather,
 * so that the work of a burst grows with its size and not with its square. A burst brings conflicts, so it rests after
 * an error too.
 */
export async function thenRest<T>(ctx: Pick<Context, "signal">, members: number, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    if (members >= LARGE) await sleep(Math.min(2 * members, 2000), undefined, { signal: ctx.signal });
  }
}
