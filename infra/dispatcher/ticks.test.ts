import fc from "fast-check";
import { expect, test } from "vitest";
import { ConfigMap, reconciler, watch } from "../../shared/index.ts";
import { cronOf } from "./cron.ts";
import { afterTick, dueTick, resumedTicks } from "./ticks.ts";

const at = Date.parse;
const cron = async (schedule: string, timeZone?: string) => (await cronOf({ schedule, timeZone }))!;
const nightly = await cron("0 3 * * *");
const NOON = at("2027-01-10T12:00Z");

async function ticksFrom(start: string, count: number, schedule: string) {
  const berlin = await cron(schedule, "Europe/Berlin");
  let time = at(start);
  return Array.from({ length: count }, () => new Date((time = berlin.after(time))).toISOString().slice(5, 16));
}

test("a new schedule waits for its next tick, in UTC", () => {
  const ticks = resumedTicks(undefined, nightly, NOON);
  expect(dueTick(ticks, nightly, NOON)).toBeUndefined();
  expect(ticks.next).toBe(at("2027-01-11T03:00Z"));
});

test("missed ticks fold into the latest", () => {
  const later = at("2027-01-20T12:00Z");
  const ticks = resumedTicks(resumedTicks(undefined, nightly, NOON), nightly, later);
  const tick = dueTick(ticks, nightly, later)!;
  expect(tick).toBe(at("2027-01-20T03:00Z"));
  expect(dueTick(afterTick(ticks, nightly, tick, "done"), nightly, later)).toBeUndefined();
});

test("a failed tick is owed until it succeeds, is given up, or the next one comes", () => {
  const first = resumedTicks(undefined, nightly, NOON);
  const tick = first.next;
  const failed = afterTick(first, nightly, tick, "timeout");
  expect(dueTick(failed, nightly, tick + 5)).toBe(tick);
  expect(dueTick(failed, nightly, failed.next)).toBe(at("2027-01-12T03:00Z"));
  for (const outcome of ["done", "terminal"] as const) {
    expect(dueTick(afterTick(failed, nightly, tick, outcome), nightly, tick + 5)).toBeUndefined();
  }
});

test("a changed schedule does not reach back, and loses no tick that had come", async () => {
  const morning = await cron("0 11 * * *");
  const before = resumedTicks(undefined, nightly, at("2027-01-09T12:00Z"));
  const failed = resumedTicks(afterTick(before, nightly, before.next, "error"), morning, NOON);
  expect(dueTick(failed, morning, NOON)).toBe(before.next);
  const served = afterTick(failed, morning, before.next, "done");
  expect([dueTick(served, morning, NOON), served.next]).toEqual([undefined, at("2027-01-11T11:00Z")]);
  expect(dueTick(resumedTicks(before, morning, NOON), morning, NOON)).toBeDefined();
});

test("a time of day comes once on the days when the clocks change", async () => {
  expect(await ticksFrom("2027-03-27T00:00Z", 3, "30 2 * * *")).toEqual(["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
  expect(await ticksFrom("2027-10-30T00:00Z", 3, "30 2 * * *")).toEqual(["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
  expect(await ticksFrom("2027-10-31T00:00Z", 2, "30 2,14 * * *")).toEqual(["10-31T00:30", "10-31T13:30"]);
});

test("an interval keeps its pace when the clocks change", async () => {
  expect(await ticksFrom("2027-03-27T23:30Z", 3, "0 * * * *")).toEqual(["03-28T00:00", "03-28T01:00", "03-28T02:00"]);
  expect(await ticksFrom("2027-10-30T23:30Z", 3, "0 * * * *")).toEqual(["10-31T00:00", "10-31T01:00", "10-31T02:00"]);
});

test("whenever a key looks, it runs for just the latest tick that has come, and for none twice", async () => {
  const schedules = fc.constantFrom("30 2 * * *", "*/20 * * * *", "0 0 * * *", "15 1-3 * * *", "0 */2 * * *");
  const changes = fc.constantFrom(
    ["Europe/Berlin", "2027-03-27T20:00Z"],
    ["Europe/Berlin", "2027-10-30T20:00Z"],
    ["America/Santiago", "2027-09-04T23:00Z"],
    ["Australia/Lord_Howe", "2027-04-03T11:00Z"],
  );
  const step = fc.oneof(fc.nat(3 * 3_600_000), fc.constantFrom(1_200_000, 1_800_000, 3_600_000));
  await fc.assert(
    fc.asyncProperty(schedules, changes, fc.array(step, { minLength: 6 }), async (schedule, [zone, start], steps) => {
      const [tested, model] = [await cron(schedule, zone), await cron(schedule, zone)];
      let now = at(start);
      let ticks = resumedTicks(undefined, tested, now);
      for (const ms of steps) {
        let latest: number | undefined;
        for (let time = model.after(now); time <= now + ms; time = model.after(time)) latest = time;
        const tick = dueTick(ticks, tested, (now += ms));
        expect(tick).toBe(latest);
        if (tick) ticks = afterTick(ticks, tested, tick, "done");
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.for([
  ["0 25 * * *", "UTC", /"0 25 \* \* \*" is not valid .*hour.*such as "0 3 \* \* \*"/],
  ["0 3 * *", "UTC", /is not valid/],
  ["", "UTC", /is not valid/],
  ["@every 5m", "UTC", /is not valid/],
  ["@reboot", "UTC", /is not valid/],
  ["2030-01-01T03:00:00", "UTC", /is not a cron expression/],
  ["0 0 30 2 *", "UTC", /never comes/],
  ["0 3 * * *", "Europe/Berlim", /unknown time zone "Europe\/Berlim"/],
] as const)("%j in %s is refused", async ([schedule, timeZone, message]) => {
  await expect(cronOf({ schedule, timeZone })).rejects.toThrow(message);
});

test("a declaration whose schedule could not work is refused", () => {
  const reconcile = () => {};
  expect(() => reconciler({ for: ConfigMap, timeZone: "UTC", reconcile })).toThrow('"timeZone" needs a "schedule"');
  expect(() => reconciler({ schedule: 5 as never, reconcile })).toThrow("must be a cron expression");
  const watches = [watch(ConfigMap, { map: () => [] })];
  expect(() => reconciler({ schedule: "@daily", watches, reconcile })).toThrow("not both");
});
