import { expect, test } from "vitest";
import { chooseKinds } from "./run/kinds.ts";
import { summarize } from "./run/report.ts";
import { runFaults } from "./run/run.ts";

// The loss of NATS nodes is left to nats-cluster.test.ts: with other faults on top, NATS 2.9 has failures of its own.
const KINDS = [
  "kill-bridge",
  "kill-enqueuer",
  "kill-host",
  "pause-dispatcher",
  "pause-host",
  "cut-replica",
  "storm",
  "etcd-compact",
];

test("one group of overlapping faults under load breaks no guarantee", { timeout: 480_000 }, async () => {
  const lines: string[] = [];
  const options = { seed: 1, faults: 10, kinds: chooseKinds(KINDS), patienceMs: 120_000 };
  const outcome = await runFaults({ ...options, print: (line) => lines.push(line) });

  expect(outcome.violations, [...lines, summarize(outcome)].join("\n")).toEqual([]);
  expect(outcome.injected).toHaveLength(10);
  // The first runs of the 42 Widgets are not enough.
  expect(outcome.extent?.runs).toBeGreaterThan(42);
});
