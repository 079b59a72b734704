import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { splitLines } from "./watch.ts";

const line = fc.string({ unit: "binary" }).map((text) => text.replaceAll("\n", ""));

test("W10: however the bytes are cut, whole lines come out intact and an unfinished one is dropped", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(line),
      line,
      fc.array(fc.nat(), { maxLength: 60, size: "max" }),
      async (lines, rest, cuts) => {
        const bytes = Buffer.from([...lines, rest].join("\n"));
        const ends = [...cuts.map((cut) => cut % (bytes.length + 1)), bytes.length].sort((a, b) => a - b);
        const chunks = ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));

        const found: string[] = [];
        for await (const batch of splitLines(Readable.from(chunks))) found.push(...batch);
        expect(found).toEqual(lines.filter(Boolean));
      },
    ),
    { seed: 20_252, numRuns: 500 },
  );
});
