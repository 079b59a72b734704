import { afterEach, expect, test, vi } from "vitest";
import { Backoff } from "./backoff.ts";

afterEach(() => void vi.restoreAllMocks());

test("W7: delays double from 800 ms to 30 s, and start over after two minutes without a failure", () => {
  vi.spyOn(Math, "random").mockReturnValue(0);
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  const backoff = new Backoff();
  expect(Array.from({ length: 7 }, () => backoff.next())).toEqual([800, 1600, 3200, 6400, 12_800, 25_600, 30_000]);
  clock.mockReturnValue(119_000);
  expect(backoff.next()).toBe(30_000);
  clock.mockReturnValue(240_000);
  expect(backoff.next()).toBe(800);
});

test("W7: jitter adds up to as much again", () => {
  vi.spyOn(Math, "random").mockReturnValue(0.75);
  expect(new Backoff().next()).toBe(1400);
});
