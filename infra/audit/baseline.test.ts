import { expect, test } from "vitest";
import { removedEarly } from "./baseline.ts";

const DAY_MS = 86_400_000;

test.for([
  { days: 27.01, share: 0.001, isEarly: true },
  { days: 29.9, share: 0.001, isEarly: true },
  { days: 1, share: 0.9, isEarly: true },
  { days: 30.01, share: 0.001, isEarly: false },
  { days: 1, share: 0.999, isEarly: false },
])("records $days days old that leave a log $share full went early: $isEarly", ({ days, share, isEarly }) => {
  const config = { num_replicas: 1, max_age: 30 * DAY_MS * 1e6, max_bytes: 2 ** 31 };
  const state = { messages: 10, bytes: share * 2 ** 31, first_seq: 100, first_ts: "", last_seq: 109 };
  const removed = removedEarly({ config, state }, { position: 9, nextAtMs: Date.now() - days * DAY_MS });
  expect(removed).toEqual(isEarly ? { from: 10, to: 99 } : undefined);
});
