import fc from "fast-check";
import { z } from "zod";
import { conditions, listType } from "../../shared/index.ts";

/** A schema, and values that lie on both sides of what it accepts. */
export interface Case {
  schema: z.ZodType;
  values: fc.Arbitrary<unknown>;
  label: string;
}

const NUMBERS = [-2, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 65, 2 ** 31, 2 ** 32, 2 ** 53];
const WORDS = [
  "",
  "a",
  "b",
  "ab",
  "abc",
  "A",
  "a.b",
  "a\n",
  "a\rb",
  "a b",
  "a\u00a0b",
  "é",
  "😀",
  "a😀",
  "[",
  "-",
  "5%",
];
const FORMATTED = [
  ...["2024-02-29", "2023-02-29", "2024-01-01T00:00:00Z", "2024-01-01T00:00:00.5+02:00", "2024-01-01T00:00", "10:30"],
  ...["a@b.co", "a@b", "10.0.0.1", "10.0.0.256", "10.0.0.0/8", "YQ==", "YQ", "123e4567-e89b-42d3-a456-426614174000"],
];
const anything = fc.constantFrom<unknown>(null, true, 0, 1.5, "a", [], [1], {}, { a: 1 });
const condition = { type: "Ready", status: "True", reason: "Up" };

function among(values: unknown[], schemas: (() => unknown)[]): Case[] {
  return schemas.map((make) => ({ schema: make() as z.ZodType, values: fc.constantFrom(...values), label: `${make}` }));
}

export const LEAVES: Case[] = [
  ...among(NUMBERS, [
    () => z.int(),
    () => z.int32(),
    () => z.uint32().max(3).max(4),
    () => z.int().gt(-0.5).lt(3),
    () => z.number().min(0.5).int().multipleOf(2).multipleOf(3),
    () => z.number().positive().min(0).max(2),
    () => z.number().min(0.5).lt(1.5),
    () => z.float32().negative(),
    () => z.literal([1, 2]),
  ]),
  ...among(WORDS, [
    () => z.string().min(1).max(2),
    () => z.string().length(1),
    () => z.string().startsWith("a").endsWith("b"),
    () => z.string().includes(".").lowercase(),
    () => z.string().regex(/^a.b$/),
    () => z.string().regex(/^a$|^(?<one>.)$/su),
    () => z.string().regex(/^\S+$/),
    () => z.string().regex(/a[\s-]b|^[[\u00e9]$/),
    () => z.string().regex(/^[^\S\r]|^\p{Ll}{1,2}$|\u{1F600}/u),
    () => z.templateLiteral([z.int(), "%"]),
    () => z.enum(["a", "b"]),
    () => z.union([z.literal("a"), z.enum(["ab", "A"]), z.null()]),
  ]),
  ...among(FORMATTED, [
    () => z.iso.date(),
    () => z.iso.time(),
    () => z.iso.datetime(),
    () => z.iso.datetime({ offset: true, local: true }),
    () => z.email(),
    () => z.uuid(),
    () => z.ipv4(),
    () => z.cidrv4(),
    () => z.base64(),
  ]),
  ...among(
    [0, 1, 65, 1.5, "a", "A", "5%", "a.b", "a b"],
    [
      () => z.union([z.int().min(1), z.string().regex(/^\d+%$/)]),
      () => z.union([z.literal("A"), z.int().max(1), z.literal("a.b")]),
    ],
  ),
  ...among([true, false], [() => z.boolean(), () => z.literal(true)]),
  ...among([{ a: [null] }, "a", null], [() => z.unknown()]),
  ...among([[], ["a", "b"], ["a", "a"]], [() => z.array(z.string()).check(listType("set"))]),
  ...among(
    [
      [condition],
      [condition, condition],
      [{ ...condition, status: "Yes" }],
      [{ type: "Ready" }],
      [{ ...condition, lastTransitionTime: [] }],
      undefined,
    ].map((list) => ({ conditions: list })),
    [() => z.object({ conditions })],
  ),
];

/** Now and then of another type altogether. */
export function noisy({ values }: Case): fc.Arbitrary<unknown> {
  return fc.oneof({ arbitrary: values, weight: 6 }, { arbitrary: anything, weight: 1 });
}

function withDefault(inner: Case, seed: number): Case {
  const fits = (value: unknown): boolean => value != null && inner.schema.safeParse(value).success;
  const value = fc.sample(inner.values, { seed, numRuns: 30 }).find(fits);
  if (value === undefined) return inner;
  const isWhole = seed % 2 === 0;
  const schema = isWhole ? inner.schema.default(inner.schema.parse(value)) : inner.schema.prefault(value);
  return { ...inner, schema, label: `${inner.label}.${isWhole ? "default" : "prefault"}(${JSON.stringify(value)})` };
}

export const { nested } = fc.letrec<Record<"nested" | "field", Case>>((tie) => ({
  nested: fc.oneof(
    { maxDepth: 3, depthSize: "medium" },
    fc.constantFrom(...LEAVES),
    tie("nested").map((inner) => ({
      schema: inner.schema.nullable(),
      values: fc.option(inner.values),
      label: `${inner.label}.nullable()`,
    })),
    tie("nested").map((inner) => ({
      schema: z.array(inner.schema).min(1).max(2),
      values: fc.array(noisy(inner), { maxLength: 3 }),
      label: `array(${inner.label})`,
    })),
    fc.constantFrom(...LEAVES).map((inner) => ({
      schema: z.record(z.string(), inner.schema),
      values: fc.dictionary(fc.constantFrom("a", "b"), noisy(inner)),
      label: `record(${inner.label})`,
    })),
    fc.tuple(tie("field"), tie("field"), fc.boolean()).map(([a, b, isLoose]) => ({
      schema: (isLoose ? z.looseObject : z.object)({ a: a.schema, b: b.schema }),
      values: fc.record({ a: noisy(a), b: noisy(b), c: anything }, { requiredKeys: [] }),
      label: `${isLoose ? "loose" : "object"}({ a: ${a.label}, b: ${b.label} })`,
    })),
  ),
  field: fc.oneof(
    tie("nested"),
    tie("nested").map((inner) => ({ ...inner, schema: inner.schema.optional(), label: `${inner.label}.optional()` })),
    fc.tuple(tie("nested"), fc.nat()).map(([inner, seed]) => withDefault(inner, seed)),
  ),
}));
