import { expect, test } from "vitest";
import { defineKind } from "../../shared/index.ts";
import { secretValues } from "./redact.ts";

test("a star within a step stands for any text, and all else for itself", () => {
  const spec = [{ token: 1, "api\n_token": 2, token_url: 3, "a+b": 4, aab: 5 }];
  expect(secretValues({ spec }, ["spec.*token", "spec.*.a+*"])).toEqual([1, 2, 4]);
});

test("a pattern cannot reach metadata", () => {
  expect(() => defineKind({ apiVersion: "a.example/v1", kind: "A", secret: ["meta*.name"] })).toThrow(
    "outside metadata",
  );
});
