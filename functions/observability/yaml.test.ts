import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { toYaml } from "./yaml.ts";

const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom(..."a: #\n\"'\\-\u2028\x85") }),
  fc.constantFrom("no", "On", "y", "null", "~", "1_000", "0o7", "1:30", "2001-01-01", "---"),
);

test("any text reads back the same, as a key and as a value, in YAML 1.1 and 1.2", () => {
  fc.assert(
    fc.property(text, text, (key, value) => {
      const yaml = toYaml({ [key]: [value] });
      expect(yaml).not.toMatch(/[\x85\u2028]/);
      for (const version of ["1.1", "1.2"] as const) {
        expect(parse(yaml, { version, mapAsMap: true })).toEqual(new Map([[key, [value]]]));
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("keys are sorted, and undefined is left out", () => {
  expect(toYaml({ b: 1, c: undefined, a: "x" }, { d: true })).toBe("a: x\nb: 1\n---\nd: true\n");
});
