import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ConfigMap, TerminalError } from "../../shared/index.ts";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { loadService } from "./load.ts";
import { readProject } from "./project.ts";

const handler = ({ top = "", declare = "", body = "" } = {}) => `import { ConfigMap, reconciler } from "watchbill";
${top}
export default reconciler({ for: ConfigMap, ${declare} reconcile() { ${body} } });
`;
const withSettings = (shape) => handler({ top: 'import { z } from "zod";', declare: `settings: z.object(${shape}),` });

const ONE = "service: shop\nfunctions:\n  a:\n    handler: a.ts\n";
const TWO = `${ONE}  b:\n    handler: b.ts\n`;

const read = (folder) => readProject(join(folder, "serverless.yml"), join(folder, "package/serverless.yml"));
const load = async (files) => loadService(await read(projectFolder({ "serverless.yml": ONE, ...files })));
const run = async (files) => (await load(files)).functions[0].definition.reconcile();

describe("loading functions", () => {
  it("gives each its limits and the running package, whatever tsconfig says", async () => {
    const service = await load({
      "serverless.yml": `${ONE}    timeout: 1.5\n    scale: { concurrency: 2 }\nnamespaces: [shop]`,
      "tsconfig.json": '{ "compilerOptions": { "paths": { "watchbill": ["./other.ts"] } } }',
      "other.ts": "",
      "a.ts": handler({ top: 'import { TerminalError } from "watchbill";', body: 'throw new TerminalError("no");' }),
    });
    expect(service).toMatchObject({
      name: "shop",
      namespaces: ["shop"],
      functions: [{ name: "a", timeoutMs: 1500, concurrency: 2, settings: {} }],
    });
    expect(service.functions[0].definition.for).toBe(ConfigMap);
    expect(service.functions[0].definition.reconcile).toThrow(TerminalError);
  });

  it("bundles JSON, and CommonJS that requires a built-in", async () => {
    const result = await run({
      "a.ts": handler({
        top: 'import old from "old"; import data from "./data.json" with { type: "json" };',
        body: "return [old, data];",
      }),
      "data.json": "[1]",
      "node_modules/old/index.js": 'module.exports = require("path").extname(__filename);',
    });
    expect(result).toEqual([".yml", [1]]);
  });

  it("lends its zod, unless the project has another version", async () => {
    const files = { "a.ts": handler({ top: 'import { z } from "zod";', body: "return z;" }) };
    expect((await run(files)).object).toBe(z.object);
    const own = {
      "node_modules/zod/package.json": '{ "version": "3.0.0" }',
      "node_modules/zod/index.js": 'exports.z = "own";',
    };
    expect(await run({ ...files, ...own })).toBe("own");
  });

  it("points stack traces at the source", async () => {
    const top = "interface Gone {\n  a: 1;\n}";
    expect(await run({ "a.ts": handler({ top, body: "return new Error().stack;" }) })).toMatch(/project-\w+\/a\.ts:5:/);
  });

  it("leaves no file and no process behind, even after a failure", async () => {
    const folder = projectFolder({ "serverless.yml": TWO, "a.ts": handler(), "b.ts": "throw 1;" });
    const temporary = projectFolder({});
    vi.stubEnv("TMPDIR", temporary);
    onTestFinished(() => vi.unstubAllEnvs());
    await mistakesOf(loadService(await read(folder)));
    expect(readdirSync(temporary)).toEqual([]);
    expect(readdirSync(folder).sort()).toEqual(["a.ts", "b.ts", "serverless.yml"]);
    const children = () => process.report.getReport().libuv.filter(({ type }) => type === "process");
    await expect.poll(children).toEqual([]);
  });

  it("names each function that a compile error breaks", async () => {
    const files = {
      "serverless.yml": `${TWO}  c:\n    handler: c.ts`,
      "a.ts": handler({ top: 'import "./lib.ts";' }),
      "b.ts": handler({ top: 'import { Nope } from "watchbill";', body: "return Nope;" }),
      "c.ts": handler(),
      "lib.ts": "\nconst = 1;",
    };
    expect(await mistakesOf(load(files))).toEqual([
      expect.stringMatching(/^b.ts:2:10: function "b" does not compile: No matching export .*"Nope"/),
      expect.stringMatching(/^lib.ts:2:7: function "a" does not compile: Expected identifier/),
    ]);
  });

  it("reports a bad declaration, a wrong export and a wrong kind for a url together", async () => {
    const files = {
      "serverless.yml": `${TWO}  c:\n    url: http://localhost/c\n    for: { apiVersion: a/b/c, kind: C }`,
      "a.ts": handler({ top: 'import "./kinds.ts";' }),
      "kinds.ts": 'import { defineKind } from "watchbill";\n\ndefineKind({ apiVersion: "v1", kind: "a b" });',
      "b.ts": "export const b = 1;",
    };
    expect(await mistakesOf(load(files))).toEqual([
      'b.ts:1:1: function "b": expected "export default reconciler({ … })", or a validator or mutator',
      'kinds.ts:3:1: function "a" failed to load: kind must be a name such as "Widget", not "a b"',
      'serverless.yml:7:3: functions.c: apiVersion must look like "v1" or "example.com/v1", not "a/b/c"',
    ]);
  });
});

