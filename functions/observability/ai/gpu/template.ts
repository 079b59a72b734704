import { isDeepStrictEqual } from "node:util";
import { isMapping } from "watchbill";
import type { PolicySpec } from "./kinds.ts";

type Fields = Record<string, unknown>;

/** Opni's schema filled these into any template, so objects that were exported from there have them. */
const SCHEMA_DEFAULTS: Fields = { "spec.template.operator.defaultRuntime": "docker" };
/** They would turn the adapter's whole reference into nonsense. */
const IMAGE_PARTS = ["repository", "version"];

/** Takes from the template what the adapter left unset or false, and gives the paths of the values that lost. */
export function fillFrom(own: PolicySpec, template: PolicySpec = {}): { spec: PolicySpec; lost: string[] } {
  const lost: string[] = [];
  const fill = (base: Fields, offered: Fields, parent: string): Fields => {
    const merged = new Map(Object.entries(base));
    for (const [name, value] of Object.entries(offered)) {
      const [kept, path] = [merged.get(name), `${parent}.${name}`];
      if (value === "" || value === null || isDeepStrictEqual(value, [])) continue;
      if (isMapping(kept) && isMapping(value)) merged.set(name, fill(kept, value, path));
      else if (!kept && !(base.image && IMAGE_PARTS.includes(name))) merged.set(name, value);
      else if (!isDeepStrictEqual(kept, value) && SCHEMA_DEFAULTS[path] !== value) lost.push(path);
    }
    return Object.fromEntries(merged);
  };
  return { spec: fill({ ...own }, { ...template }, "spec.template"), lost };
}

/** The values of a spec's variables that are long enough to be credentials, to keep out of error messages. */
export function envValues(fields: unknown, isInEnv = false): string[] {
  if (typeof fields !== "object" || fields === null)
    return isInEnv && String(fields).length > 5 ? [String(fields)] : [];
  return Object.entries(fields).flatMap(([name, value]) =>
    name === "name" ? [] : envValues(value, isInEnv || name === "env"),
  );
}
