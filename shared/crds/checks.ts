// These have the shape that zod asks of a check, so that importing them does not load zod.

/** The value that zod is parsing, and what is wrong with it so far. */
export interface Parsing<Value> {
  value: Value;
  issues: unknown[];
}

/** An argument for a zod schema's `.check()`. */
export interface Check<Definition, Value = unknown> {
  _zod: { def: Definition; onattach: never[]; check(parsing: Parsing<Value>): void };
}

/** An entry of `x-kubernetes-validations`. */
export interface CelRule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: "FieldValueInvalid" | "FieldValueForbidden" | "FieldValueRequired" | "FieldValueDuplicate";
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

export type CelCheck = Check<{ check: "cel"; validation: CelRule }>;
export type ListCheck = Check<{ check: "list_type"; type: "set" | "map"; keys: string[] }, unknown[]>;

/**
 * A validation rule in CEL, on any schema. Only the API server evaluates it.
 *
 * @example
 * z.string().check(cel("self == oldSelf", "cannot be changed"))
 */
export function cel(rule: string, message?: string | Omit<CelRule, "rule">): CelCheck {
  const validation = { rule, ...(typeof message === "string" ? { message } : message) };
  return { _zod: { def: { check: "cel", validation }, onattach: [], check() {} } };
}

/**
 * Makes a list's items unique, as values or by some of their fields, and lets server-side apply merge them one by one.
 *
 * @example
 * z.array(z.object({ name: z.string(), port: z.int() })).check(listType("map", "name"))
 */
export function listType(type: "set"): ListCheck;
export function listType(type: "map", ...keys: [string, ...string[]]): ListCheck;
export function listType(type: "set" | "map", ...keys: string[]): ListCheck {
  const identify = (item: unknown): string =>
    JSON.stringify(type === "set" ? item : keys.map((key) => (item as Record<string, unknown> | null)?.[key]));
  return {
    _zod: {
      def: { check: "list_type", type, keys },
      onattach: [],
      check({ value, issues }) {
        if (!Array.isArray(value) || new Set(value.map(identify)).size === value.length) return;
        issues.push({ code: "custom", input: value, message: "has the same item twice" });
      },
    },
  };
}
