import { expect, test } from "vitest";
import { z } from "zod";
import { cel, conditions, crdSourceOf, defineCrd, listType, type CrdDefinition } from "../../shared/index.ts";
import { manifestOf } from "./manifest.ts";

function compile(definition: Partial<CrdDefinition>) {
  const kind = defineCrd({ apiVersion: "a.example/v1", kind: "Policy", spec: z.object({}), ...definition });
  return manifestOf(crdSourceOf(kind)!, "shop") as { object: any; problems: string[] };
}

const Tree: z.ZodType = z.object({
  get children() {
    return z.array(Tree);
  },
});
const text = z.string();

test.each<[unknown, string]>([
  [text.refine(() => true), "cannot run code"],
  [
    text
      .optional()
      .refine(async () => true)
      .default("a"),
    "cannot run code",
  ],
  [z.object({}).superRefine(() => {}), "cannot run code"],
  [z.custom(), "cannot run code"],
  [text.transform(Number), "mutator"],
  [text.trim(), "mutator"],
  [z.coerce.number(), "z.coerce"],
  [text.catch(""), ".default()"],
  [z.date(), "z.iso.datetime()"],
  [z.bigint(), "z.int()"],
  [z.set(text), 'listType("set")'],
  [z.tuple([text]), "z.array()"],
  [z.undefined(), "JSON has no undefined"],
  [z.object({}).and(z.object({})), ".extend()"],
  [z.strictObject({}), "use z.object()"],
  [z.object({ a: text }).catchall(text), "z.record()"],
  [z.record(z.enum(["a"]), text), "known keys"],
  [z.record(text.min(1), text), "self.all"],
  [z.union([text, z.boolean()]), "structural"],
  [z.union([text, z.number()]), "structural"],
  [z.xor([z.literal("a"), z.literal("a")]), "structural"],
  [z.discriminatedUnion("a", [z.object({ a: z.literal(1) }), z.object({ a: z.literal(2) })]), "has(self.a)"],
  [z.literal(["a", 1]), "all strings"],
  [z.url(), "isURL"],
  [z.ipv6(), "isIP"],
  [z.jwt(), "validator"],
  [z.stringFormat("odd", () => true), "validator"],
  [z.hostname(), "lookahead"],
  [text.regex(/(?<!a)b/), "lookbehind"],
  [text.regex(/(a)\1/), "backreference"],
  [text.regex(/a/i), "[a-zA-Z]"],
  [text.regex(/^a$/m), 'flag "m"'],
  [text.regex(/a{1001}/), ".max()"],
  [text.regex(/\p{Emoji}/u), "\\p{Emoji}"],
  [z.number().multipleOf(0.1), "z.int()"],
  [z.int().min(1).default(0), "does not fit"],
  [z.number().default(Math.random), "always the same"],
  [text.nullable().default(null), ".optional()"],
  [z.object({ a: text.default("") }).default({} as never), ".prefault()"],
  [text.meta({ format: "password" }), '"format"'],
  [z.unknown().check(cel("true")), "unknown type"],
  [z.array(z.object({})).check(listType("set")), 'listType("map"'],
  [z.array(z.object({ a: text.optional() })).check(listType("map", "a")), "required or has a default"],
])("what the API server cannot enforce is refused by its path: %#", (schema, advice) => {
  const { problems } = compile({ spec: z.object({ list: z.array(z.object({ field: schema as z.ZodType })) }) });
  expect(problems).toEqual([expect.stringContaining(advice)]);
  expect(problems[0]).toMatch(/^Policy v1: spec\.list\[\]\.field: /);
});

test("recursion and other libraries' schemas are refused, and a schema that is used twice is not", () => {
  expect(compile({ spec: Tree }).problems).toEqual([expect.stringMatching(/spec.children\[\]: .* recursive/)]);
  expect(compile({ spec: z.object({ a: z.json() }) }).problems.join()).toContain("z.unknown()");
  expect(compile({ spec: {} as never }).problems).toEqual(["Policy v1: spec: expected a schema from zod 4"]);
  const shared = z.object({ a: text });
  expect(compile({ spec: z.object({ a: shared, b: z.lazy(() => shared) }) }).problems).toEqual([]);
});

test("descriptions and rules survive wrapping and extending", () => {
  const base = z.object({ a: text.describe("inner").min(1).optional() }).check(cel("has(self.a)", "needs a"));
  const { object } = compile({ spec: base.extend({ b: text.default("").describe("outer") }), scope: "Cluster" });
  expect(object).toMatchObject({ metadata: { name: "policies.a.example" }, spec: { scope: "Cluster" } });
  expect(object.spec.conversion).toBeUndefined();
  expect(object.spec.versions[0].schema.openAPIV3Schema.properties.spec).toEqual({
    type: "object",
    properties: {
      a: { type: "string", minLength: 1, description: "inner" },
      b: { type: "string", default: "", description: "outer" },
    },
    "x-kubernetes-validations": [{ rule: "has(self.a)", message: "needs a" }],
  });
});

test("columns take their types from the schema", () => {
  const { object } = compile({
    spec: z.object({ size: z.int() }),
    status: z.object({ conditions }),
    columns: { Size: ".spec.size", Since: "status.conditions[0].lastTransitionTime", App: "metadata.labels.a\\.b/c" },
  });
  const columns = object.spec.versions[0].additionalPrinterColumns;
  expect(columns.map(({ name, type }: any) => `${name} ${type}`)).toEqual([
    "Size integer",
    "Since date",
    "App string",
    "Age date",
  ]);
});

test("a column or a secret path that names no field is refused", () => {
  const { problems } = compile({
    spec: z.object({ image: text, users: z.array(z.object({ api_token: text })), env: z.record(text, text) }),
    columns: { Image: "spec.imag" },
    secret: ["spec.users.*.api_token", "spec.users.*_token", "spec.env.*", "spec.users.*.token"],
  });
  expect(problems).toEqual([
    'Policy v1: columns.Image: "spec.imag" leads nowhere at "imag"; did you mean "image"?',
    'Policy v1: secret: "spec.users.*.token" names no field, so it would protect nothing',
  ]);
});
