import { convertOneStep, isMapping, type CrdSource, type KubeObject } from "../../shared/index.ts";
import { copy } from "../host/json.ts";
import { rootSchemaOf } from "./manifest.ts";
import type { OpenApi } from "./open-api.ts";

const ZERO = { array: [], string: "", integer: 0, number: 0, boolean: false };

/** Converts a kind's objects between any two of its versions, by way of the stored one. */
export class Converter {
  readonly #schemas: Map<string, OpenApi>;

  constructor(readonly source: CrdSource) {
    this.#schemas = new Map(source.versions.map((each) => [`${source.group}/${each.name}`, rootSchemaOf(each, [])]));
  }

  knows(apiVersion: string): boolean {
    return this.#schemas.has(apiVersion);
  }

  /** `storedVersions` are those in which the API server may still hold objects. */
  convert(object: KubeObject, apiVersion: string, storedVersions: readonly string[] = []): KubeObject {
    if (object.apiVersion === apiVersion) return object;
    const { group, versions } = this.source;
    const nameOf = (full: string): string => full.slice(group.length + 1);
    const stored = this.#step(object, versions[0].name);
    // The API server gives an object the defaults of the version that it is stored in, and none after converting it.
    if (stored !== object && storedVersions.includes(nameOf(object.apiVersion)) && this.#isWhole(object)) {
      filled(this.#schemaOf(stored), stored, "", (_, field) => "default" in field, presetOf);
    }
    return this.#step(stored, nameOf(apiVersion));
  }

  #schemaOf({ apiVersion }: KubeObject): OpenApi {
    return this.#schemas.get(apiVersion) ?? {};
  }

  #isWhole(object: KubeObject): boolean {
    let gaps = 0;
    filled(this.#schemaOf(object), object, "", () => (gaps++, false));
    return gaps === 0;
  }

  /**
   * To work out who owns which field, server-side apply converts objects that lack required and defaulted fields, and
   * looks at which fields come back. A converter that trips over a gap gets stand-ins, and no more than it needs: a
   * field that comes back is one that its applier cannot drop.
   */
  #step(object: KubeObject, to: string): KubeObject {
    try {
      return convertOneStep(this.source, object, to);
    } catch (error) {
      const schema = this.#schemaOf(object);
      const gaps = new Set<string>();
      const attempt = (fills: (path: string) => boolean): KubeObject | undefined => {
        try {
          return convertOneStep(this.source, filled(schema, copy(object), "", fills) as KubeObject, to);
        } catch {
          return undefined;
        }
      };
      let result = attempt((path) => !!gaps.add(path));
      if (!result) throw error;
      for (const gap of [...gaps]) {
        const leaner = attempt((path) => path !== gap && gaps.has(path));
        if (leaner) gaps.delete(gap);
        result = leaner ?? result;
      }
      // An empty list that the object did not bring is what has become of a stand-in.
      return hasEmptyList({ ...object, metadata: {} })
        ? result
        : { ...withoutEmptyLists(result), metadata: result.metadata };
    }
  }
}

/** Fills, in place, the fields that the type promises, for those paths that `fills` agrees to. */
function filled(
  node: OpenApi,
  value: unknown,
  path: string,
  fills: (path: string, field: OpenApi) => boolean,
  valueOf = standIn,
): unknown {
  const each = node.items ?? node.additionalProperties;
  if (each && typeof value === "object" && value) {
    for (const item of Object.values(value)) filled(each, item, `${path}.*`, fills, valueOf);
  }
  if (!isMapping(value)) return value;
  for (const [name, field] of Object.entries(node.properties ?? {})) {
    const isPromised = "default" in field || node.required?.includes(name);
    if (value[name] === undefined && isPromised && fills(`${path}.${name}`, field)) value[name] = valueOf(field);
    filled(field, value[name], `${path}.${name}`, fills, valueOf);
  }
  return value;
}

function presetOf(field: OpenApi): unknown {
  return copy(field.default);
}

function standIn({ type = "string", default: preset, enum: choices }: OpenApi): unknown {
  // An object's own fields are filled one by one.
  return type === "object" ? {} : copy(preset ?? choices?.[0] ?? ZERO[type]);
}

function hasEmptyList(value: unknown): boolean {
  return isEmptyList(value) || (typeof value === "object" && !!value && Object.values(value).some(hasEmptyList));
}

function isEmptyList(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

function withoutEmptyLists<T>(value: T): T {
  if (!isMapping(value)) return value;
  const kept = Object.entries(value).filter(([, field]) => !isEmptyList(field));
  return Object.fromEntries(kept.map(([name, field]) => [name, withoutEmptyLists(field)])) as T;
}
