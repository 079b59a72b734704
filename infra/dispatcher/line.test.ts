import fc from "fast-check";
import { expect, test } from "vitest";
import { Line } from "./line.ts";

test("namespaces take turns, and within each the first in is the first out", () => {
  const items = Array.from({ length: 12 }, (_, id) => ({ id, namespace: [undefined, "a", "a", "b"][id % 4] }));
  const step = fc.tuple(fc.constantFrom("add", "add", "delete", "shift"), fc.constantFrom(...items));
  const property = fc.property(fc.array(step, { maxLength: 100, size: "max" }), (steps) => {
    const line = new Line<(typeof items)[number]>();
    let turns: (typeof items)[] = [];
    for (const [action, item] of steps) {
      const own = turns.find(([first]) => first!.namespace === item.namespace);
      if (action === "add") {
        line.add(item);
        if (!own) turns.push([item]);
        else if (!own.includes(item)) own.push(item);
      } else if (action === "delete") {
        line.delete(item);
        turns = turns.map((queue) => queue.filter((other) => other !== item));
      } else if (turns[0]) {
        expect(line.shift()).toBe(turns[0].shift());
        turns.push(turns.shift()!);
      }
      turns = turns.filter(({ length }) => length > 0);
      expect([line.size, line.has(item)]).toEqual([turns.flat().length, turns.flat().includes(item)]);
    }
  });
  fc.assert(property, { seed: 1 });
});
