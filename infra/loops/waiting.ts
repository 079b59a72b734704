import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";

/** A controller whose signal any number of tasks may wait on. */
export function createController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Waits, and returns early and quietly if the signal aborts. */
export async function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(milliseconds, undefined, { signal }).catch(() => {});
}

/** Calls back once the signal has aborted, at once if it already has. Returns a function that cancels this. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  if (signal.aborted) callback();
  else signal.addEventListener("abort", callback, { once: true });
  return () => signal.removeEventListener("abort", callback);
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => onAbort(signal, resolve));
}

/**
 * Runs tasks side by side. The first to fail stops the others, and its error is thrown once all have ended.
 * (`AbortSignal.any` would do for the signal, but leaks on Node 20.)
 */
export async function together(parent: AbortSignal, tasks: ((signal: AbortSignal) => Promise<void>)[]): Promise<void> {
  const scope = createController();
  const failures: unknown[] = [];
  const unlink = onAbort(parent, () => scope.abort(parent.reason));
  await Promise.all(
    tasks.map((task) =>
      task(scope.signal).catch((error: unknown) => {
        failures.push(error);
        scope.abort(error);
      }),
    ),
  );
  unlink();
  if (failures.length > 0) throw failures[0];
}

/** Wakes those who wait for something to change. */
export class Bell {
  readonly #waiting = new Set<() => void>();

  ring(): void {
    for (const wake of this.#waiting) wake();
  }

  /** Resolves at the next ring, when the signal aborts, or after the timeout. */
  wait(signal?: AbortSignal, timeoutMs?: number): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal?.removeEventListener("abort", wake);
        clearTimeout(timer);
        resolve();
      };
      const timer = timeoutMs === undefined ? undefined : globalThis.setTimeout(wake, timeoutMs);
      signal?.addEventListener("abort", wake);
      this.#waiting.add(wake);
    });
  }
}

/** Maps over many items with a bounded number under way at once. */
export async function inChunks<Item, Result>(
  items: readonly Item[],
  step: (item: Item) => Promise<Result>,
  size = 256,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let at = 0; at < items.length; at += size)
    results.push(...(await Promise.all(items.slice(at, at + size).map(step))));
  return results;
}
