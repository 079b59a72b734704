import fc from "fast-check";
import { expect, test } from "vitest";
import { Mask } from "./mask.ts";

function maskOf(...values: unknown[]) {
  const mask = new Mask();
  mask.learn(values);
  return mask;
}

test("no stretch of eight characters of a secret survives, wherever it is cut", () => {
  const secrets = fc.stringMatching(/^[a-z!-)]{8,40}$/);
  fc.assert(
    fc.property(secrets, fc.nat(), fc.stringMatching(/^[0-9 ]*$/), (secret, cut, around) => {
      const piece = secret.slice(cut % (secret.length - 7));
      expect(maskOf(btoa(secret)).text(`${around}:${piece}:${around}`)).toBe(`${around}:***:${around}`);
    }),
    { seed: 1 },
  );
});

test("a short secret is masked whole, each time", () => {
  expect(maskOf("p1n!").text("p1n! or p1n!, not p1n")).toBe("*** or ***, not p1n");
});

test("text is withheld once there is too much secret data to search", () => {
  expect(maskOf("x".repeat(2 ** 20), "more").text("harmless")).toContain("withheld");
});
