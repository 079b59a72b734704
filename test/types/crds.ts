/** A CRD with one version, `v1`, unless `spec` says otherwise. */
export function crdOf(kind: string, schema: object, spec: object = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const whole = {
    group: "example.com",
    scope: "Namespaced",
    names: { kind, plural },
    versions: [versionOf("v1", schema)],
    ...spec,
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${whole.group}` },
    spec: whole,
  };
}

export function versionOf(name: string, schema: object, more: object = {}) {
  return { name, served: true, storage: true, schema: { openAPIV3Schema: schema }, ...more };
}

export function objectOf(properties: object, more: object = {}) {
  return { type: "object", properties, ...more };
}

const string = { type: "string" };

/** Has each feature of a schema that bears on its type. */
export const SHOP = crdOf(
  "Shop",
  objectOf(
    {
      apiVersion: string,
      metadata: { type: "object" },
      spec: objectOf(
        {
          name: { ...string, description: 'Ends */ with "quotes"\nand an order:\n@ts-expect-error' },
          replicas: { type: "integer", default: 1 },
          note: { ...string, nullable: true },
          sizes: { type: "array", items: { ...string, enum: ["small", 'a "large" one'] } },
          port: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, string] },
          tills: {
            type: "object",
            additionalProperties: objectOf({ open: { type: "boolean", default: false } }, { required: ["open"] }),
          },
          values: { type: "object", "x-kubernetes-preserve-unknown-fields": true, default: { b: 1, a: "*/" } },
          anything: { "x-kubernetes-preserve-unknown-fields": true },
          template: objectOf({ data: string }, { "x-kubernetes-embedded-resource": true }),
          "odd.name/x": string,
          a: objectOf({ b: objectOf({ c: string }) }),
          aB: objectOf({ d: string }),
        },
        { required: ["name"] },
      ),
      status: objectOf({
        ready: { type: "boolean" },
        conditions: {
          type: "array",
          items: objectOf({ type: string, lastTransitionTime: string }, { required: ["type", "lastTransitionTime"] }),
        },
      }),
    },
    { required: ["spec"] },
  ),
);
