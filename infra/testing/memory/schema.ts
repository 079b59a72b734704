import { isMapping } from "../../../shared/index.ts";
import { copy, type JsonObject } from "../../host/json.ts";

/** The part of a CRD's OpenAPI schema that shapes what is stored. */
export interface Schema {
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  default?: unknown;
  nullable?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-embedded-resource"?: boolean;
  "x-kubernetes-list-type"?: string;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-map-type"?: string;
}

const ENVELOPE = ["apiVersion", "kind", "metadata"];

const keyedBy = (keys: string[], properties?: Schema["properties"]): Schema => ({
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": keys,
  items: { properties },
});

export const METADATA: Schema = {
  properties: { finalizers: { "x-kubernetes-list-type": "set" }, ownerReferences: keyedBy(["uid"]) },
};

const containers = keyedBy(["name"], {
  env: keyedBy(["name"]),
  ports: keyedBy(["containerPort", "protocol"]),
  volumeMounts: keyedBy(["mountPath"]),
});
const pod = { containers, initContainers: containers, volumes: keyedBy(["name"]), imagePullSecrets: keyedBy(["name"]) };
const template: Schema = { properties: { spec: { properties: pod } } };

/** The lists that apply merges item by item, in Pods, workloads and Services. */
export const BUILT_IN_LISTS: Schema = {
  properties: {
    spec: {
      properties: {
        ...pod,
        template,
        jobTemplate: { properties: { spec: { properties: { template } } } },
        ports: keyedBy(["port", "protocol"]),
      },
    },
  },
};

export function schemaOfField(
  { properties = {}, additionalProperties }: Schema = {},
  name: string,
): Schema | undefined {
  if (Object.hasOwn(properties, name)) return properties[name];
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

/** Fills in a custom resource's defaults and drops what its schema does not know, in place. Gives the dropped paths. */
export function conform(object: JsonObject, root: Schema): string[] {
  const unknown: string[] = [];
  function walk(value: unknown, schema: Schema, path: string): void {
    if (Array.isArray(value) && schema.items) {
      for (const [position, item] of value.entries()) walk(item, schema.items, `${path}[${position}]`);
    }
    if (!isMapping(value)) return;
    for (const name of new Set([...Object.keys(value), ...Object.keys(schema.properties ?? {})])) {
      if (ENVELOPE.includes(name) && (schema === root || schema["x-kubernetes-embedded-resource"])) continue;
      const field = schemaOfField(schema, name);
      if (field) {
        if (value[name] === null && !field.nullable) delete value[name];
        if (value[name] === undefined && field.default !== undefined) value[name] = copy(field.default);
        walk(value[name], field, `${path}.${name}`);
      } else if (!schema["x-kubernetes-preserve-unknown-fields"] && !schema.additionalProperties) {
        unknown.push(`${path}.${name}`.slice(1));
        delete value[name];
      }
    }
  }
  walk(object, root, "");
  return unknown;
}
