import { isDeepStrictEqual } from "node:util";
import { globalRegistry, safeParse, type core } from "zod";
import { asJson } from "../host/json.ts";
import { constrain, demand, type CheckDefinition } from "./constraints.ts";
import { Inexpressible, type OpenApi } from "./open-api.ts";
import { toRe2 } from "./pattern.ts";

type Schema = core.$ZodType;
type Definition = core.$ZodTypes["_zod"]["def"];

/** Where the walk is, and what it has found wrong anywhere. */
interface Walk {
  path: string;
  above: readonly Schema[];
  problems: string[];
}

const DEEPEST = 200;
const ANYTHING: OpenApi = { "x-kubernetes-preserve-unknown-fields": true, nullable: true };
const ONLY_FOR_READERS = ["id", "title", "description", "examples", "deprecated"];
const CHANGES_VALUES = "the API server cannot change a value; do that in your function, or in a mutator";
const INSTEAD: Record<string, string> = {
  date: "JSON has no dates; use z.iso.datetime()",
  bigint: "JSON has no big integers; use z.int() or z.string()",
  map: "JSON has no Map; use z.record()",
  set: 'JSON has no Set; use z.array().check(listType("set"))',
  tuple: "the items of a list must all have one schema; use z.array() or z.object()",
  intersection: "an intersection is not structural; use .extend()",
  pipe: `.transform() and .pipe() run code, and ${CHANGES_VALUES}`,
  transform: `.transform() runs code, and ${CHANGES_VALUES}`,
  catch: "the API server cannot replace a wrong value; use .default() for a missing one",
  custom: 'the API server cannot run code; describe the value, and use .check(cel("…")) or a validator',
  null: "a field cannot be only null; use .nullable() on its type",
};

/** The structural schema that accepts what a zod schema accepts. What cannot be said is added to `problems`. */
export function toOpenApi(schema: unknown, path: string, problems: string[]): OpenApi {
  return visit(schema as Schema, { path, above: [], problems });
}

export function isRequired(schema: unknown): boolean {
  return (schema as Partial<Schema> | undefined)?._zod?.optin === undefined;
}

function visit(schema: Schema, walk: Walk): OpenApi {
  try {
    if (!schema?._zod?.def) throw new Inexpressible("expected a schema from zod 4");
    if (walk.above.includes(schema) || walk.above.length > DEEPEST) {
      throw new Inexpressible("a CRD cannot be recursive; spell out the levels, or end them with z.unknown()");
    }
    const node = shapeOf(schema, { ...walk, above: [...walk.above, schema] });
    for (const check of checksOf(schema)) constrain(node, check);
    return Object.assign(node, notesOn(schema));
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error;
    walk.problems.push(`${walk.path}: ${error.message}`);
    return { ...ANYTHING, type: "object" };
  }
}

/** A format such as `z.int()` is both a schema and its own first check. */
function checksOf({ _zod: { def } }: Schema): CheckDefinition[] {
  return [...("check" in def ? [def] : []), ...(def.checks ?? []).map(({ _zod }) => _zod.def)] as CheckDefinition[];
}

function shapeOf(schema: Schema, walk: Walk): OpenApi {
  const def = schema._zod.def as Definition;
  const below = (inner: Schema, step = ""): OpenApi => visit(inner, { ...walk, path: walk.path + step });
  if ("openApi" in def) return structuredClone(def.openApi) as OpenApi;
  if ("coerce" in def && def.coerce) throw new Inexpressible(`z.coerce converts, and ${CHANGES_VALUES}`);
  switch (def.type) {
    case "string":
    case "boolean":
      return { type: def.type };
    case "number": {
      const isWhole = checksOf(schema).some((each) => each.check === "number_format" && each.format.includes("int"));
      return { type: isWhole ? "integer" : "number" };
    }
    case "template_literal":
      return { type: "string", pattern: toRe2(schema._zod.pattern!) };
    case "enum":
    case "literal":
      return choiceOf([...schema._zod.values!]);
    case "any":
    case "unknown":
      return { ...ANYTHING };
    case "array":
      return { type: "array", items: below(def.element, "[]") };
    case "object":
      return objectOf(def, below);
    case "record":
      if (def.keyType._zod.def.type !== "string" || checksOf(def.keyType).length > 0) {
        throw new Inexpressible(
          'keys can only be z.string(); use z.object() for known keys, or .check(cel("self.all(key, …)"))',
        );
      }
      return { type: "object", additionalProperties: below(def.valueType, ".*") };
    case "union":
      return unionOf(def, below);
    case "nullable":
      return orNull(below(def.innerType));
    case "optional":
    case "nonoptional":
    case "readonly":
      return below(def.innerType);
    case "lazy":
      return below((schema as core.$ZodLazy)._zod.innerType);
    case "default":
    case "prefault": {
      const found = walk.problems.length;
      const node = below(def.innerType);
      // A schema with code in it may be async, or throw.
      return walk.problems.length > found ? node : { ...node, default: defaultOf(def) };
    }
    default:
      throw new Inexpressible(INSTEAD[def.type] ?? `JSON has no ${def.type}; use another type, or leave it out`);
  }
}

