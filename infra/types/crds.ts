import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { CustomResourceDefinition, defineKind, isMapping, messageOf } from "../../shared/index.ts";
import { formatPlace, projectError, type Mistake, type Path } from "../project/mistakes.ts";

/** What says that it is a CRD, from a file or a cluster. */
export interface Found {
  value: unknown;
  mistakeAt(path: Path, message: string): Mistake;
}

export interface Crd {
  group: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Those that are served. */
  versions: Version[];
}

export interface Version {
  name: string;
  storage: boolean;
  deprecation?: string;
  schema: Schema;
}

/** The part of a structural schema that decides types. The rest only narrows values, and the API server checks it. */
export interface Schema {
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  description?: string;
  default?: unknown;
  enum?: unknown[];
  nullable: boolean;
  intOrString: boolean;
  embedded: boolean;
  /** Fields that it does not name are kept. */
  open: boolean;
  required: ReadonlySet<string>;
  /** In the order of their names, as the API server gives them. */
  properties: [name: string, schema: Schema][];
  /** Of a list's items, or a map's values. */
  element?: Schema;
}

export const MAX_DEPTH = 64;

const text = z.string("expected text");
const flag = z.boolean("expected true or false");
const mapping = z.custom<object>(isMapping, "expected a mapping");
const section = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> =>
  z.object(shape, "expected a mapping");

const crdShape = section({
  apiVersion: z.literal(CustomResourceDefinition.apiVersion, `expected ${CustomResourceDefinition.apiVersion}`),
  spec: section({
    group: text,
    scope: z.enum(["Namespaced", "Cluster"], "expected Namespaced or Cluster"),
    names: section({ kind: text, plural: text, singular: text.nullish(), shortNames: z.array(text).nullish() }),
    preserveUnknownFields: flag.nullish(),
    versions: z.array(
      section({
        name: text,
        served: flag,
        storage: flag.nullish(),
        deprecated: flag.nullish(),
        deprecationWarning: text.nullish(),
        schema: section({ openAPIV3Schema: mapping.nullish() }).nullish(),
      }),
      "expected a list of versions",
    ),
  }),
});

type Spec = z.infer<typeof crdShape>["spec"];

/** One level only, so that the limit on nesting is met before the stack's. */
const schemaShape = section({
  type: z
    .enum(
      ["object", "array", "string", "integer", "number", "boolean"],
      "expected object, array, string, integer, number or boolean",
    )
    .nullish(),
  description: text.nullish(),
  default: z.unknown().optional(),
  enum: z.array(z.unknown(), "expected a list").nullish(),
  nullable: flag.nullish(),
  required: z.array(text, "expected a list of names").nullish(),
  properties: mapping.nullish(),
  items: mapping.nullish(),
  additionalProperties: z.union([flag, mapping], "expected a mapping, true or false").nullish(),
  $ref: z.never("a CRD cannot have references; write the schema out").optional(),
  "x-kubernetes-int-or-string": flag.nullish(),
  "x-kubernetes-embedded-resource": flag.nullish(),
  "x-kubernetes-preserve-unknown-fields": flag.nullish(),
});

/** Checks the CRDs that `names` choose, or all if there are none, and gives each once. */
export function readCrds(found: readonly Found[], names: readonly string[] = []): Crd[] {
  const candidates = found.map((source) => {
    const { spec } = check(crdShape, source.value, source, []);
    return { source, spec, known: namesOf(spec) };
  });
  const wanted = names.map((name) => name.toLowerCase());
  const missing = names.find((name) => !candidates.some(({ known }) => known.includes(name.toLowerCase())));
  if (missing !== undefined) {
    throw new Error(
      `no CRD has the name, kind or group "${missing}"; "kubectl get crds" lists a cluster's, and built-in kinds are ` +
        'imported from "watchbill"',
    );
  }

  const crds = new Map<string, { crd: Crd; source: Found }>();
  for (const { source, spec, known } of candidates) {
    if (wanted.length > 0 && !wanted.some((name) => known.includes(name))) continue;
    const crd = readCrd(spec, source);
    const name = `${crd.kind}.${crd.group}`;
    const first = crds.get(name);
    if (!first) crds.set(name, { crd, source });
    else if (!isDeepStrictEqual(first.crd, crd)) {
      const message = `${name} is defined differently in ${formatPlace(first.source.mistakeAt([], ""))}; expected it once`;
      throw projectError([source.mistakeAt(["spec", "names", "kind"], message)]);
    }
  }
  const served = [...crds].sort(byName).flatMap(([, { crd }]) => (crd.versions.length > 0 ? crd : []));
  if (served.length === 0) throw new Error("found no CRD with a served version, so there is no kind to generate");
  return served;
}

