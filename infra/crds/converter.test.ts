import { expect, test } from "vitest";
import { z } from "zod";
import { crdSourceOf, defineCrd, type KubeObject } from "../../shared/index.ts";
import { Converter } from "./converter.ts";

const Site = defineCrd({
  apiVersion: "a.example/v2",
  kind: "Site",
  spec: z.object({ replicas: z.int().default(1), probe: z.object({ path: z.string().default("/") }).prefault({}) }),
}).withVersion("v1", {
  spec: z.object({ size: z.int().default(1) }),
  toStored: ({ spec }) => ({ spec: { replicas: spec.size } }),
  fromStored: ({ spec }) => ({ spec: { size: spec.replicas } }),
});

function converted(spec: object, storedVersions: string[]): unknown {
  const object = { apiVersion: "a.example/v1", kind: "Site", metadata: {}, spec } as unknown as KubeObject;
  return (new Converter(crdSourceOf(Site)!).convert(object, "a.example/v2", storedVersions) as { spec?: object }).spec;
}

test("an object that may be stored in an earlier version gets the defaults that its type promises", () => {
  expect(converted({ size: 3 }, ["v1", "v2"])).toEqual({ replicas: 3, probe: { path: "/" } });
  expect(converted({ size: 3 }, ["v2"])).toEqual({ replicas: 3 });
});

test("a part of an object gets none, so that its applier can still drop a field", () => {
  expect(converted({}, ["v1", "v2"])).toEqual({});
});
