import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseField, parsePath, select, valueAt } from "./path.ts";

const SEEDED = { seed: 20_260_101, numRuns: 500 };
const selected = (root: unknown, path: string) =>
  select(root, parsePath(path)).map(({ field, value }) => [field, value]);

describe("a path", () => {
  it("visits each item of a list, and says where it found a value", () => {
    const root = { spec: { rows: [{ cells: [["a", "b"]] }, {}, { cells: [[], ["c"]] }] } };
    expect(selected(root, "spec.rows[].cells[][]")).toEqual([
      ["spec.rows[0].cells[0][0]", "a"],
      ["spec.rows[0].cells[0][1]", "b"],
      ["spec.rows[2].cells[1][0]", "c"],
    ]);
  });

  it("leaves out absent, null and empty values, but not false or zero", () => {
    expect(selected({ a: [null, "", false, 0] }, "a[]").map(([, value]) => value)).toEqual([false, 0]);
  });

  it.each(["constructor", "__proto__", "list.length", "list.0", "text.length", "text[]", "map[]"])(
    "finds nothing at %s",
    (path) => expect(selected({ list: ["a"], text: "abc", map: { a: "b" } }, path)).toEqual([]),
  );

  it.each(["", ".a", "a.", "a..b", "[]", "a.[]", "a[0]", "a[*]", "a[]b", "a[", "a.*", "$.a", "a b", "a\n"])(
    "cannot be %j",
    (text) => expect(() => parsePath(text)).toThrow(SyntaxError),
  );

  it("leads to one value, if it is a field", () => {
    expect(valueAt({ a: { b: "c" } }, parseField("a.b"))).toBe("c");
    expect(valueAt("itself", [])).toBe("itself");
    expect(valueAt({ a: "b" }, undefined)).toBeUndefined();
    expect(() => parseField("a[].b")).toThrow("goes through a list");
  });
});

describe("for any input", () => {
  const step = fc
    .tuple(fc.constantFrom("a", "b"), fc.constantFrom("", "", "[]", "[][]"))
    .map((parts) => parts.join(""));
  const path = fc.array(step, { minLength: 1, maxLength: 3 }).map((steps) => steps.join("."));
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 5 },
      fc.constantFrom("x", "", null, 1),
      fc.array(tie("tree"), { maxLength: 3 }),
      fc.record({ a: tie("tree"), b: tie("tree") }),
    ),
  }));

  /** Every value in a document, by its concrete field. */
  function everything(value: unknown, field = ""): [string, unknown][] {
    const below = Object.entries(typeof value === "object" && value ? value : {}).flatMap(([key, child]) =>
      everything(child, Array.isArray(value) ? `${field}[${key}]` : field ? `${field}.${key}` : key),
    );
    return value === null || value === "" ? [] : [[field, value], ...below];
  }

  it("text is refused with a SyntaxError, or parsed without loss", () => {
    const text = fc.string({ unit: fc.constantFrom("a", "-", ".", "[", "]", "[]", " ", "*"), maxLength: 8 });
    fc.assert(
      fc.property(fc.oneof(text, path), (written) => {
        let steps;
        try {
          steps = parsePath(written);
        } catch (error) {
          return error instanceof SyntaxError;
        }
        return steps.join(".").replaceAll(".[]", "[]") === written;
      }),
      SEEDED,
    );
  });

  it("a path selects exactly the values whose fields have its shape, in order", () => {
    fc.assert(
      fc.property(fc.record({ a: tree, b: tree }), path, (root, text) => {
        const expected = everything(root).filter(([field]) => field.replace(/\d+/g, "") === text);
        expect(selected(root, text)).toEqual(expected);
      }),
      { ...SEEDED, numRuns: 3000 },
    );
  });
});