/** By code unit: the order must not depend on the machine's language. */
function byName([a]: [string, unknown], [b]: [string, unknown]): number {
  return Number(a > b) - Number(a < b);
}

/** What kubectl would take for the kind, and its group. */
function namesOf({ group, names: { kind, plural, singular, shortNames } }: Spec): string[] {
  const bare = [kind, plural, singular ?? kind, ...(shortNames ?? [])];
  return [group, ...bare, ...bare.map((name) => `${name}.${group}`)].map((name) => name.toLowerCase());
}

function readCrd({ group, scope, names: { kind, plural }, preserveUnknownFields, versions }: Spec, source: Found): Crd {
  function readSchema(value: unknown, path: Path, depth: number): Schema {
    if (depth > MAX_DEPTH) {
      const message = `expected a schema that is nested at most ${MAX_DEPTH} deep`;
      throw projectError([{ ...source.mistakeAt(path, message), path: [] }]);
    }
    const node = check(schemaShape, value, source, path);
    const inner = (child: unknown, ...steps: string[]): Schema => readSchema(child, [...path, ...steps], depth + 1);
    const { items, additionalProperties: values } = node;
    const element = items ? inner(items, "items") : undefined;
    return {
      type: node.type ?? undefined,
      description: node.description ?? undefined,
      default: node.default ?? undefined,
      enum: node.enum ?? undefined,
      nullable: !!node.nullable,
      intOrString: !!node["x-kubernetes-int-or-string"],
      embedded: !!node["x-kubernetes-embedded-resource"],
      open: !!node["x-kubernetes-preserve-unknown-fields"] || values === true || !!preserveUnknownFields,
      required: new Set(node.required),
      properties: Object.entries(node.properties ?? {})
        .sort(byName)
        .map(([name, child]) => [name, inner(child, "properties", name)]),
      element: values && values !== true ? inner(values, "additionalProperties") : element,
    };
  }

  const served = versions.flatMap(({ name, served, storage, deprecated, deprecationWarning, schema }, position) => {
    if (!served) return [];
    const path = ["spec", "versions", position];
    try {
      // What would fail when the generated file is imported fails here.
      defineKind({ apiVersion: `${group}/${name}`, kind });
    } catch (error) {
      throw projectError([source.mistakeAt(["spec"], messageOf(error))]);
    }
    const root = schema?.openAPIV3Schema ?? { "x-kubernetes-preserve-unknown-fields": true };
    return {
      name,
      storage: !!storage,
      deprecation: deprecated ? (deprecationWarning ?? "") : undefined,
      schema: readSchema(root, [...path, "schema", "openAPIV3Schema"], 0),
    };
  });
  return { group, kind, plural, namespaced: scope === "Namespaced", versions: served };
}

function check<T>(shape: z.ZodType<T>, value: unknown, source: Found, path: Path): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const { issues } = result.error;
  // In another version of the format, all else is in other places.
  const shown = issues[0]?.path[0] === "apiVersion" ? issues.slice(0, 1) : issues;
  throw projectError(shown.map((issue) => source.mistakeAt([...path, ...issue.path], issue.message)));
}
