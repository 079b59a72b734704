import { join } from "node:path";
import { transformSync } from "esbuild";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { crdOf, objectOf, SHOP, versionOf } from "../../test/types/crds.ts";
import { readTextStream } from "../project/text-file.ts";
import { MAX_DEPTH, readCrds } from "./crds.ts";
import { generateKinds } from "./generate.ts";
import { findInFiles, findInProject } from "./sources.ts";

const EMPTY = { type: "object" };
const mistakeAt = (path, message) => ({ file: "crd", path, message });
const generate = (crds: object[], names?: string[]) =>
  generateKinds(
    readCrds(
      crds.map((value) => ({ value, mistakeAt })),
      names,
    ),
  );
const kindsIn = (code: string) => [...code.matchAll(/^export const (\w+)/gm)].map(([, name]) => name);

async function fromFiles(files: Record<string, string>, recursive = false) {
  return generateKinds(readCrds(await findInFiles([projectFolder(files)], recursive)));
}

describe("generated kinds", () => {
  it("are named for their version unless it is stored, and for their group if the name is taken", () => {
    const versions = [
      versionOf("v1alpha1", EMPTY, { storage: false, served: false }),
      versionOf("v1beta1", EMPTY, { storage: false, deprecated: true, deprecationWarning: "use v1" }),
      versionOf("v1", EMPTY),
    ];
    const code = generate([
      crdOf("Cart", EMPTY, { versions }),
      crdOf("Kind", EMPTY),
      ...["a.io", "b.one.io", "b.two.io", "3scale.net"].map((group) => crdOf("Till", EMPTY, { group })),
    ]);
    expect(kindsIn(code)).toEqual([
      ...["CartV1beta1", "Cart", "ExampleKind"],
      ...["Group3scaleTill", "ATill", "BOneIoTill", "BTwoIoTill"],
    ]);
    expect(code).toContain("/** @deprecated use v1 */\nexport const CartV1beta1");
  });

  it("let a status that has a default be left out of what is written", () => {
    const status = { type: "object", default: {}, properties: { phase: { type: "string", default: "New" } } };
    const code = generate([crdOf("Cart", { type: "object", properties: { status } })]);
    expect(code).toMatch(/interface Cart extends KubeObject \{[^]*?\n {2}status: CartStatus;/);
    expect(code).toMatch(/interface CartInput extends KubeObject \{[^]*?\n {2}status\?: CartStatus;/);
  });

  it("carry a plural only if namespaced, which is what rights take it to mean", () => {
    expect(generate([crdOf("Cart", EMPTY)])).toContain('plural: "carts"');
    expect(generate([crdOf("Cart", EMPTY, { scope: "Cluster" })])).not.toContain("plural");
  });

  it("are chosen by name, kind, short name or group", () => {
    const names = { kind: "Cart", plural: "carts", shortNames: ["ct"] };
    const all = [crdOf("Cart", EMPTY, { names }), crdOf("Till", EMPTY), crdOf("Bin", EMPTY, { group: "a.io" })];
    for (const name of ["carts.example.com", "Cart", "ct"]) expect(kindsIn(generate(all, [name]))).toEqual(["Cart"]);
    expect(kindsIn(generate(all, ["example.com"]))).toEqual(["Cart", "Till"]);
    expect(() => generate(all, ["cart", "Pod"])).toThrow('no CRD has the name, kind or group "Pod"');
  });

  it("keep any description, name, choice and default as text", () => {
    const pieces = [
      "*/",
      "/*",
      "*",
      "/",
      "\n",
      "\r",
      "\u2028",
      "\x1b",
      '"',
      "'",
      "`",
      "\\",
      "${",
      "}",
      ";",
      "é",
      "1",
      "a",
    ];
    const text = fc.string({ unit: fc.constantFrom(...pieces, "__proto__", "throw 1") });
    const run = (crd: object) => transformSync(generate([crd]), { loader: "ts" }).code;
    const crdWith = (description: string, name: string, value: string) => {
      const field = objectOf({ [name]: { type: "string", description, enum: [value], default: value } });
      const version = versionOf("v1", objectOf({ spec: objectOf({ [name]: field }) }, { description }), {
        deprecated: true,
        deprecationWarning: description,
      });
      return crdOf("Cart", EMPTY, { versions: [version] });
    };
    const plain = run(crdWith("a", "a", "a"));
    expect(plain).toContain("defineKind({");
    fc.assert(
      fc.property(text, text, text, (...texts) => {
        expect(run(crdWith(...texts))).toBe(plain);
        expect(generate([crdWith(...texts)])).not.toMatch(/[^\P{Cc}\n]|\u2028/u);
      }),
      { seed: 1, numRuns: 60 },
    );
  }, 30_000);
});

describe("CRD files", () => {
  const CART = crdOf("Cart", EMPTY);
  const yaml = (...documents: object[]) => documents.map((document) => stringify(document)).join("---\n");

  it.each([
    ["in another order, twice", { "a.yaml": yaml(SHOP), "b.yml": yaml(CART, SHOP) }],
    ["with sorted keys", { "a.yaml": stringify(SHOP, { sortMapEntries: true }), "b.yaml": yaml(CART) }],
    ["from Windows", { "a.yaml": `\uFEFF# CRDs\n---\n${yaml(CART, SHOP)}---\n`.replaceAll("\n", "\r\n") }],
    ["as JSON", { "a.json": JSON.stringify(CART, null, "\t"), "b.json": JSON.stringify(SHOP) }],
    ["in a List", { "a.yaml": yaml({ kind: "List", items: [CART, { kind: "Pod" }, SHOP] }) }],
    ["among other things", { "a.yaml": yaml({ kind: "Pod" }, CART, ["a"], SHOP), "b.yaml": "{{ if }}: [" }],
    ["in folders", { "a/b/c.yaml": yaml(CART), "d.yaml": yaml(SHOP) }],
  ])("give the same %s", async (_, files) => {
    expect(await fromFiles(files, true)).toBe(generate([CART, SHOP]));
  });

  it("of a project may be JSON", async () => {
    const folder = projectFolder({ "serverless.yml": "service: a", "crds/a.json": JSON.stringify(CART) });
    expect(kindsIn(generateKinds(readCrds(await findInProject(join(folder, "serverless.yml")))))).toEqual(["Cart"]);
  });

  it.each([
    [yaml({ ...CART, apiVersion: "apiextensions.k8s.io/v1beta1" }), /^a.yaml:1:13: apiVersion: expected apiext.*\/v1$/],
    [yaml(crdOf("Cart", objectOf({ a: { type: "text" } }))), /^a.yaml:20:21: spec.*a.type: expected object, array/],
    [yaml(crdOf("Cart", objectOf({ a: { $ref: "#/b" } }))), /a.\$ref: a CRD cannot have references/],
    [yaml(crdOf("A Cart", EMPTY)), /kind must be a name/],
    [yaml(CART, crdOf("Cart", objectOf({ a: EMPTY }))), /Cart.example.com is defined differently in a.yaml:1:1/],
  ])("are refused at the place of a mistake (%#)", async (text, message) => {
    expect(await mistakesOf(fromFiles({ "a.yaml": text }))).toEqual([expect.stringMatching(message)]);
  });

  it("are missed aloud", async () => {
    await expect(fromFiles({ "a/b.yaml": yaml(CART) })).rejects.toThrow(/no CustomResourceDefinition in .*; -R reads/);
  });

  it("are refused past the limits on nesting and size", async () => {
    const nested = (depth: number): object => (depth === 0 ? EMPTY : objectOf({ field: nested(depth - 1) }));
    expect(generate([crdOf("Cart", nested(MAX_DEPTH))])).not.toMatch(/\w{70}/);
    expect(() => generate([crdOf("Cart", nested(MAX_DEPTH + 1))])).toThrow("nested at most 64 deep");

    const bottomless = `kind: CustomResourceDefinition\na: ${"[".repeat(5000)}${"]".repeat(5000)}`;
    await expect(fromFiles({ "a.yaml": bottomless })).rejects.toThrow("nested too deeply");

    async function* endless() {
      for (;;) yield Buffer.alloc(2 ** 19);
    }
    await expect(readTextStream("pipe", endless(), 1)).rejects.toThrow("pipe: expected a file of at most 1 MiB");
  });
});
