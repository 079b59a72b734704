import { expect, test } from "vitest";
import type { Declared } from "../host/declarations.ts";
import type { Shard } from "./shard.ts";
import { needsSweep } from "./sweep.ts";

test("kinds that meet an API server one after another cause one sweep between them", () => {
  const done = { function: "fn", version: "1", build: "x", eras: ["b", "a"] };
  const shard = { active: true, sweeps: new Map([["fn", done]]) } as unknown as Shard;
  const isDue = (...eras: string[]) => needsSweep(shard, { name: "fn" } as Declared, { build: "x", eras });
  expect([isDue("a", "b"), isDue("b", "b"), isDue(), isDue("b", "c")]).toEqual([false, false, false, true]);
});
