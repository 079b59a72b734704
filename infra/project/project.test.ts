import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { readProject } from "./project.ts";

const CATALOGUE = `service: watchbill
functions:
  tenant: { handler: functions/tenancy/tenant.ts, timeout: 5, scale: { concurrency: 4 } }
  quota: { handler: ./functions/tenancy/quota/index.ts }
  admit: { handler: functions/batch/admit.ts }
`;

function read(text) {
  const folder = projectFolder({ "serverless.yml": text, "a.ts": "", "package/serverless.yml": CATALOGUE });
  return readProject(join(folder, "serverless.yml"), join(folder, "package/serverless.yml"));
}

describe("reading serverless.yml", () => {
  it("fills in defaults", async () => {
    const project = await read("service: shop\nfunctions:\n  a: { handler: a.ts }");
    expect(project).toMatchObject({ name: "shop", provider: undefined, namespaces: undefined, packs: [], crds: [] });
    expect(project.functions).toEqual([
      {
        name: "a",
        handler: join(project.directory, "a.ts"),
        timeoutMs: 30_000,
        scale: { concurrency: 32 },
        settings: {},
      },
    ]);
  });

  const clean =
    "service: shop\nfunctions:\n  a:\n    handler: a.ts\n    timeout: 5\n  b:\n    handler: a.ts\n    timeout: 7\n";
  it.each([
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["lone carriage returns", clean.replaceAll("\n", "\r")],
    ["a byte-order mark", `\uFEFF${clean}`],
    ["comments", `# café\n${clean.replaceAll("\n", " # why\n")}`],
    ["empty documents", `---\n# nothing\n---\n${clean}---\n...\n`],
    ["empty sections", `${clean}    scale:\n    settings:\npacks:\ncrds:\nprovider:\n`],
    ["merge keys", "service: shop\nfunctions:\n  a: &a { handler: a.ts, timeout: 5 }\n  b: { timeout: 7, <<: *a }"],
  ])("reads a file with %s like a clean one", async (_, text) => {
    const { name, functions } = await read(text);
    expect([name, ...functions.map((fn) => [fn.name, fn.timeoutMs, fn.settings])]).toEqual([
      "shop",
      ["a", 5000, {}],
      ["b", 7000, {}],
    ]);
  });

  it("gives all mistakes at once, each with its place, path and what was expected", async () => {
    const text = `service: Shop
provider: { name: aws }
namespace: [shop]
packs:
  tenacy:
functions:
  a:
    handler: missing.ts
    timeout: 30s
    timeout: 40s
    scale: { min: 3, max: 2, replicas: 1 }
  b: { timeout: [] }
  My_Function: { handler: a.ts }
crds: [nowhere]
`;
    expect(await mistakesOf(read(text))).toEqual([
      'serverless.yml:1:10: service: expected a name of at most 40 lower-case letters, digits and inner hyphens, found "Shop"',
      'serverless.yml:2:19: provider.name: expected one of knative, openfaas, kubernetes, found "aws"',
      'serverless.yml:3:1: namespace: unknown key; did you mean "namespaces"?',
      'serverless.yml:5:3: packs.tenacy: unknown pack; did you mean "tenancy"?',
      "serverless.yml:8:14: functions.a.handler: expected a file at missing.ts",
      "serverless.yml:10:5: functions.a.timeout: duplicate key; expected it once",
      'serverless.yml:10:14: functions.a.timeout: expected a number of seconds, above 0 and at most 86400, found "40s"',
      "serverless.yml:11:19: functions.a.scale.min: expected no more than max",
      "serverless.yml:11:30: functions.a.scale.replicas: unknown key; expected one of: min, max, concurrency",
      'serverless.yml:12:3: functions.b: expected exactly one of "handler" and "url"',
      "serverless.yml:12:8: functions.b.timeout: expected a number of seconds, above 0 and at most 86400, found an empty list",
      "serverless.yml:13:3: functions.My_Function: expected a name of at most 63 lower-case letters, digits and inner hyphens",
      "serverless.yml:14:8: crds[0]: expected a file or folder at nowhere",
    ]);
  });

  it.each([
    ["", /:1:1: the file is empty/],
    ["- a", /:1:1: expected a mapping .* found a list/],
    ["functions: {}", /:1:1: service: expected a name .* found nothing/],
    [`service: ${"a".repeat(41)}`, /:1:10: service: expected a name of at most 40/],
    ["service: a\nfunctions:\n\ta: 1", /:3:1: Tabs/],
    ["service: a\n---\nservice: b", /:3:1: expected one YAML document/],
    ["provider:\n  name: knative\nservice:\u00a0a\ncrds:", /:3:9: expected a plain space, found a no-break space/],
    ["```yaml\nservice: a\n```", /:1:1: expected YAML, found a Markdown code fence/],
    [
      "service: a\npacks: { batch: { mode: 0644 } }",
      /:2:25: packs.batch.mode: 0644 may be octal or decimal; write 420 /,
    ],
    ['service: a\nfunctions: { a: { url: http://a, timeout: "5" } }', /timeout: .*"5" \(take the quotes away/],
    ["service: !Ref a", /:1:10: Unresolved tag/],
    ["service: *a", /:1:10: service: expected an anchor &a/],
    ["service: a\npacks: &p { batch: *p }", /:2:20: packs.batch: the alias \*p lies inside its own anchor/],
    ["service: a\npacks: { <<: 1 }", /:1:1: Merge sources must be maps/],
    ["service: a\nnamespaces: []", /:2:1: namespaces: expected a list of one or more/],
    ["service: a\nnamespaces:", /:2:1: namespaces: expected a list of one or more/],
    ["service: a\nnamespaces: [a, 12]", /:2:17: namespaces\[1\]: .*put it in quotes/],
    ["service: a\npacks: [batch]", /:2:1: packs: expected a mapping of pack names/],
    ["service: a\npacks: { batch: true }", /:2:17: packs.batch: expected a mapping of settings/],
    ["service: a\npacks: { constructor: }", /:2:10: packs.constructor: unknown pack/],
    ["service: a\nfunctions: { a: a.ts }", /:2:17: functions.a: expected a mapping \(handler/],
    ["service: a\nfunctions: { a: { url: ftp://a } }", /:2:24: functions.a.url: expected an http or https URL/],
    ["service: a\nfunctions: { a: { url: http://a, handler: a.ts } }", /:2:14: functions.a: expected exactly one/],
    [Buffer.from("\uFEFFservice: a", "utf16le"), /: expected UTF-8 text/],
  ])("refuses %j", async (text, expected) => {
    expect(await mistakesOf(read(text))).toContainEqual(expect.stringMatching(expected));
  });

  it("points into the anchor for a mistake that was merged in", async () => {
    const text = "service: a\nfunctions:\n  a: &a\n    handler: a.ts\n    timout: 1\n  b:\n    <<: *a";
    expect(await mistakesOf(read(text))).toEqual([
      'serverless.yml:5:5: functions.a.timout: unknown key; did you mean "timeout"?',
      'serverless.yml:5:5: functions.b.timout: unknown key; did you mean "timeout"?',
    ]);
  });

  it("names a file that is missing, a folder or too large", async () => {
    const folder = projectFolder({ "folder/a": "", "large.yml": "#".repeat(2 ** 20 + 1) });
    const mistakesIn = (name) => mistakesOf(readProject(join(folder, name)));
    expect(await mistakesIn("none.yml")).toEqual([expect.stringMatching(/^none.yml: no such file; .*--config/)]);
    expect(await mistakesIn("folder")).toEqual(["folder: expected a file"]);
    expect(await mistakesIn("large.yml")).toEqual(["large.yml: expected a file of at most 1 MiB"]);
  });

  it.each([
    ["lists", (aliases) => `[${aliases}]`],
    ["merges", (aliases) => `{ <<: [${aliases}] }`],
  ])("refuses aliases that multiply through %s", async (_, wrap) => {
    const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} ${wrap(`*l${n}, *l${n}, *l${n}`)}`);
    expect(await mistakesOf(read(["l0: &l0 { a: 1 }", ...levels].join("\n")))).toEqual([
      expect.stringMatching(/^serverless.yml:\d+:\d+: .* expand to at most 1 MiB$/),
    ]);
  });

  it("cuts a flood of mistakes short", async () => {
    const mistakes = await mistakesOf(
      read(`service: a\n${Array.from({ length: 20_000 }, (_, n) => `k${n}: 1\n`).join("")}`),
    );
    expect(mistakes.slice(50)).toEqual(["and 19950 more"]);
  });
});

describe("packs", () => {
  it("adds a pack's functions, with its settings and the catalogue's limits", async () => {
    const { directory, functions } = await read("service: a\npacks: { tenancy: { size: 2 } }");
    const handler = join(directory, "package/functions/tenancy/tenant.ts");
    expect(functions).toMatchObject([
      { name: "tenant", pack: "tenancy", handler, timeoutMs: 5000, scale: { concurrency: 4 }, settings: { size: 2 } },
      { name: "quota", pack: "tenancy", timeoutMs: 30_000, settings: { size: 2 } },
    ]);
  });

  it("takes a pack with no settings", async () => {
    expect((await read("service: a\npacks: { batch: }")).functions).toMatchObject([{ name: "admit", settings: {} }]);
  });

  it("refuses a function named like one of a chosen pack", async () => {
    const functions = "functions:\n  admit: { handler: a.ts }\n  tenant: { handler: a.ts }";
    expect(await mistakesOf(read(`service: a\npacks: { batch: }\n${functions}`))).toEqual([
      'serverless.yml:4:3: functions.admit: the pack "batch" has a function of this name; expected another name',
    ]);
  });
});
