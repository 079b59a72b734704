import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Gathering } from "./gathering.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const batch = (...ids: string[]) => ids.map((id) => ({ namespace: "busy", id }));

test("one object is no burst, however often it changes", () => {
  const gathering = new Gathering();
  gathering.note(batch("hot", "hot", "hot", "quiet", "hot"));
  expect(gathering.hold("busy", "quiet")).toBeUndefined();
});

test("a burst holds its own namespace only, and only while it goes on", async () => {
  const gathering = new Gathering();
  gathering.note(batch("a", "b", "c"));
  expect(gathering.hold("quiet", "a")).toBeUndefined();
  for (const ids of [["d", "e", "f"], ["g"]]) {
    const released = vi.fn();
    for (const id of ids) void gathering.hold("busy", id)?.then(released);
    await vi.advanceTimersByTimeAsync(24);
    expect(released).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(released).toHaveBeenCalledTimes(ids.length);
  }
  expect(gathering.hold("busy", "h")).toBeUndefined();
});

test("a full batch goes at once", async () => {
  const gathering = new Gathering();
  gathering.note(batch("a", "b", "c"));
  await Promise.all(Array.from({ length: 100 }, (_, id) => gathering.hold("busy", String(id))!));
  expect(vi.getTimerCount()).toBe(0);
});
