import type { Condition } from "../functions/context.ts";
import { listType, type Parsing } from "./checks.ts";

interface Field {
  type: "string" | "integer";
  enum?: string[];
  format?: string;
  allOf?: object[];
}

const FIELDS: Record<keyof Condition, Field> = {
  type: { type: "string" },
  status: { type: "string", enum: ["True", "False", "Unknown"] },
  reason: { type: "string" },
  message: { type: "string" },
  observedGeneration: { type: "integer", format: "int64" },
  // The API server would let any list pass for a string with a format.
  lastTransitionTime: { type: "string", format: "date-time", allOf: [{ minItems: 1, maxItems: 0 }] },
};
const REQUIRED = ["type", "status", "reason"];

function isCondition(item: Record<string, unknown> | null): boolean {
  return Object.entries(FIELDS).every(([name, field]) => {
    const value = item?.[name];
    if (value === undefined) return !REQUIRED.includes(name);
    if (field.type === "integer") return Number.isInteger(value);
    if (typeof value !== "string") return false;
    return field.format ? !Number.isNaN(Date.parse(value)) : (field.enum?.includes(value) ?? true);
  });
}

function run(parsing: Parsing<unknown>): Parsing<unknown> {
  const { value, issues } = parsing;
  if (Array.isArray(value) && value.every(isCondition)) listType("map", "type")._zod.check({ value, issues });
  else if (value !== undefined) issues.push({ code: "custom", input: value, message: "expected a list of conditions" });
  return parsing;
}

const openApi = {
  type: "array",
  description: "What the controller has last observed, one entry for each type.",
  items: { type: "object", properties: FIELDS, required: REQUIRED },
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
};

// What zod asks of a field's schema, so that importing this does not load zod.
const internals = {
  def: { type: "custom", openApi },
  traits: new Set(["$ZodType"]),
  bag: {},
  optin: "optional",
  optout: "optional",
  parse: run,
  run,
};

/** The usual optional list of conditions, as a field of a status: `z.object({ conditions })`. */
export const conditions = { _zod: internals } as unknown as {
  _zod: { output: Condition[] | undefined; input: Condition[] | undefined; optin: "optional"; optout: "optional" };
};
