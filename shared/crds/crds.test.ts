import { build, stop } from "esbuild";
import { expect, test } from "vitest";
import { z } from "zod";
import { Website } from "../../test/crds/website.ts";
import { conditions, convert, crdSourceOf, defineCrd, metadataOf, withDefaults } from "../index.ts";

const spec = z.object({ size: z.int().max(5) });
const Base = defineCrd({ apiVersion: "a.example/v1", kind: "Box", spec, status: z.object({ conditions }) });
const same = (object: { spec: { size: number } }) => ({ spec: object.spec });

test("a kind is plain data to those who store it, with the secret paths of every version", () => {
  expect(JSON.parse(JSON.stringify(Website))).toEqual({
    apiVersion: "shop.example.com/v1",
    kind: "Website",
    plural: "websites",
    projection: "whole",
    secret: ["spec.password", "spec.token"],
  });
  expect(crdSourceOf(metadataOf(Website))).toBe(crdSourceOf(Website));
});

test("the public API does not import zod", async () => {
  const entryPoints = [new URL("../index.ts", import.meta.url).pathname];
  const options = { bundle: true, write: false, metafile: true, platform: "node", packages: "external" } as const;
  const { metafile } = await build({ ...options, entryPoints, format: "esm" }).finally(stop);
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(imported).toContain("shared/crds/crd.ts");
  expect(imported.filter((path) => path.startsWith("zod"))).toEqual([]);
});

test("convert fills in defaults on both sides, and changes only the metadata that a converter names", () => {
  const metadata = { name: "a", annotations: { note: "b" } };
  const old = convert(Website, { from: "v1", to: "v1alpha1" }, { metadata, spec: { image: "a", tier: "paid" } });
  expect(old.spec).toEqual({ container: { image: "a" }, size: 1, domains: [] });
  expect(old.metadata.annotations).toEqual({ note: "b", "shop.example.com/tier": "paid" });
  const back = convert(Website, { from: "v1alpha1", to: "v1" }, old);
  expect(back).toMatchObject({ apiVersion: Website.apiVersion, spec: { tier: "paid", probe: { path: "/" } } });
  expect(back.metadata.annotations).toEqual({ note: "b" });
  expect(withDefaults(Website, { ...back, spec: { image: "a" } } as never).spec.replicas).toBe(1);
});

test("two other versions convert by way of the stored one, and a status of their own with them", () => {
  const Box = Base.withVersion("v2", { spec, toStored: same, fromStored: same }).withVersion("v3", {
    spec: z.object({ half: z.number() }),
    status: z.object({ types: z.array(z.string()) }),
    toStored: (box) => ({ spec: { size: box.spec.half * 2 }, status: undefined }),
    fromStored: (box) => ({
      spec: { half: box.spec.size / 2 },
      status: box.status && { types: box.status.conditions?.map(({ type }) => type) ?? [] },
    }),
  });
  const status = { conditions: [{ type: "Ready", status: "True" as const, reason: "Up" }] };
  expect(convert(Box, { from: "v2", to: "v3" }, { spec: { size: 3 }, status })).toMatchObject({
    spec: { half: 1.5 },
    status: { types: ["Ready"] },
  });
  expect(() => convert(Box, { from: "v3", to: "v1" }, { spec: { half: 3 } })).toThrow(
    "valid Box v1: spec.size: Too big",
  );
});

test("an async converter is refused", () => {
  const Box = Base.withVersion("v2", { spec, toStored: (async () => Promise.reject()) as never, fromStored: same });
  expect(() => convert(Box, { from: "v2", to: "v1" }, { spec: { size: 1 } })).toThrow("cannot be async");
});

test.each<[() => unknown, string]>([
  [() => defineCrd({ apiVersion: "apps/v1", kind: "A", spec }), "a domain of yours"],
  [() => defineCrd({ apiVersion: "a.example/v1", kind: "A", spec, shortNames: ["A"] }), "small letters"],
  [() => Base.withVersion("v1", { spec, toStored: same, fromStored: same }), "defined twice"],
  [() => Base.withVersion("v2", { spec } as never), "needs toStored and fromStored"],
  [() => Website.withVersion("v2", { spec, toStored: same, fromStored: same } as never), 'needs "secret"'],
])("a wrong definition is refused at once: %#", (define, message) => expect(define).toThrow(message));
