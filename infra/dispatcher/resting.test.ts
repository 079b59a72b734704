import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { KeyRecord } from "./ledger.ts";
import { RestingKeys, restsUntil } from "./resting.ts";

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const record = (more: Partial<KeyRecord>, name = "a"): KeyRecord => ({ function: "fn", key: { name }, ...more });

test("however keys come and go, each that stays wakes once, on time, from a single alarm", () => {
  const step = fc.record({
    id: fc.nat(15).map(String),
    inMs: fc.option(fc.integer({ min: 1, max: 100 })),
    ms: fc.nat(9),
  });
  const property = fc.property(fc.array(step, { maxLength: 80, size: "max" }), (steps) => {
    const model = new Map<string, number>();
    const resting = new RestingKeys(({ value: { key } }) => {
      expect(Date.now()).toBe(model.get(key.name));
      model.delete(key.name);
    });
    resting.start();
    for (const { id, inMs, ms } of steps) {
      if (inMs === null) expect(!!resting.take(id)).toBe(model.delete(id));
      else resting.add(id, { value: record({}, id), sequence: 1 }, model.set(id, Date.now() + inMs).get(id)!);
      expect(vi.getTimerCount()).toBeLessThanOrEqual(1);
      vi.advanceTimersByTime(ms);
    }
    vi.runAllTimers();
    expect([...model, ...resting.values()]).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});

test("keys wake only between start and stop, a crowd in parts, and a far one not early", () => {
  let woken = 0;
  const resting = new RestingKeys(() => woken++);
  for (let id = 0; id < 1000; id++) resting.add(String(id), { value: record({}), sequence: 1 }, 10);
  resting.add("far", { value: record({}), sequence: 1 }, 2 ** 32);
  vi.advanceTimersByTime(20);
  expect(woken).toBe(0);
  resting.start();
  vi.advanceTimersToNextTimer();
  expect(woken).toBe(256);
  vi.advanceTimersByTime(2 ** 31);
  expect(woken).toBe(1000);
  resting.stop();
  vi.runAllTimers();
  expect(woken).toBe(1000);
});

test("a key rests until its timer or tick, unless that is near or its schedule has changed", () => {
  const ticks = { schedule: "@daily", next: 30_000 };
  expect(restsUntil(record({ due: 60_000, marks: [] }), undefined, 0)).toBe(60_000);
  expect(restsUntil(record({ due: 60_000, ticks }), { text: "@daily" }, 0)).toBe(30_000);
  expect(restsUntil(record({ due: 60_000 }), undefined, 59_000)).toBeUndefined();
  expect(restsUntil(record({ ticks }), { text: "@hourly" }, 0)).toBeUndefined();
  expect(restsUntil(record({ ticks }), undefined, 0)).toBeUndefined();
  expect(restsUntil(record({ due: 60_000 }), { text: "@daily" }, 0)).toBeUndefined();
  expect(restsUntil(record({}), undefined, 0)).toBeUndefined();
});

test.each<Partial<KeyRecord>>([
  { failures: 1 },
  { struck: { version: "1" } },
  { deferred: [{ sequence: 1, cause: { type: "sweep" } }] },
  { marks: [{ object: "a", key: { name: "a" } }] },
  { doubt: true },
  { busy: { run: "r", ms: 1 } },
])("a key with %o does not rest", (more) => {
  expect(restsUntil(record({ due: 60_000, ...more }), undefined, 0)).toBeUndefined();
});
