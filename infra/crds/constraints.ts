import type { core } from "zod";
import type { CelCheck, CelRule, ListCheck } from "../../shared/index.ts";
import { Inexpressible, isScalar, type OpenApi } from "./open-api.ts";
import { toRe2 } from "./pattern.ts";

export type CheckDefinition =
  core.$ZodChecks["_zod"]["def"] | (CelCheck | ListCheck)["_zod"]["def"] | { check: "custom" | "describe" | "meta" };

type StringFormat = core.$ZodCheckStringFormatDef & { local?: boolean; position?: number; precision?: number | null };

const IN_A_VALIDATOR = "use z.string(), and check it with .regex(), cel() or a validator";
/** Formats that zod checks with code, whatever pattern they carry. */
const CODED_FORMATS: Record<string, string> = {
  url: 'use z.string().check(cel("isURL(self)")), or a .regex()',
  ipv6: 'use z.string().check(cel("isIP(self) && ip(self).family() == 6"))',
  cidrv6: 'use z.string().check(cel("isCIDR(self) && cidr(self).ip().family() == 6"))',
  base64url: IN_A_VALIDATOR,
  credit_card: IN_A_VALIDATOR,
  iban: IN_A_VALIDATOR,
};
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
const RANGES: Record<string, [least: number, most: number]> = {
  safeint: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
  float32: [-3.4028234663852886e38, 3.4028234663852886e38],
};

/** Adds what one of zod's checks asks for to a node whose type is settled. */
export function constrain(node: OpenApi, check: CheckDefinition): void {
  switch (check.check) {
    case "describe":
    case "meta":
      return;
    case "cel":
      return addRule(node, check.validation);
    case "list_type":
      return setListType(node, check);
    case "min_length":
      return limitLength(node, check.minimum, undefined);
    case "max_length":
      return limitLength(node, undefined, check.maximum);
    case "length_equals":
      return limitLength(node, check.length, check.length);
    case "greater_than":
      return bound(node, "minimum", Number(check.value), check.inclusive);
    case "less_than":
      return bound(node, "maximum", Number(check.value), check.inclusive);
    case "number_format": {
      const [least = -Infinity, most = Infinity] = RANGES[check.format] ?? [];
      bound(node, "minimum", least, true);
      return bound(node, "maximum", most, true);
    }
    case "multiple_of":
      if (node.type !== "integer" || !Number.isSafeInteger(check.value) || check.value <= 0) {
        throw new Inexpressible("the API server rounds fractions differently; use .multipleOf() on z.int() only");
      }
      return demand(node, "multipleOf", Number(check.value));
    case "string_format":
      return setFormat(node, check);
    case "overwrite":
      throw new Inexpressible(
        "the API server cannot change a value, as .trim() or .toLowerCase() do; use .regex(), or a mutator",
      );
    default:
      throw new Inexpressible(
        'the API server cannot run code, such as .refine(); use .check(cel("…")), or a validator',
      );
  }
}

/** A keyword can be given once, so further demands go under `allOf`. */
export function demand<Keyword extends "pattern" | "multipleOf">(
  node: OpenApi,
  keyword: Keyword,
  value: OpenApi[Keyword],
): void {
  if (node[keyword] === undefined) node[keyword] = value;
  else (node.allOf ??= []).push({ [keyword]: value });
}

function addRule(node: OpenApi, rule: CelRule): void {
  if (!node.type && !node["x-kubernetes-int-or-string"]) {
    throw new Inexpressible("CEL cannot see a value of unknown type; give it a schema, or use a validator");
  }
  (node["x-kubernetes-validations"] ??= []).push(rule);
}

function setListType(node: OpenApi, { type, keys }: ListCheck["_zod"]["def"]): void {
  const { items } = node;
  if (!items || items.nullable) throw new Inexpressible("listType() is for a z.array() whose items are never null");
  if (type === "set" && !isScalar(items)) {
    throw new Inexpressible('a set holds strings, numbers or booleans; for objects use listType("map", key)');
  }
  for (const key of keys) {
    const field = items.properties?.[key];
    if (field && isScalar(field) && !field.nullable && (items.required?.includes(key) || "default" in field)) continue;
    throw new Inexpressible(`the key "${key}" must be a string, number or boolean that is required or has a default`);
  }
  node["x-kubernetes-list-type"] = type;
  if (type === "map") node["x-kubernetes-list-map-keys"] = keys;
}

function limitLength(node: OpenApi, least: number | undefined, most: number | undefined): void {
  if (node.type !== "array" && node.type !== "string") {
    throw new Inexpressible('only strings and lists have a length; use .check(cel("size(self) <= …"))');
  }
  const unit = node.type === "array" ? "Items" : "Length";
  if (least !== undefined) node[`min${unit}`] = Math.max(least, node[`min${unit}`] ?? 0);
  if (most !== undefined) node[`max${unit}`] = Math.min(most, node[`max${unit}`] ?? Infinity);
}

function bound(node: OpenApi, side: "minimum" | "maximum", limit: number, inclusive: boolean): void {
  const inwards = side === "minimum" ? 1 : -1;
  if (limit * inwards === -Infinity) return;
  if (node.type === "integer") {
    const nearest = inclusive ? Math.ceil(limit * inwards) : Math.floor(limit * inwards) + 1;
    node[side] = inwards * Math.max(nearest, inwards * (node[side] ?? -inwards * Number.MAX_SAFE_INTEGER)) || 0;
  } else if (!Number.isSafeInteger(limit)) {
    // The API server cuts such a bound down to an integer whenever the value is one.
    const comparison = `${inwards > 0 ? ">" : "<"}${inclusive ? "=" : ""}`;
    addRule(node, { rule: `self ${comparison} ${limit.toExponential()}`, message: `must be ${comparison} ${limit}` });
  } else {
    const tighterBy = inwards * (limit - (node[side] ?? -inwards * Infinity));
    if (tighterBy < 0 || (tighterBy === 0 && inclusive)) return;
    const exclusive = side === "minimum" ? "exclusiveMinimum" : "exclusiveMaximum";
    node[side] = limit;
    node[exclusive] = inclusive ? undefined : true;
  }
}

function setFormat(node: OpenApi, { format, pattern, local, position, precision }: StringFormat): void {
  if (!pattern || Object.hasOwn(CODED_FORMATS, format) || position !== undefined) {
    throw new Inexpressible(
      `the API server cannot check "${format}" as zod does; ${CODED_FORMATS[format] ?? IN_A_VALIDATOR}`,
    );
  }
  // The pattern decides. The format gives the value its type in CEL and in columns.
  if (format === "date" || (format === "datetime" && !local && precision !== -1)) {
    node.format = format === "date" ? "date" : "date-time";
    // The API server lets any list pass for a string with a format. No list has this length.
    (node.allOf ??= []).push({ minItems: 1, maxItems: 0 });
  }
  // zod pads these with a `.*` that says nothing.
  const isAffix = format === "starts_with" || format === "ends_with";
  const source = isAffix ? new RegExp(pattern.source.replace(/^\.\*|\.\*$/, "")) : pattern;
  demand(node, "pattern", toRe2(format === "base64" ? BASE64 : source));
}
