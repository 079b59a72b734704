import { DeclarationError } from "../errors.ts";
import { defineKind, type Kind, type WritableKind } from "../kinds/kind.ts";
import type { KubeObject, ObjectMeta } from "../kinds/object.ts";
import { pluralOf } from "../kinds/plural.ts";
import type { CelCheck } from "./checks.ts";

/** A schema from zod 4, whichever copy of it the project has. */
export interface ZodSchema {
  _zod: { output: unknown; input: unknown };
}

/** A column of `kubectl get`: a path such as `spec.image`. A `wide` one shows only with `-o wide`. */
export type Column = string | { path: string; wide?: boolean; description?: string };

interface VersionShape<Spec, Status> {
  spec: Spec;
  status?: Status;
  /** By heading. Age is added. */
  columns?: Record<string, Column>;
  /** Rules on the whole object, which can see `self.metadata.name`. */
  rules?: readonly CelCheck[];
}

export interface CrdDefinition<
  Spec = ZodSchema,
  Status = ZodSchema,
  Version extends string = string,
> extends VersionShape<Spec, Status> {
  /** The version that is stored. */
  apiVersion: `${string}/${Version}`;
  kind: string;
  description?: string;
  /** The default follows the regular rules of English. */
  plural?: string;
  /** The default is `Namespaced`. */
  scope?: "Namespaced" | "Cluster";
  shortNames?: readonly string[];
  categories?: readonly string[];
  /** Dotted paths that never reach NATS, a log or history. */
  secret?: readonly string[];
}

type Side = "output" | "input";
type Of<Schema, S extends Side> = Schema extends ZodSchema ? Schema["_zod"][S] : never;
type Flat<T> = { [Field in keyof T]: T[Field] } & {};
type Content<Spec, Status, S extends Side> = Flat<
  (undefined extends Of<Spec, S> ? { spec?: Of<Spec, S> } : { spec: Of<Spec, S> }) &
    (Status extends ZodSchema ? { status?: Of<Status, S> } : unknown)
>;

/** An object's spec and status, as they are read and as they may be written. */
interface Contents<Spec, Status> {
  output: Content<Spec, Status, "output">;
  input: Content<Spec, Status, "input">;
}

/** Labels and annotations to set; `undefined` removes one. The rest of the metadata stays. */
export interface MetadataChanges {
  metadata?: Partial<Record<"labels" | "annotations", Record<string, string | undefined>>>;
}

/** It must give a status, if only `undefined`, where the versions' differ, so that none is lost by oversight. */
type Converter<From, ToSpec, ToStatus> = (
  object: From & { metadata: ObjectMeta },
) => MetadataChanges & { spec: Of<ToSpec, "input"> } & (ToStatus extends ZodSchema
    ? { status: Of<ToStatus, "input"> | undefined }
    : { status?: never });

export interface VersionDefinition<Spec, Status, StoredSpec, StoredStatus> extends VersionShape<Spec, Status> {
  /** Without one, it has the stored version's, which needs no converting. */
  status?: Status;
  /** Where this version has the secret fields. It is required if the kind has any. */
  secret?: readonly string[];
  /** A warning for those who use this version. */
  deprecated?: string;
  toStored: NoInfer<
    Converter<Content<Spec, Status, "output">, StoredSpec, Status extends ZodSchema ? StoredStatus : undefined>
  >;
  fromStored: NoInfer<Converter<Content<StoredSpec, StoredStatus, "output">, Spec, Status>>;
}

/** A kind that brings its own CRD. */
export interface CrdKind<Spec, Status, Versions> extends WritableKind<
  KubeObject & Content<Spec, Status, "output">,
  KubeObject & Content<Spec, Status, "input">
> {
  /** Never set: it holds the types. */
  readonly versions?: Versions;
  /** The same kind, also served in another version. Converters are synchronous and depend on their argument alone. */
  withVersion<Name extends string, OtherSpec extends ZodSchema, OtherStatus extends ZodSchema | undefined = undefined>(
    name: Name,
    definition: VersionDefinition<OtherSpec, OtherStatus, Spec, Status>,
  ): CrdKind<
    Spec,
    Status,
    Versions & Record<Name, Contents<OtherSpec, OtherStatus extends ZodSchema ? OtherStatus : Status>>
  >;
}

type AnyConverter = (object: KubeObject) => unknown;

