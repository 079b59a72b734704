import fc from "fast-check";
import { expect, test } from "vitest";
import { rowsOf } from "./layout.ts";

test("each node is placed once, and each cause above all of its effects", () => {
  // Node n + 1 causes some of the nodes up to n.
  const effects = fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 3 }), { maxLength: 30 });
  fc.assert(
    fc.property(effects, (picks) => {
      const edges = picks
        .flatMap((some, n) => some.map((pick) => ({ from: `${n + 1}`, to: `${pick % (n + 1)}`, type: "led" as const })))
        .reverse();
      const rows = rowsOf({ root: "0", edges });
      const rowOf = (id: string) => rows.findIndex((row) => row.includes(id));
      expect(rows.flat()).toHaveLength(picks.length + 1);
      for (const { from, to } of edges) expect(rowOf(from)).toBeLessThan(rowOf(to));
    }),
    { seed: 7 },
  );
});
