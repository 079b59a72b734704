import fc from "fast-check";
import { expect, test } from "vitest";
import { ConfigMap, Secret, type KubeObject } from "../../shared/index.ts";
import type { Declared } from "../host/declarations.ts";
import type { WriteRecord } from "../host/protocol.ts";
import { afterRound, isSlowed, ROUNDS_TO_A_FIGHT, type Fight } from "./fights.ts";
import { Rounds, type Circumstances } from "./rounds.ts";

const WRITE: WriteRecord = { verb: "patch", object: "o", key: { name: "o" }, uid: "u", effect: "changed" };
const object = (body: object) => ({ metadata: { name: "o" }, ...body }) as KubeObject;

/** The highest count that these writes, each `[before, after]`, reach. */
function highest(writes: [object, object][], given: Partial<Circumstances> = {}, gapMs = 10) {
  const rounds = new Rounds();
  const counts = writes.map(([before, after], turn) => {
    const versions = { kind: ConfigMap, before: object(before), after: object(after) };
    return rounds.note("f", WRITE, versions, { own: false, edited: false, pauseMs: 0, ...given }, turn * gapMs)?.count;
  });
  return Math.max(...counts.map((count) => count ?? 0));
}

const times = (write: (turn: number) => [object, object]) => Array.from({ length: 20 }, (_, turn) => write(turn));

test("no order of values is a round while others keep to their own fields", () => {
  const step = fc.record({ ours: fc.nat(2), theirs: fc.nat(2) });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40 }), fc.boolean(), (steps, own) => {
      const writes = steps.map(({ ours, theirs }, turn): [object, object] => [
        { spec: { ours: steps[turn - 1]?.ours ?? null, theirs } },
        { spec: { ours, theirs } },
      ]);
      return highest([[{}, {}], ...writes], { own }) === 0;
    }),
    { seed: 7 },
  );
});

test("a timestamp that changes along with the disputed field does not hide it", () => {
  const ready = (status: string, at: number) => ({ status: { conditions: [{ type: "Ready", status, at }] } });
  expect(
    highest(
      times((turn) => [ready("False", 2 * turn), ready("True", 2 * turn + 1)]),
      { own: true },
    ),
  ).toBe(18);
});

test("taking turns over each new request is no round", () => {
  const at = (request: number, phase: string) => ({ spec: { request }, status: { phase } });
  const writes = times((turn) => [at(turn, "Done"), at(turn, "Pending")]);
  expect(highest(writes, { own: true })).toBe(0);
  expect(highest(writes, { edited: true })).toBe(0);
});

test("writes that lie far apart are no rounds, unless our own pause parted them", () => {
  const writes = times(() => [{ spec: 1 }, { spec: 2 }]);
  expect(highest(writes, {}, 50_000)).toBe(0);
  expect(highest(writes, { pauseMs: 30_000 }, 50_000)).toBe(18);
});

test("the pause doubles up to 30 s, lets edits through, and names no field of a kind with secrets", () => {
  const given = { fn: { manager: "us" } as Declared, own: false, write: WRITE, versions: { kind: Secret } };
  const round = { count: ROUNDS_TO_A_FIGHT, gapMs: 1, fields: [["data", "password"]] };
  let fights: readonly Fight[] = [];
  const pauses = Array.from({ length: 7 }, () => {
    fights = afterRound(fights, given, round, fights[0]?.pausedUntil ?? 0);
    return fights[0]!.pauseMs / 1000;
  });
  expect(pauses).toEqual([1, 2, 4, 8, 16, 30, 30]);
  expect(JSON.stringify(fights)).not.toContain("password");
  expect([isSlowed(fights, false, 0), isSlowed(fights, true, 0)]).toEqual([true, false]);
  expect(isSlowed(afterRound([], { ...given, own: true }, round, 0), true, 0)).toBe(true);
});

test("a field that is put back now and then is no fight, however busy its object is", () => {
  const rounds = new Rounds();
  const thing = (beat: number, value: string) => ({ metadata: { name: "a" }, data: { beat, value } }) as never;
  const counts = Array.from({ length: 50 }, (_, beat) => {
    const versions = { before: thing(beat, beat % 5 ? "ours" : "theirs"), after: thing(beat + 1, "ours") };
    return rounds.note("f", WRITE, versions, { own: false, edited: false, pauseMs: 0 }, beat * 20_000);
  });
  expect(counts.filter(Boolean)).toEqual([]);
});
