import { isDeepStrictEqual } from "node:util";
import { formatKey, messageOf } from "../../shared/index.ts";
import { formatPath } from "../history/differences.ts";
import type { ApiClient } from "../kube/client.ts";
import { listPages } from "../kube/resources.ts";
import { fieldOf, type OpenApi } from "./open-api.ts";
import { resourceOf, type LiveCrd, type ServedVersion } from "./stored-objects.ts";

const MOST_SHOWN = 10;
const NEVER_DROPPED = ["apiVersion", "kind", "metadata"];
/** Stands for the fields that a schema does not name. */
const ANY_OTHER = "\0";

/**
 * Throws if `wanted` has no place for a value that an object holds. The API server would accept such a CRD, hide the
 * value at once, and erase it with the object's next write. Objects are read only if a schema has become narrower.
 */
export async function refuseDroppedFields(api: ApiClient, wanted: object, found: object | undefined): Promise<void> {
  if (!found) return;
  const live = found as LiveCrd;
  const versions = (wanted as { spec?: { versions?: ServedVersion[] } }).spec?.versions;
  for (const { name, served, schema } of live.spec.versions) {
    if (!served || !live.status?.storedVersions?.includes(name) || !Array.isArray(versions)) continue;
    const before = schema?.openAPIV3Schema;
    const after = versions.find((version) => version.name === name)?.schema?.openAPIV3Schema;
    if (!before || !after || !isNarrower(before, after)) continue;
    const subject = `${live.metadata.name} ${name}`;
    const losses = await lossesIn(api, live, name, before, after).catch((cause: unknown) => {
      const problem = `${subject} loses fields, and its objects cannot be checked for them: ${messageOf(cause)}`;
      throw new Error(`${problem}\nFix that, or go on unchecked with --drop-fields.`, { cause });
    });
    if (losses.length === 0) continue;
    const lines = [
      `the new schema of ${subject} would erase what these objects hold:`,
      ...losses.slice(0, MOST_SHOWN).map((loss) => `  ${loss}`),
      ...(losses.length > MOST_SHOWN ? ["  and more"] : []),
      "Keep those fields, convert them in a new version, or let them go with --drop-fields.",
    ];
    throw new Error(lines.join("\n"));
  }
}

async function lossesIn(
  api: ApiClient,
  live: LiveCrd,
  version: string,
  before: OpenApi,
  after: OpenApi,
): Promise<string[]> {
  const losses: string[] = [];
  for await (const { items } of listPages(api, resourceOf(live, version), {})) {
    for (const object of items) {
      const paths = droppedPaths(object, before, after);
      if (paths.length > 0) losses.push(`${formatKey(object.metadata)}: ${paths.slice(0, MOST_SHOWN).join(", ")}`);
    }
    if (losses.length > MOST_SHOWN) break;
  }
  return losses;
}

/** Whether some value that `before` keeps would be dropped by `after`. */
export function isNarrower(before: OpenApi, after: OpenApi): boolean {
  if (isDeepStrictEqual(before, after) || keepsAll(after)) return false;
  if (before.items) return isNarrower(before.items, itemsOf(after));
  return [...Object.keys({ ...before.properties, ...after.properties }), ANY_OTHER].some((name) => {
    const [old, next] = [fieldOf(before, name), fieldOf(after, name)];
    return !!old && (!next || isNarrower(old, next));
  });
}

/** The fields of an object that `after` would drop. One that has its default holds nothing of the user's. */
export function droppedPaths(object: object, before: OpenApi, after: OpenApi): string[] {
  function within(value: unknown, old: OpenApi, next: OpenApi, steps: (string | number)[]): string[] {
    if (typeof value !== "object" || !value) return [];
    if (Array.isArray(value))
      return value.flatMap((item, at) => within(item, itemsOf(old), itemsOf(next), [...steps, at]));
    const isResource = steps.length === 0 || "x-kubernetes-embedded-resource" in next;
    return Object.entries(value).flatMap(([name, field]) => {
      if (isResource && NEVER_DROPPED.includes(name)) return [];
      const [was, kept] = [fieldOf(old, name) ?? {}, fieldOf(next, name)];
      if (kept) return within(field, was, kept, [...steps, name]);
      return isDeepStrictEqual(field, was.default) ? [] : [formatPath([...steps, name])];
    });
  }
  return within(object, before, after, []);
}

function keepsAll(node: OpenApi): boolean {
  return (
    !!node["x-kubernetes-preserve-unknown-fields"] && !node.properties && !node.items && !node.additionalProperties
  );
}

function itemsOf({ items, "x-kubernetes-preserve-unknown-fields": isOpen }: OpenApi): OpenApi {
  return { ...items, ...(isOpen && { "x-kubernetes-preserve-unknown-fields": true }) };
}
