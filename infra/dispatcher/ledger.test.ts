import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import * as waiting from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { Ledger } from "./ledger.ts";

beforeEach(() => {
  vi.useFakeTimers();
  // Fake timers do not reach node:timers/promises.
  vi.spyOn(waiting, "pause").mockImplementation((ms) => new Promise((resolve) => setTimeout(resolve, ms)));
});
afterEach(() => void vi.useRealTimers());

test("J3: whichever requests or replies are lost, the last record is stored and all work is acknowledged", async () => {
  const commit = fc.record({ due: fc.option(fc.nat(2), { nil: undefined }), after: fc.nat(600) });
  const fates = fc.array(fc.constantFrom("answered", "request lost", "reply lost"));
  const property = fc.asyncProperty(fc.array(commit, { minLength: 1 }), fates, async (commits, planned) => {
    const remaining = [...planned];
    let stored: { text: string; sequence: number } | undefined;
    let sequence = 0;
    async function request<T>(effect: () => T): Promise<T> {
      await new Promise((resolve) => setTimeout(resolve, 1));
      const fate = remaining.shift() ?? "answered";
      const result = fate === "request lost" ? undefined : effect();
      if (fate !== "answered") throw new Error(fate);
      return result as T;
    }
    const records = {
      get: () => request(() => stored),
      publish: (_: string, text: string) => request(() => (stored = { text, sequence: ++sequence }).sequence),
      remove: (at: number) => request(() => void (stored = stored?.sequence === at ? undefined : stored)),
    } as unknown as Stream;
    const acknowledged: string[] = [];
    const closed = new AbortController().signal;
    const acknowledge = (subject: string): void => void acknowledged.push(subject);
    const ledger = new Ledger({ records, closed, acknowledge, confirmLease: () => Promise.resolve() }, () => "key");

    let last;
    for (const [index, { due, after }] of commits.entries()) {
      last = due === undefined ? undefined : { function: "fn", key: { name: "a" }, due };
      void ledger.commit(last, [String(index)]);
      await vi.advanceTimersByTimeAsync(after);
    }
    await vi.runAllTimersAsync();
    expect(stored?.text).toBe(JSON.stringify(last));
    expect(acknowledged).toEqual(commits.map((_, index) => String(index)));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
