import { expect, test } from "vitest";
import { fieldsOutside, overlay } from "./fields.ts";

test("only fields that are set and outside the scope are named", () => {
  const spec = { size: { any: 1 }, off: false, none: [], zero: 0, constructor: {}, rules: [{ to: "a" }, { by: "b" }] };
  expect(fieldsOutside(spec, { size: true, rules: { to: true } })).toEqual([
    "spec.zero",
    "spec.constructor",
    "spec.rules[1].by",
  ]);
});

test("an overlay wins in depth, even with false, and changes neither side", () => {
  const base = Object.freeze({ auth: Object.freeze({ on: true, who: "all" }), list: [1] });
  const over: any = { auth: { on: false, who: undefined }, list: [2] };
  expect(overlay(base, over)).toEqual({ auth: { on: false, who: "all" }, list: [2] });
  expect(overlay(base, over, "concatenate").list).toEqual([1, 2]);
});
