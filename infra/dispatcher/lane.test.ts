import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Lane, type Priority } from "./lane.ts";

const PRIORITIES: Priority[] = ["change", "catch-up", "retry", "sweep"];

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Keys that note their start in `started`, take `ms`, and make `calls` API calls. */
function keys(count: number, { ms = 10, calls = 0, started = [] as number[] } = {}) {
  return Array.from({ length: count }, (_, id) => ({
    run() {
      started.push(id);
      return new Promise<number>((resolve) => setTimeout(() => resolve(calls), ms));
    },
  }));
}

test("Q1, Q8: keys start once each, by their highest priority and then in the order in which they got it", async () => {
  const step = fc.record({ id: fc.nat(7), priority: fc.option(fc.constantFrom(...PRIORITIES)) });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40 }), async (steps) => {
    const started: number[] = [];
    const all = keys(8, { started });
    const lane = new Lane(1, 100);
    const model = new Map<number, { rank: number; at: number }>();
    steps.forEach(({ id, priority }, at) => {
      if (!priority) return (model.delete(id), lane.remove(all[id]!));
      const rank = PRIORITIES.indexOf(priority);
      if (rank < (model.get(id)?.rank ?? Infinity)) model.set(id, { rank, at });
      lane.add(all[id]!, priority);
    });
    expect([started, lane.waiting()]).toEqual([[], model.size]);

    lane.openWhile(() => true);
    await vi.runAllTimersAsync();
    expect(started).toEqual([...model].sort(([, a], [, b]) => a.rank - b.rank || a.at - b.at).map(([id]) => id));
  });
  await fc.assert(property, { seed: 1 });
});

test("Q2: however keys arrive, all run, within the slots, and retries take at most half of them", async () => {
  const arrival = fc.record({
    after: fc.nat(20),
    ms: fc.nat(50),
    calls: fc.nat(30),
    priority: fc.constantFrom(...PRIORITIES),
  });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 6 }), fc.array(arrival), async (slots, arrivals) => {
    const lane = new Lane(slots, 20);
    const running = new Set<{ priority: Priority }>();
    const most = { all: 0, retries: 0 };
    let finished = 0;
    lane.openWhile(() => true);
    for (const { after, ms, calls, priority } of arrivals) {
      const key = {
        priority,
        async run() {
          running.add(key);
          most.all = Math.max(most.all, running.size);
          most.retries = Math.max(most.retries, [...running].filter((other) => other.priority === "retry").length);
          await new Promise((resolve) => setTimeout(resolve, ms));
          running.delete(key);
          finished++;
          return calls;
        },
      };
      lane.add(key, priority);
      await vi.advanceTimersByTimeAsync(after);
    }
    await vi.runAllTimersAsync();
    expect(finished).toBe(arrivals.length);
    expect(most.all).toBeLessThanOrEqual(slots);
    expect(most.retries).toBeLessThanOrEqual(Math.ceil(slots / 2));
  });
  await fc.assert(property, { seed: 2 });
});

test.each(PRIORITIES.slice(1))("%s keys spend a second's budget at once, and then go at its rate", async (priority) => {
  const started: number[] = [];
  const lane = new Lane(1, 10);
  lane.openWhile(() => true);
  for (const key of keys(100, { ms: 1, calls: 2, started })) lane.add(key, priority);
  await vi.advanceTimersByTimeAsync(100);
  expect(started).toHaveLength(6);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(started).toHaveLength(56);
});

test("changes neither wait for the budget nor draw on it", async () => {
  const [changes, sweeps]: number[][] = [[], []];
  const lane = new Lane(1, 1);
  lane.openWhile(() => true);
  for (const key of keys(5, { calls: 100, started: changes })) lane.add(key, "change");
  for (const key of keys(2, { calls: 100, started: sweeps })) lane.add(key, "sweep");
  await vi.advanceTimersByTimeAsync(1000);
  expect([changes, sweeps]).toEqual([[0, 1, 2, 3, 4], [0]]);
  lane.add(keys(1, { started: changes })[0]!, "change");
  expect(changes).toHaveLength(6);
});

test("under a long backlog runs start in groups, and a lone free slot is not left waiting", async () => {
  const started: number[] = [];
  const lane = new Lane(8, 100);
  lane.openWhile(() => true);
  for (const key of [...keys(1, { ms: 5, started }), ...keys(30, { ms: 1000, started })]) lane.add(key, "change");
  await vi.advanceTimersByTimeAsync(10);
  expect(started).toHaveLength(8);
  await vi.advanceTimersByTimeAsync(20);
  expect(started).toHaveLength(9);
});

test("a change in another namespace waits for neither a flood's backlog nor its groups", async () => {
  const quiet: number[] = [];
  const lane = new Lane(16, 100);
  lane.openWhile(() => true);
  const flood = [...keys(1, { ms: 5 }), ...keys(1, { ms: 8 }), ...keys(1000, { ms: 1000 })];
  for (const key of flood) lane.add({ ...key, namespace: "flood" }, "change");
  await vi.advanceTimersByTimeAsync(6);
  lane.add({ ...keys(1, { started: quiet })[0]!, namespace: "quiet" }, "change");
  await vi.advanceTimersByTimeAsync(2);
  expect(quiet).toHaveLength(1);
});
