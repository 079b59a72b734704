import { isMapping } from "../json.ts";

/** The fields that a function implements. `true` takes in all below; a list's scope is that of its items. */
export type FieldScope = true | { readonly [field: string]: FieldScope };

/** A scope of these fields, with all below them. */
export function wholeFields(...names: string[]): Record<string, true> {
  return Object.fromEntries(names.map((name) => [name, true]));
}

/**
 * The paths of the fields that are set and lie outside a scope. Null, false, `""` and `[]` count as unset.
 *
 * @example
 * report.unsupported(...fieldsOutside(site.spec, { replicas: true, tls: { secret: true } }));
 */
export function fieldsOutside(value: unknown, scope: FieldScope, path = "spec"): string[] {
  if (scope === true) return [];
  if (Array.isArray(value)) return value.flatMap((item, at) => fieldsOutside(item, scope, `${path}[${at}]`));
  return Object.entries(isMapping(value) ? value : {}).flatMap(([name, field]) => {
    const inner = Object.hasOwn(scope, name) && scope[name];
    if (inner) return fieldsOutside(field, inner, `${path}.${name}`);
    const isSet = Array.isArray(field) ? field.length > 0 : !!field || field === 0;
    return isSet ? [`${path}.${name}`] : [];
  });
}

/** Lays `over` on `base` in depth, changing neither. Lists are replaced, or with `"concatenate"` joined. */
export function overlay<T>(base: T, over: NoInfer<T> | undefined, lists: "replace" | "concatenate" = "replace"): T {
  if (lists === "concatenate" && Array.isArray(base) && Array.isArray(over)) return base.concat(over) as T;
  if (!isMapping(base) || !isMapping(over)) return over ?? base;
  const merged = new Map(Object.entries(base));
  for (const [name, value] of Object.entries(over)) merged.set(name, overlay(merged.get(name), value, lists));
  return Object.fromEntries(merged) as T;
}