/** One served version. Only the stored one has no converters. */
export interface CrdVersion extends VersionShape<ZodSchema, ZodSchema> {
  name: string;
  secret?: readonly string[];
  deprecated?: string;
  converters?: { toStored: AnyConverter; fromStored: AnyConverter; ofStatus: boolean };
}

/** All that `defineCrd` and `withVersion` were told. The stored version is the first. */
export interface CrdSource extends Omit<CrdDefinition, keyof VersionShape<never, never>> {
  group: string;
  plural: string;
  versions: readonly [CrdVersion, ...CrdVersion[]];
}

/** A symbol survives the copies that `metadataOf` makes, and stays out of the JSON that goes to NATS. */
const SOURCE = Symbol.for("watchbill.crd");
const NAME = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;

/**
 * Declares a kind by its schema, which gives both its type and its CRD. Export it, and use it like any other kind.
 *
 * @example
 * export const Website = defineCrd({
 *   apiVersion: "shop.example.com/v1",
 *   kind: "Website",
 *   spec: z.object({ image: z.string(), replicas: z.int().min(0).default(1) }),
 *   status: z.object({ url: z.string().optional(), conditions }),
 *   columns: { Image: "spec.image" },
 * });
 */
export function defineCrd<
  Version extends string,
  Spec extends ZodSchema,
  Status extends ZodSchema | undefined = undefined,
>(definition: CrdDefinition<Spec, Status, Version>): CrdKind<Spec, Status, Record<Version, Contents<Spec, Status>>>;
export function defineCrd({ spec, status, columns, rules, ...rest }: CrdDefinition): Kind {
  const { kind, apiVersion, secret } = defineKind(rest);
  const { plural = pluralOf(kind), scope = "Namespaced", shortNames = [], categories = [] } = rest;
  const [group = "", name = ""] = apiVersion.split("/");
  if (!group.includes(".") || !name) {
    throw new DeclarationError(`${kind}: apiVersion must start with a domain of yours, as "shop.example.com/v1" does`);
  }
  if (scope !== "Namespaced" && scope !== "Cluster") {
    throw new DeclarationError(`${kind}: scope must be "Namespaced" or "Cluster"`);
  }
  for (const word of [name, plural, ...shortNames, ...categories]) checkName(kind, word);
  return kindFrom({ ...rest, group, plural, scope, versions: [{ name, spec, status, columns, rules, secret }] });
}

/** What a kind from `defineCrd` was defined with; undefined for any other kind. */
export function crdSourceOf(kind: Kind): CrdSource | undefined {
  return (kind as { [SOURCE]?: CrdSource })[SOURCE];
}

type GivenVersion = Omit<CrdVersion, "name"> & Record<"toStored" | "fromStored", AnyConverter>;

function kindFrom(source: CrdSource): Kind {
  const { apiVersion, kind, plural, versions } = source;
  const [stored] = versions;
  function withVersion(name: string, { toStored, fromStored, ...version }: GivenVersion): Kind {
    const refuse = (problem: string): never => {
      throw new DeclarationError(`${kind} ${name} ${problem}`);
    };
    checkName(kind, name);
    if (versions.some((other) => other.name === name)) refuse("is defined twice");
    if (typeof toStored !== "function" || typeof fromStored !== "function") refuse("needs toStored and fromStored");
    if (version.status && !stored.status) refuse(`has a status, which ${stored.name} has no place to store`);
    if (stored.secret?.length && !version.secret) {
      refuse(`needs "secret": the paths that the secret fields of ${stored.name} have in it, or [] if it has none`);
    }
    const converters = { toStored, fromStored, ofStatus: !!version.status };
    const added = { ...version, name, status: version.status ?? stored.status, converters };
    return kindFrom({ ...source, versions: [...versions, added] });
  }
  // A kind's secret paths protect it in every version that anyone watches.
  const secret = [...new Set(versions.flatMap((version) => version.secret ?? []))];
  const made = { ...defineKind({ apiVersion, kind, plural, secret }), [SOURCE]: source };
  return Object.defineProperty(made, "withVersion", { value: withVersion });
}

function checkName(kind: string, word: string): void {
  if (typeof word === "string" && NAME.test(word)) return;
  throw new DeclarationError(`${kind}: ${JSON.stringify(word)} must be a word of small letters, digits and dashes`);
}
