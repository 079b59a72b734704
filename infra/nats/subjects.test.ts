import fc from "fast-check";
import { expect, test } from "vitest";
import { ConfigMap, metadataOf, Role } from "../../shared/index.ts";
import { token, watchId, watchOf, withKey } from "./subjects.ts";

const RUNS = { seed: 20_251, numRuns: 2000 };
const awkward = fc.string({ unit: fc.constantFrom(..."._2e5f=-*> \0"), maxLength: 4 });
const text = fc.oneof(
  awkward,
  fc.string({ unit: "binary", maxLength: 300, size: "max" }),
  fc.tuple(fc.integer({ min: 90, max: 98 }), awkward).map(([length, end]) => "x".repeat(length) + end),
);

test("J5: any text becomes one short token that is valid in subjects and KV keys", () => {
  fc.assert(
    fc.property(text, (name) => void expect(token(name)).toMatch(/^[A-Za-z0-9_=-]{1,96}$/)),
    RUNS,
  );
});

test("J5: different texts have different tokens, even if one is the token of the other", () => {
  fc.assert(
    fc.property(fc.array(text, { maxLength: 40, size: "max" }), (names) => {
      const distinct = new Set([...names, ...names.map((name) => token(name))]);
      expect(new Set([...distinct].map((name) => token(name))).size).toBe(distinct.size);
    }),
    { ...RUNS, numRuns: 200 },
  );
});

test("an object's id spells out cluster, group, version, kind, projection, namespace and name", () => {
  const id = withKey(watchId(Role), { namespace: "shop", name: "system:a" });
  expect(id).toBe("local.rbac_2eauthorization_2ek8s_2eio.v1.Role.whole.shop.system_3aa");
  expect(watchOf(id)).toBe(watchId(Role));
  expect(withKey(watchId(metadataOf(ConfigMap)), { name: "a" })).toBe("local._.v1.ConfigMap.metadata._.a");
});
