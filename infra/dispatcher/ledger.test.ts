import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import * as waiting from "../loops/waiting.ts";
import { expecting, type Stream } from "../nats/stream.ts";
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
      publish: (_: string, text: string, headers: object) =>
        request(() => {
          expect(headers).toEqual(expecting(stored?.sequence ?? 0));
          return (stored = { text, sequence: ++sequence }).sequence;
        }),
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

test.each(["before", "after"])(
  "a former holder's write that arrives %s the next holder's does not stay",
  async (when) => {
    let stored: { text: string; sequence: number } | undefined;
    let arrive!: () => void;
    const heldUp = new Promise<void>((resolve) => (arrive = resolve));
    function holder(closed: AbortSignal, way?: Promise<void>) {
      const records = {
        get: async () => stored,
        async publish(_: string, text: string, headers?: object) {
          await way;
          const last = stored?.sequence ?? 0;
          if (headers && !isDeepStrictEqual(headers, expecting(last))) throw new Error("wrong last sequence");
          return (stored = { text, sequence: last + 1 }).sequence;
        },
      } as unknown as Stream;
      return new Ledger(
        { records, closed, acknowledge() {}, confirmLease: async () => closed.throwIfAborted() },
        () => "k",
      );
    }
    const record = (due: number) => ({ function: "fn", key: { name: "a" }, due });
    const evicted = new AbortController();
    void holder(evicted.signal, heldUp).commit(record(1), []);
    await vi.advanceTimersByTimeAsync(0);
    evicted.abort();

    if (when === "before") arrive();
    await vi.advanceTimersByTimeAsync(0);
    void holder(new AbortController().signal).commit(record(2), []);
    await vi.advanceTimersByTimeAsync(0);
    arrive();
    await vi.runAllTimersAsync();
    expect(JSON.parse(stored!.text)).toEqual(record(2));
  },
);
