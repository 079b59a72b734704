import pLimit from "p-limit";
import type { Call } from "../calls/protocol.ts";
import { Refusal } from "../http/refusal.ts";

/** Runs a task in its turn. */
export type Slots = <T>(timeoutMs: number, task: () => Promise<T>) => Promise<T>;

/** A call that has waited for a quarter of its time is sent back unstarted, and may then find another replica. */
export function createSlots(concurrency: number): Slots {
  const limit = pLimit(concurrency);
  return (timeoutMs, task) =>
    new Promise((resolve, reject) => {
      let isRefused = false;
      const refuse = (): void => {
        isRefused = true;
        reject(new Refusal(429, "the function is busy", { "retry-after": "0", connection: "close" }));
      };
      const mustWait = limit.activeCount + limit.pendingCount >= concurrency;
      const timer = mustWait ? setTimeout(refuse, timeoutMs / 4) : undefined;
      void limit(() => {
        clearTimeout(timer);
        return isRefused ? undefined : task().then(resolve, reject);
      });
    });
}

/** `deadline` counts the time that a call spent on its way; `timeoutMs` holds even if this clock is behind. */
export function timeLeft({ deadline, timeoutMs }: Call, now = Date.now()): number {
  const leftMs = Math.min(deadline - now, timeoutMs);
  if (leftMs <= 0) throw new Refusal(409, "the deadline has passed; if this lasts, the clocks differ");
  return leftMs;
}
