import { afterEach, expect, test, vi } from "vitest";
import type { Stream } from "../nats/stream.ts";
import { Inbox } from "./inbox.ts";
import { ORDERS_VALID_MS, StandingOrders } from "./orders.ts";
import type { OwnWrites } from "./own-writes.ts";
import type { Cause } from "./work.ts";

afterEach(() => void vi.useRealTimers());

const paused = { sequence: 7, value: { pauses: [{ function: "fn", since: "" }], reruns: [] } };

/** Gives these answers in turn. */
function ordersFrom(...answers: (() => Promise<unknown>)[]) {
  return new StandingOrders({ get: () => answers.shift()!() } as unknown as Stream, () => {});
}

test("a replica that was cut off reads the orders again before it may start a run", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const never = () => new Promise(() => {});
  const orders = ordersFrom(
    async () => undefined,
    never,
    () => Promise.reject(new Error("down")),
    async () => paused,
  );
  await orders.refresh();
  expect([orders.valid, orders.isPaused("fn")]).toEqual([true, false]);
  vi.advanceTimersByTime(ORDERS_VALID_MS);
  expect(orders.valid).toBe(false);
  await orders.confirm(new AbortController().signal);
  expect([orders.valid, orders.isPaused("fn")]).toEqual([true, true]);
});

test("an outdated answer does not end a pause", async () => {
  const orders = ordersFrom(
    async () => paused,
    async () => undefined,
  );
  await orders.refresh();
  await orders.refresh();
  expect(orders.isPaused("fn", { name: "a" })).toBe(true);
});

test("any amount of work during a pause is acknowledged, stays small, and resumes within the API budget", () => {
  const inbox = new Inbox({ runner: { raiseFloor() {} }, acknowledge() {} });
  const event = (at: number): Cause => ({ type: "event", id: "", object: `o${at}`, stateSequence: 1, transition: "" });
  const causes = [...Array.from({ length: 1000 }, (_, at) => event(at % 100)), { type: "trigger" } as const];
  causes.forEach((cause, sequence) => {
    inbox.add({ sequence, receipt: String(sequence), cause });
    inbox.sift({ absorb: () => false } as unknown as OwnWrites, false);
    inbox.deferWaiting();
  });
  expect(inbox.takeReceipts()).toHaveLength(1001);
  expect(inbox.deferred?.map(({ cause }) => cause)).toEqual([...causes.slice(0, 32), { type: "trigger" }]);
  expect([inbox.hasChanges, inbox.backgroundPriority]).toEqual([false, "catch-up"]);
});
