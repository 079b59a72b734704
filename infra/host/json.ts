import { canonical, isMapping } from "../../shared/json.ts";

export type JsonObject = Record<string, unknown>;

/** A deep copy of parsed JSON, several times faster than structuredClone. */
export function copy<T>(value: T): T {
  if (Array.isArray(value)) return value.map(copy) as T;
  if (!isMapping(value)) return value;
  const copied: JsonObject = { ...value };
  for (const name in copied) if (typeof copied[name] === "object") copied[name] = copy(copied[name]);
  return copied as T;
}

/** A user's value as the API server would receive it: no `undefined`, and dates as text. */
export function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

/** A merge patch in which the fields that are `undefined` are removed, and not left as they were. */
export function removingUndefined(patch: unknown): unknown {
  if (!isMapping(patch) || "toJSON" in patch) return patch ?? null;
  return Object.fromEntries(Object.entries(patch).map(([name, value]) => [name, removingUndefined(value)]));
}

/** Whether two JSON values are equal. Most are scalars, and need not be made text for that. */
export function isSame(one: unknown, other: unknown): boolean {
  return one === other || (typeof one === "object" && typeof other === "object" && canonical(one) === canonical(other));
}

/** Whether a JSON merge patch (RFC 7386) would leave the target as it is. */
export function isNoOp(target: unknown, patch: unknown): boolean {
  if (patch === null) return target === undefined;
  if (!isMapping(patch)) return isSame(target, patch);
  const field = (name: string): unknown =>
    isMapping(target) && Object.hasOwn(target, name) ? target[name] : undefined;
  // A patch that only removes fields need not create the map that they would be in.
  const removesOnly = target === undefined && Object.keys(patch).length > 0;
  return (
    (isMapping(target) || removesOnly) && Object.entries(patch).every(([name, value]) => isNoOp(field(name), value))
  );
}

/** A JSON merge patch (RFC 7386). */
export function merged(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const fields = new Map(isMapping(target) ? Object.entries(target) : []);
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name);
    else fields.set(name, merged(fields.get(name), value));
  }
  return Object.fromEntries(fields);
}
