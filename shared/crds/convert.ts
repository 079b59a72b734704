import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DeclarationError } from "../errors.ts";
import type { Kind } from "../kinds/kind.ts";
import type { KubeObject, ObjectMeta } from "../kinds/object.ts";
import { crdSourceOf, type CrdSource, type CrdVersion, type MetadataChanges, type ZodSchema } from "./crd.ts";

type Content = Partial<Record<"spec" | "status", unknown>>;
type Types = Record<string, { input: object; output: object }>;

/**
 * Runs a kind's converters, for a test. Defaults are filled in before and after, as the API server does. It throws if
 * the object or the result does not fit its version's schema; CEL rules are not evaluated.
 *
 * @example
 * const stored = convert(Website, { from: "v1alpha1", to: "v1" }, { spec: { container: "nginx" } });
 */
export function convert<
  Versions extends Types,
  From extends keyof Versions & string,
  To extends keyof Versions & string,
>(
  kind: Kind & { readonly versions?: Versions },
  { from, to }: { from: From; to: To },
  object: NoInfer<Versions[From]["input"]> & { metadata?: Partial<ObjectMeta> },
): KubeObject & Versions[To]["output"] {
  const source = crdSourceOf(kind);
  if (!source) throw new DeclarationError(`${kind.kind} is not a kind from defineCrd`);
  const metadata = { name: "example", uid: "", resourceVersion: "", ...object.metadata };
  const given = { ...object, apiVersion: `${source.group}/${from}`, kind: kind.kind, metadata };
  const step = (before: KubeObject, version: string): KubeObject =>
    parsed(source, convertOneStep(source, before, version));
  const start = parsed(source, given);
  return from === (to as string) ? start : step(step(start, source.versions[0].name), to);
}

/** An object with the defaults that the API server would give it. For a kind from `defineCrd`, it must fit the schema. */
export function withDefaults<T extends KubeObject>(kind: Kind<T>, object: KubeObject): T {
  const source = crdSourceOf(kind);
  return (source ? parsed(source, { ...object, apiVersion: kind.apiVersion }) : object) as T;
}

/** Converts to or from the stored version, with no defaults and no checks, as the API server asks of a webhook. */
export function convertOneStep(source: CrdSource, object: KubeObject & Content, to: string): KubeObject {
  const [origin, target] = [versionOf(source, object.apiVersion), versionOf(source, `${source.group}/${to}`)];
  const converters = origin.converters ?? target.converters;
  if (!converters || origin === target) return object;
  const direction = origin.converters ? "toStored" : "fromStored";
  const result = converters[direction](structuredClone(object)) as (Content & MetadataChanges) | undefined;
  if (result instanceof Promise) result.catch(() => {});
  if (typeof result !== "object" || !result || !("spec" in result)) {
    throw new DeclarationError(`${direction} must return { spec }, and cannot be async`);
  }
  const metadata = { ...object.metadata };
  for (const field of ["labels", "annotations"] as const) {
    const changes = result.metadata?.[field];
    if (changes) metadata[field] = { ...metadata[field], ...changes } as Record<string, string>;
  }
  const { status } = converters.ofStatus ? result : object;
  const converted = { apiVersion: `${source.group}/${to}`, kind: object.kind, metadata, spec: result.spec, status };
  return JSON.parse(JSON.stringify(converted)) as KubeObject;
}

function versionOf({ group, kind, versions }: CrdSource, apiVersion: string): CrdVersion {
  const found = versions.find(({ name }) => `${group}/${name}` === apiVersion);
  if (!found) throw new DeclarationError(`${kind} has no version ${apiVersion}`);
  return found;
}

function parsed(source: CrdSource, object: KubeObject & Content): KubeObject {
  const { name, spec, status } = versionOf(source, object.apiVersion);
  function parse(field: keyof Content, schema: ZodSchema | undefined): Content {
    if (!schema) return {};
    const { validate } = (schema as unknown as StandardSchemaV1)["~standard"];
    const result = validate(object[field]) as StandardSchemaV1.Result<unknown>;
    if (!result.issues) return result.value === undefined ? {} : { [field]: result.value };
    if (field === "status" && object.status === undefined) return {};
    const problems = result.issues.map(
      ({ path = [], message }) => `${[field, ...(path as readonly PropertyKey[])].join(".")}: ${message}`,
    );
    throw new Error(`not a valid ${source.kind} ${name}: ${problems.join("; ")}`);
  }
  return { ...object, ...parse("spec", spec), ...parse("status", status) };
}
