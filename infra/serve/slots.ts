import pLimit from "p-limit";
import { Refusal } from "../http/refusal.ts";

/** Runs a task in its turn. */
export type Slots = <T>(timeoutMs: number, task: () => Promise<T>) => Promise<T>;

/** A call that has waited for a quarter of its time is sent back unstarted, and may then find another replica. */
export function createSlots(concurrency: number): Slots {
  const limit = pLimit(concurrency);
  return (timeoutMs, task) =>
    new Promise((resolve, reject) => {
      let isRefused = false;
      const timer = setTimeout(() => {
        isRefused = true;
        reject(new Refusal(429, "the function is busy", { "retry-after": "0", connection: "close" }));
      }, timeoutMs / 4);
      void limit(() => {
        clearTimeout(timer);
        return isRefused ? undefined : task().then(resolve, reject);
      });
    });
}
