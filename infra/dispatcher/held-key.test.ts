import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { HeldKey } from "./held-key.ts";
import { Lane } from "./lane.ts";
import { MOST_STRIKES } from "./schedule.ts";

const TIMEOUT_MS = 1000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test.each([
  { calledOff: false, runs: MOST_STRIKES + 1, setAside: true },
  { calledOff: true, runs: 11, setAside: undefined },
])(
  "ten lost replies count against a key unless its replica called the runs off: %o",
  async ({ calledOff, ...then }) => {
    let runs = 0;
    const runner = {
      host: { log: { error() {} } },
      remote: () => undefined,
      mustWait: () => false,
      pace: { next: () => undefined },
      alone: (_fn, attempt) => attempt(),
      start: () => ({
        id: String(++runs),
        deadline: Date.now() + TIMEOUT_MS,
        result: Promise.resolve({ outcome: runs > 10 ? "done" : "lost", writes: [], apiCalls: 0 }),
        wasCalledOff: () => calledOff,
      }),
    };
    const shard: any = {
      runner,
      active: true,
      closed: new AbortController().signal,
      orders: { valid: true, isPaused: () => false },
      records: { publish: async () => 1, remove: async () => {} },
      confirmLease: async () => {},
      acknowledge() {},
      forget() {},
    };
    const lane = new Lane(1, 100);
    lane.openWhile(() => true);
    const fn: any = { name: "fn", version: "1", uses: new Map() };
    const held = new HeldKey(fn, { name: "a" }, lane, undefined, shard);
    held.add({ sequence: 1, receipt: "1", cause: { type: "sweep" } });
    await vi.advanceTimersByTimeAsync(20 * TIMEOUT_MS);
    expect({ runs, setAside: held.schedule.setAside }).toEqual(then);
  },
);
