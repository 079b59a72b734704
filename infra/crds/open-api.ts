import type { CelRule } from "../../shared/index.ts";

/** A node of a CRD's structural schema. */
export interface OpenApi {
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  title?: string;
  description?: string;
  example?: unknown;
  default?: unknown;
  nullable?: boolean;
  format?: string;
  enum?: unknown[];
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  items?: OpenApi;
  minItems?: number;
  maxItems?: number;
  properties?: Record<string, OpenApi>;
  required?: string[];
  additionalProperties?: OpenApi;
  allOf?: OpenApi[];
  "x-kubernetes-int-or-string"?: true;
  "x-kubernetes-preserve-unknown-fields"?: true;
  "x-kubernetes-list-type"?: string;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-validations"?: CelRule[];
}

/** Something in a definition that a CRD cannot say. The message names the alternative. */
export class Inexpressible extends Error {}

/** The schema of an object's field; undefined if the API server would drop that field. */
export function fieldOf(node: OpenApi, name: string): OpenApi | undefined {
  if (node.properties && Object.hasOwn(node.properties, name)) return node.properties[name];
  const isOpen = node["x-kubernetes-preserve-unknown-fields"];
  return node.additionalProperties ?? (isOpen && { "x-kubernetes-preserve-unknown-fields": true });
}

export function isScalar({ type, "x-kubernetes-int-or-string": isEither }: OpenApi): boolean {
  return !!isEither || (!!type && type !== "object" && type !== "array");
}
