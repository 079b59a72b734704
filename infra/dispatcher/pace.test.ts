import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pace } from "./pace.ts";

test("runs start in order, some tens in each turn of the event loop, and a lone one at once", async () => {
  const pace = new Pace();
  const started: number[] = [];
  const ask = (count: number, from: number) => {
    for (let run = from; run < from + count; run++) void Promise.resolve(pace.next()).then(() => started.push(run));
  };
  ask(500, 0);
  for (let turn = 0, before = 0; started.length < 600; turn++, before = started.length) {
    if (turn === 3) ask(100, 500);
    await nextTurn();
    expect(started.length - before).toBeLessThanOrEqual(turn === 0 ? 128 : 64);
  }
  expect(started).toEqual([...started.keys()]);
  await nextTurn();
  expect(pace.next()).toBeUndefined();
});
