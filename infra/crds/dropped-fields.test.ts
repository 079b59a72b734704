import { expect, test } from "vitest";
import { z } from "zod";
import { droppedPaths, isNarrower } from "./dropped-fields.ts";
import { toOpenApi } from "./schema.ts";

const text = z.string();
const [a, ab] = [z.object({ a: text }), z.object({ a: text, b: text })];
const both = { a: "1", b: "2" };
const rootOf = (spec: z.ZodType) => toOpenApi(z.object({ spec }), "", []);

test.each<[string, z.ZodType, z.ZodType, unknown, string[]]>([
  ["a field", ab, a, both, ["spec.b"]],
  ["a field of a list's items", z.array(ab), z.array(a), [{ a: "1" }, both], ["spec[1].b"]],
  ["a field of a map's values", z.record(text, ab), z.record(text, a), { x: both }, ["spec.x.b"]],
  ["a map that becomes an object", z.record(text, text), a, both, ["spec.b"]],
  ["an object that closes", a.loose(), a, both, ["spec.b"]],
  ["a schema for what had none", z.unknown(), a, both, ["spec.b"]],
  ["an object that becomes a string", a, text, { a: "1" }, ["spec.a"]],
  ["a field that nobody set", ab, a, { a: "1" }, []],
  ["a field at its default", a.extend({ b: text.default("2") }), a, both, []],
])("%s is checked against the objects", (_, before, after, spec, paths) => {
  expect(isNarrower(rootOf(before), rootOf(after))).toBe(true);
  expect(droppedPaths({ metadata: { name: "x" }, spec }, rootOf(before), rootOf(after))).toEqual(paths);
});

test.each<[string, z.ZodType, z.ZodType]>([
  ["a new field", a, ab],
  ["a new bound", a.loose(), z.looseObject({ a: text.max(3) })],
  ["an object that opens", ab, a.loose()],
  ["a list that loses its schema", z.array(ab), z.unknown()],
])("%s needs no look at the objects", (_, before, after) =>
  expect(isNarrower(rootOf(before), rootOf(after))).toBe(false),
);