function objectOf({ shape, catchall }: core.$ZodObjectDef, below: (inner: Schema, step: string) => OpenApi): OpenApi {
  const others = catchall?._zod.def.type;
  if (others === "never") {
    throw new Inexpressible("the API server drops unknown fields, and only kubectl has them refused; use z.object()");
  }
  if (catchall && ((others !== "unknown" && others !== "any") || checksOf(catchall).length > 0)) {
    throw new Inexpressible("an object cannot have both fields and a .catchall(); use z.record() or z.looseObject()");
  }
  const fields = Object.entries(shape);
  const required = fields.flatMap(([name, field]) => (isRequired(field) ? name : []));
  return {
    type: "object",
    ...(fields.length > 0 && {
      properties: Object.fromEntries(fields.map(([name, field]) => [name, below(field, `.${name}`)])),
    }),
    ...(required.length > 0 && { required }),
    ...(catchall && { "x-kubernetes-preserve-unknown-fields": true }),
  };
}

function choiceOf(choices: unknown[]): OpenApi {
  const values = [...new Set(choices)].filter((value) => value !== null && value !== undefined);
  const [type, other] = new Set(values.map((value) => (Number.isSafeInteger(value) ? "integer" : typeof value)));
  if (other || (type !== "string" && type !== "integer" && type !== "boolean")) {
    throw new Inexpressible("the choices must be all strings, all integers or all booleans");
  }
  return choices.includes(null) ? orNull({ type, enum: values }) : { type, enum: values };
}

/** The API server holds null against `enum`, even if that lists it, but not against `allOf`. */
function orNull({ enum: values, ...node }: OpenApi): OpenApi {
  return { ...node, nullable: true, ...(values && { allOf: [...(node.allOf ?? []), { enum: values }] }) };
}

function unionOf({ options, inclusive }: core.$ZodUnionDef, below: (inner: Schema) => OpenApi): OpenApi {
  const isNull = ({ _zod }: Schema): boolean => _zod.def.type === "null";
  const nodes = options.filter((option) => !isNull(option)).map((option) => below(option));
  const node = inclusive === false ? undefined : merged(nodes);
  if (node) return options.some(isNull) ? orNull(node) : node;
  throw new Inexpressible(
    "only a union of literals, or of z.int() and a string, is structural; use one z.object() with an optional field " +
      'for each case, and a rule such as .check(cel("has(self.a) != has(self.b)"))',
  );
}

function merged(nodes: OpenApi[]): OpenApi | undefined {
  if (nodes.length === 1) return nodes[0];
  if (nodes.some((node) => node.nullable || "default" in node || node["x-kubernetes-validations"])) return undefined;
  if (nodes.every((node) => node.enum)) return choiceOf(nodes.flatMap((node) => node.enum));
  const [whole, ...moreWholes] = nodes.filter(({ type }) => type === "integer");
  const others = nodes.filter(({ type }) => type !== "integer");
  const text = whole && others.length > 0 ? merged(others) : undefined;
  if (!whole || whole.enum || moreWholes.length > 0 || text?.type !== "string") return undefined;
  // Each remaining keyword applies to values of one type only.
  const { enum: words, format: _format, ...ofText } = text;
  const allOf = [...(whole.allOf ?? []), ...(text.allOf ?? [])];
  const node: OpenApi = { ...whole, ...ofText, type: undefined, allOf: allOf.length > 0 ? allOf : undefined };
  const quoted = words?.map((word) => String(word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (quoted) demand(node, "pattern", `^(?:${quoted.join("|")})$`);
  return { ...node, "x-kubernetes-int-or-string": true };
}

function defaultOf(def: core.$ZodDefaultDef | core.$ZodPrefaultDef): unknown {
  // A getter, which calls the user's function if there is one.
  const [value, again] = [def.defaultValue, def.defaultValue];
  if (value === null || value === undefined) {
    throw new Inexpressible(`the API server takes a default of ${value} for none; use .optional()`);
  }
  const { data, error } = safeParse(def.innerType, value);
  if (error) throw new Inexpressible(`the default does not fit the schema: ${error.issues[0]?.message}`);
  if (!isDeepStrictEqual(value, again) || typeof data === "bigint" || data instanceof Date) {
    throw new Inexpressible("a default must be plain JSON, and always the same; compute others in a mutator");
  }
  if (def.type === "default" && !isDeepStrictEqual(asJson(data), asJson(value))) {
    throw new Inexpressible("the API server also fills in the defaults within a default; say so with .prefault()");
  }
  return asJson(data);
}

function notesOn(schema: Schema): OpenApi {
  const meta = globalRegistry.get(schema) ?? {};
  const unknown = Object.keys(meta).find((key) => !ONLY_FOR_READERS.includes(key));
  if (unknown) {
    throw new Inexpressible(`.meta() cannot set "${unknown}"; use zod's own checks, cel() or listType()`);
  }
  const { title, description, examples } = meta;
  return asJson({ title, description, example: Array.isArray(examples) ? (examples[0] as unknown) : undefined });
}