describe("settings", () => {
  it("validates absent settings as an empty mapping", async () => {
    const { functions } = await load({ "a.ts": withSettings("{ size: z.number().default(3) }") });
    expect(functions[0].settings).toEqual({ size: 3 });
  });

  it("places what the schema refuses, and refuses settings for a function with no schema", async () => {
    const files = {
      "serverless.yml": `${ONE}    settings:\n      sizes: [1, big]\n  b: { handler: b.ts, settings: { a: 1 } }`,
      "a.ts": withSettings("{ sizes: z.array(z.number()), name: z.string() }"),
      "b.ts": handler(),
    };
    expect(await mistakesOf(load(files))).toEqual([
      expect.stringMatching(/^serverless.yml:5:5: functions.a.settings.name: .*expected string/),
      expect.stringMatching(/^serverless.yml:6:18: functions.a.settings.sizes\[1\]: .*expected number/),
      expect.stringMatching(/^serverless.yml:7:23: functions.b.settings: expected no settings/),
    ]);
  });

  const loadPack = (settings) =>
    load({
      "serverless.yml": `service: shop\npacks:\n  p: ${settings}`,
      "package/serverless.yml": `service: w\nfunctions:\n${["a", "b", "c"].map((name) => `  ${name}: { handler: functions/p/${name}.ts }\n`).join("")}`,
      "package/functions/p/a.ts": withSettings("{ size: z.number().default(1) }"),
      "package/functions/p/b.ts": withSettings("{ fast: z.boolean().optional() }"),
      "package/functions/p/c.ts": handler(),
    });

  it("lets each function of a pack take what it knows", async () => {
    const { functions } = await loadPack("{ size: 2, fast: true }");
    expect(functions.map(({ settings }) => settings)).toEqual([{ size: 2 }, { fast: true }, {}]);
  });

  it("refuses a setting that no function of the pack takes, or that one finds wrong", async () => {
    expect(await mistakesOf(loadPack("{ size: 2, slow: true }"))).toEqual([
      "serverless.yml:3:17: packs.p.slow: no function of the pack takes this setting",
    ]);
    expect(await mistakesOf(loadPack("{ size: big }"))).toEqual([expect.stringMatching(/:3:14: packs.p.size: /)]);
  });
});

describe("a function's version", () => {
  const config = (settings = "{ x: 1, y: 2 }", namespaces = "[m, n]") =>
    `${ONE}    settings: ${settings}\n  b:\n    handler: b.ts\nnamespaces: ${namespaces}\n`;
  const base = {
    "serverless.yml": config(),
    "a.ts": `import "./lib.ts"; import "old";\n${withSettings("{ x: z.number(), y: z.number() }")}`,
    "b.ts": handler(),
    "lib.ts": "export const one = 1;",
    "node_modules/old/index.js": "exports.one = 1;",
  };

  it.each([
    ["another folder", {}, []],
    ["reordered settings and namespaces", { "serverless.yml": config("{ y: 2, x: 1 }", "[n, m]") }, []],
    ["an edited handler", { "b.ts": handler({ body: "return {};" }) }, ["b"]],
    ["an edited import", { "lib.ts": "export const one = 2;" }, ["a"]],
    ["an edited library", { "node_modules/old/index.js": "exports.one = 2;" }, ["a"]],
    ["other settings", { "serverless.yml": config("{ x: 1, y: 3 }") }, ["a"]],
    ["other namespaces", { "serverless.yml": config(undefined, "[m]") }, ["a", "b"]],
  ])("follows only what the function depends on: %s", async (_, edit, expected) => {
    const [before, after] = await Promise.all([load(base), load({ ...base, ...edit })]);
    const changed = after.functions.filter(({ version }, position) => version !== before.functions[position].version);
    expect(changed.map(({ name }) => name)).toEqual(expected);
  });
});
