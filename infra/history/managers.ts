import { isMapping, type KubeObject, type ManagedFieldsEntry } from "../../shared/index.ts";
import type { JsonObject } from "../host/json.ts";
import { contentOf, stepwise, type Step } from "./differences.ts";

/**
 * The field managers that made a version, as far as the two versions prove it. A write that only removes fields, or
 * asks for deletion, may leave no trace.
 */
export function managersOf(object: KubeObject, previous: KubeObject | undefined): ManagedFieldsEntry[] {
  const entries = object.metadata.managedFields ?? [];
  const earlier = new Map(previous?.metadata.managedFields?.map((entry) => [idOf(entry), entry]));
  const stamped = entries.filter((entry) => !earlier.has(idOf(entry)) || earlier.get(idOf(entry))?.time !== entry.time);
  if (stamped.length > 0 || !previous) return stamped;

  // Times are in whole seconds, so a quick second write moves none. But whoever sets a field takes it over.
  const written = stepwise(contentOf(previous), contentOf(object)).filter((change) => "to" in change);
  const owners = written.map(({ steps }) => entries.filter(({ fieldsV1 }) => owns(fieldsV1, steps)));
  return [...new Set(owners.flatMap((some) => (some.length === 1 ? some : [])))];
}

function idOf({ manager, operation, subresource }: ManagedFieldsEntry): string {
  return JSON.stringify([manager, operation, subresource]);
}

function owns(set: unknown, [step, ...rest]: Step[], isRoot = true): boolean {
  if (!isMapping(set)) return false;
  const members = Object.keys(set);
  if (members.length === 0) return !isRoot;
  if (step === undefined) return true;
  if (typeof step === "string") return owns(set[`f:${step}`], rest, false);
  if (typeof step === "number") return false;
  const isItem = (member: string): boolean =>
    member.startsWith("k:") && (JSON.parse(member.slice(2)) as JsonObject)[step[0]] === step[1];
  return members.some((member) => isItem(member) && owns(set[member], rest, false));
}
