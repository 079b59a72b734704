import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DeclarationError } from "../errors.ts";
import { compileSelector, formatSelector } from "./labels.ts";

describe("compileSelector", () => {
  const labels = { app: "shop", "example.com/tier": "web", empty: "", size: "10", in: "notin" };

  it.each([
    "",
    "  ",
    "app=shop",
    "app == shop",
    "app!=blog",
    "absent!=x",
    "app in (blog, shop)",
    "app in(shop)",
    "app notin (blog,wiki)",
    "absent notin (x)",
    "example.com/tier",
    "! absent",
    "empty=",
    "empty in (,x)",
    "size>9,size<11",
    "in in (notin)",
    "app in (blog,shop) , example.com/tier=web,!absent",
  ])("selects with %j", (selector) => {
    expect(compileSelector(selector)(labels)).toBe(true);
  });

  it.each(["app=blog", "app!=shop", "absent=", "absent", "!empty", "app notin (shop)", "size>10", "app<1", "app,!app"])(
    "rejects with %j",
    (selector) => {
      expect(compileSelector(selector)(labels)).toBe(false);
    },
  );

  it("requires both matchLabels and matchExpressions", () => {
    const matches = compileSelector({
      matchLabels: { app: "shop" },
      matchExpressions: [{ key: "canary", operator: "DoesNotExist" }],
    });
    expect([{ app: "shop" }, { app: "shop", canary: "" }, {}].map(matches)).toEqual([true, false, false]);
  });

  it("treats an object without labels as having none", () => {
    expect([{}, "a!=b", "!a", "a"].map((s) => compileSelector(s)(undefined))).toEqual([true, true, true, false]);
  });

  it("does not take inherited properties for labels", () => {
    expect(compileSelector("constructor")({})).toBe(false);
    expect(compileSelector("!toString")({})).toBe(true);
    expect(compileSelector("constructor=x")({ constructor: "x" })).toBe(true);
  });

  it.each([
    ["a=b,", /term ""/],
    ["a in (b", /term "a in \(b"/],
    ["a b", /term "a b"/],
    ["!a=b", /term "!a=b"/],
    ["a=b=c", /"b=c" is not a value for "a"/],
    ["a>x", /whole number/],
    ["A.com/b", /not a label key/],
    ["a/b/c", /not a label key/],
    [`a=${"x".repeat(64)}`, /up to 63/],
    [null, /expected text/],
    [new Map([["a", "b"]]), /expected text/],
    [{ app: "shop" }, /unknown field "app"/],
    [{ matchLabels: ["a"] }, /matchLabels must/],
    [{ matchLabels: { a: 1 } }, /1 is not a value/],
    [{ matchLabels: { a: undefined } }, /undefined is not a value/],
    [{ matchExpressions: {} }, /must be a list/],
    [{ matchExpressions: [null] }, /each of matchExpressions/],
    [{ matchExpressions: [{ key: "a", operator: "In" }] }, /at least one value/],
    [{ matchExpressions: [{ key: "a", operator: "In", values: "b" }] }, /as a list/],
    [{ matchExpressions: [{ key: "a", operator: "Exists", values: ["b"] }] }, /no values/],
    [{ matchExpressions: [{ key: "a", operator: "constructor" }] }, /operator "constructor"/],
  ])("refuses %j and names the cause", (selector, cause) => {
    expect(() => compileSelector(selector)).toThrow(DeclarationError);
    expect(() => compileSelector(selector)).toThrow(cause);
  });
});

describe("formatSelector", () => {
  it("gives one text whatever the form, order and spacing", () => {
    const matchExpressions = [
      { key: "h", operator: "DoesNotExist" },
      { key: "e", operator: "In", values: ["g", "f", "g"] },
      { key: "c", operator: "NotIn", values: ["d"] },
    ];
    expect(formatSelector({ matchLabels: { a: "b" }, matchExpressions })).toBe("!h,a=b,c!=d,e in (f,g)");
    expect(formatSelector("e in ( g,f ), a==b,a in (b),c!=d,!h")).toBe("!h,a=b,c!=d,e in (f,g)");
  });

  it("keeps the meaning of a selector, and is stable", () => {
    const key = fc.constantFrom("a", "in", "constructor", "x.io/b");
    const value = fc.constantFrom("", "1", "notin", "v.2");
    const labels = fc.dictionary(key, value);
    const expression = fc.oneof(
      fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.array(value, { minLength: 1 }) }),
      fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
    );
    const selector = fc.record(
      { matchLabels: labels, matchExpressions: fc.array(expression, { maxLength: 3 }) },
      { requiredKeys: [] },
    );
    fc.assert(
      fc.property(selector, labels, (selector, labels) => {
        const text = formatSelector(selector);
        expect(compileSelector(text)(labels)).toBe(compileSelector(selector)(labels));
        expect(formatSelector(text)).toBe(text);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it("refuses a key or value that holds selector syntax", () => {
    fc.assert(
      fc.property(fc.string(), fc.constantFrom(...",=!()<> \n"), fc.string(), (before, mark, after) => {
        const text = before + mark + after;
        expect(() => formatSelector({ matchLabels: { app: text } })).toThrow(DeclarationError);
        expect(() => formatSelector({ matchLabels: { [text]: "x" } })).toThrow(DeclarationError);
      }),
      {
        seed: 2,
        examples: [
          ["a", ",", "admin"],
          ["a", "\n", ""],
        ],
      },
    );
  });
});
