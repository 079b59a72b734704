import fc from "fast-check";
import { expect, test } from "vitest";
import { afterRun, beforeSuspectRun, MOST_STRIKES, resumed, type Schedule } from "./schedule.ts";

const MINUTE = 60_000;
const anySchedule = fc.record(
  { due: fc.nat(), failures: fc.nat(5000), error: fc.string(), strikes: fc.nat(9), setAside: fc.boolean() },
  { requiredKeys: [] },
);

/** The schedule after so many runs that each ended their process. */
function crashes(count: number, from: Schedule = {}, edit = (): string => "first"): Schedule {
  let schedule = from;
  for (let crash = 0; crash < count; crash++) schedule = beforeSuspectRun(schedule, { version: "1", edit: edit() }, 0);
  return schedule;
}

test("Q4: retries wait 5 ms, doubling up to 1000 s at the 19th failure, and never end", () => {
  let schedule: Schedule = {};
  const delays = Array.from({ length: 2000 }, () => {
    const now = schedule.due ?? 0;
    schedule = afterRun(resumed(schedule, "1"), { outcome: "error" }, now);
    return schedule.due! - now;
  });
  expect(delays.slice(0, 4)).toEqual([5, 10, 20, 40]);
  expect(delays[17]).toBe(655_360);
  expect(new Set(delays.slice(18))).toEqual(new Set([1_000_000]));
});

test("however often events run a key during an outage, its retry waits no longer than that has lasted", () => {
  let schedule: Schedule = {};
  for (let now = 0; now <= 2000; now += 50) schedule = afterRun(schedule, { outcome: "error" }, now);
  expect(schedule).toMatchObject({ failures: 41, due: 2000 + 2005 });
});

test("Q5: success leaves nothing of the past but a timer that was asked for", () => {
  const property = fc.property(anySchedule, fc.nat(), fc.nat(), (before, now, requeueAfter) => {
    expect(afterRun(before, { outcome: "done" }, now)).toEqual({});
    expect(afterRun(before, { outcome: "gone" }, now)).toEqual({});
    const { due, ...rest } = afterRun(before, { outcome: "done", requeueAfter }, now);
    expect(rest).toEqual({});
    expect(due).toBeGreaterThanOrEqual(now);
    expect(due).toBeLessThanOrEqual(now + requeueAfter);
  });
  fc.assert(property, { seed: 1 });
});

test.each(["error", "conflict", "timeout"] as const)("Q5: requeueAfter is ignored with the outcome %s", (outcome) => {
  const schedule = afterRun({}, { outcome, requeueAfter: MINUTE, error: "no" }, 0);
  expect(schedule).toEqual({ failures: 1, failingSince: 0, error: "no", due: 5 });
});

test("a terminal error keeps the timer that its own run asked for", () => {
  const ending = { outcome: "terminal", requeueAfter: MINUTE, error: "no" } as const;
  expect(afterRun({ due: 9, failures: 2 }, ending, 0)).toEqual({ failures: 3, error: "no", due: MINUTE });
});

test("Q6: a terminal error is counted, and ends any timer", () => {
  expect(afterRun({ due: 9, failures: 2 }, { outcome: "terminal", error: "no" }, 0)).toEqual({
    failures: 3,
    error: "no",
  });
});

test("Q7: the earlier of two delays wins, but success ends a backoff", () => {
  const asked = { outcome: "done", requeueAfter: 500 } as const;
  expect(afterRun({ due: 200 }, asked, 100)).toEqual({ due: 200 });
  expect(afterRun({ due: 900 }, asked, 100)).toEqual({ due: 600 });
  expect(afterRun({ due: 200, failures: 1 }, asked, 100)).toEqual({ due: 600 });
});

test("G7: a key is set aside after its strikes, and for twice as long after each further crash", () => {
  expect(crashes(MOST_STRIKES)).toMatchObject({ strikes: MOST_STRIKES, setAside: undefined });
  const aside = crashes(MOST_STRIKES + 1);
  expect(aside).toMatchObject({ setAside: true, due: 10 * MINUTE });
  expect(crashes(1, aside).setAside).toBeUndefined();
  expect(crashes(2, aside)).toMatchObject({ setAside: true, due: 20 * MINUTE });
});

test("G7: edits earn a key one more try, however many there are", () => {
  let edits = 0;
  const edited = (): string => String(edits++);
  expect(crashes(MOST_STRIKES + 1, {}, edited).setAside).toBeUndefined();
  expect(crashes(MOST_STRIKES + 2, {}, edited).setAside).toBe(true);
});

test("strikes count only against the code that earned them, while backoff outlasts it", () => {
  for (const schedule of [crashes(MOST_STRIKES), crashes(MOST_STRIKES + 1)]) {
    expect(resumed(schedule, "1")).toEqual(schedule);
    expect(resumed(schedule, "2")).toEqual({ due: 0 });
  }
  expect(resumed({ due: 7, failures: 2 }, "2")).toEqual({ due: 7, failures: 2 });
});
