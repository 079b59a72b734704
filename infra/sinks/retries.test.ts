import { expect, it } from "vitest";
import { delayAfter } from "./retries.ts";

const failure = { error: "answered 503" };
const delays = (count: number, delivery = {}) =>
  Array.from({ length: count }, (_, index) => delayAfter(index + 1, failure, delivery));

it("doubles the wait up to its limit, and by default gives up after about 18 minutes", () => {
  const seconds = [0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300];
  expect(delays(13)).toEqual([...seconds.map((each) => each * 1000), undefined]);
  expect(delayAfter(5000, failure, { retry: 10_000, backoffDelay: 0 })).toBe(0);
});

it("can grow the wait in equal steps", () => {
  expect(delays(4, { retry: 3, backoffPolicy: "linear", backoffDelay: 2 })).toEqual([2000, 4000, 6000, undefined]);
});

it("takes the longer of its own wait and Retry-After, within retryAfterMax", () => {
  const asked = (retryAfterMs: number, delivery = {}) => delayAfter(1, { ...failure, retryAfterMs }, delivery);
  expect([asked(1), asked(9000), asked(9000, { retryAfterMax: 4 }), asked(9000, { retryAfterMax: 0 })]).toEqual([
    500, 9000, 4000, 500,
  ]);
});
