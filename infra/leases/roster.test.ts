import fc from "fast-check";
import { expect, test } from "vitest";
import { newRoster, revise, shareOf, type Intent, type Roster } from "./roster.ts";

const IDS = ["a", "b", "c", "d", "e"];

const heldBy = ({ slots }: Roster, id: string) => slots.flatMap(({ holder }, slot) => (holder === id ? [slot] : []));

/** A member's turn, in which it gives back in good order what it holds beyond its share. */
function turn(roster: Roster, id: string, intent: Partial<Intent> = {}): Roster {
  const surplus = heldBy(roster, id).slice(shareOf(roster, id));
  const released = new Map(surplus.map((slot) => [slot, true]));
  return revise(roster, { id, version: "1", staying: true, gone: new Set(), released, ...intent });
}

function settle(roster: Roster, ids: string[], intent: Partial<Intent> = {}): Roster {
  return [...ids, ...ids, ...ids].reduce((current, id) => turn(current, id, intent), roster);
}

const history = fc.array(
  fc.record({ id: fc.constantFrom(...IDS), staying: fc.boolean(), gone: fc.subarray(IDS, { maxLength: 1 }) }),
  { maxLength: 40 },
);

test("G2: a turn never takes a slot from a live member, and marks those of the dead as abandoned", () => {
  const property = fc.property(history, (turns) => {
    let roster = newRoster(16);
    for (const { id, staying, gone } of turns) {
      const dead = new Set(gone.filter((other) => other !== id));
      const next = turn(roster, id, { staying, gone: dead });
      roster.slots.forEach((slot, index) => {
        if (slot.holder && dead.has(slot.holder)) expect(next.slots[index]?.abandoned).toBe(true);
        else if (slot.holder && slot.holder !== id) expect(next.slots[index]).toEqual(slot);
        else expect([undefined, id]).toContain(next.slots[index]?.holder);
      });
      roster = next;
    }
  });
  fc.assert(property, { seed: 1 });
});

test("after any history, the survivors come to hold every slot, evenly, and then nothing moves", () => {
  const survivors = fc.shuffledSubarray(IDS, { minLength: 1 });
  const property = fc.property(fc.constantFrom(1, 3, 16), history, survivors, (size, turns, alive) => {
    const before = turns.reduce((roster, { id, staying }) => turn(roster, id, { staying }), newRoster(size));
    const roster = settle(before, alive, { gone: new Set(IDS.filter((id) => !alive.includes(id))) });
    const counts = alive.map((id) => heldBy(roster, id).length);
    expect(counts.reduce((sum, count) => sum + count)).toBe(size);
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
    expect(settle(roster, alive)).toEqual(roster);
  });
  fc.assert(property, { seed: 2 });
});

test("a newcomer moves only its own share, and never a job of one slot", () => {
  const two = settle(newRoster(16), ["a", "b"]);
  const three = settle(two, ["c", "a", "b"]);
  expect(three.slots.filter(({ holder }, slot) => holder !== two.slots[slot]?.holder)).toHaveLength(5);
  expect(heldBy(settle(settle(newRoster(1), ["a"]), ["b", "a"]), "a")).toEqual([0]);
});

test("G3: a slot counts as abandoned until a holder has left it in order, also in a new roster", () => {
  const first = turn(newRoster(1), "a");
  const after = (inOrder: boolean) =>
    turn(turn(first, "a", { staying: false, released: new Map([[0, inOrder]]) }), "b");
  expect(first.slots).toEqual([{ holder: "a", abandoned: true }]);
  expect(after(false).slots).toEqual([{ holder: "b", abandoned: true }]);
  expect(after(true).slots).toEqual([{ holder: "b" }]);
});
