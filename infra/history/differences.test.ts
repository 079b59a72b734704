import fc from "fast-check";
import { expect, test } from "vitest";
import { canonical } from "../../shared/json.ts";
import { differences } from "./differences.ts";
import { managersOf } from "./managers.ts";

test("list items are matched by name, unless their order has changed", () => {
  const [app, proxy] = [{ name: "app", image: "a:1" }, { name: "proxy" }];
  expect(differences({ containers: [app] }, { containers: [proxy, { ...app, image: "a:2" }] })).toEqual([
    { path: "containers[name=app].image", from: "a:1", to: "a:2" },
    { path: "containers[name=proxy].name", to: "proxy" },
  ]);
  expect(differences([app, proxy], [proxy, app])).toContainEqual({ path: "[0].name", from: "app", to: "proxy" });
});

test("null, empty and missing differ, and an odd key is quoted", () => {
  expect(differences({ a: null, "b.c/d": {} }, { a: [], constructor: 1 })).toEqual([
    { path: "a", from: null, to: [] },
    { path: '["b.c/d"]', from: {} },
    { path: "constructor", to: 1 },
  ]);
});

test("two values have differences exactly if they are not equal", () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "a", "b"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("name", "x"), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const agrees = (a: unknown, b: unknown) => differences(a, b).length > 0 === (canonical(a) !== canonical(b));
  fc.assert(fc.property(value, value, agrees), { seed: 1, numRuns: 5000 });
});

test("a manager is named by its time or by the fields that it took, and not for a removal that left no trace", () => {
  const version = (data: object, time = "10:00:00"): any => ({
    metadata: {
      managedFields: [
        { manager: "helm", time: "09:00:00", fieldsV1: { "f:data": { "f:a": {} } } },
        { manager: "edit", time, fieldsV1: { "f:data": { "f:b": {} } } },
      ],
    },
    data,
  });
  const names = (object: any) => managersOf(object, version({ a: 1, b: 1 })).map(({ manager }) => manager);
  expect(names(version({ a: 1, b: 2 }, "10:00:05"))).toEqual(["edit"]);
  expect(names(version({ a: 2, b: 1 }))).toEqual(["helm"]);
  expect(names(version({ b: 1 }))).toEqual([]);
});
