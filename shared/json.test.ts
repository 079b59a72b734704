import { expect, test } from "vitest";
import { hashOf } from "./json.ts";
import { Quantity } from "./quantities/index.ts";

test("a hash depends on the JSON of a value, and not on the order of its keys", () => {
  const hash = hashOf('{"a":[null,{"c":"1Gi","d":2}],"b":1}');
  expect(hashOf({ b: 1, unset: undefined, a: [undefined, { d: 2, c: Quantity.parse("1Gi") }] })).toBe(hash);
  expect(hashOf({ a: [{ c: "1Gi", d: 2 }, null], b: 1 })).not.toBe(hash);
});
