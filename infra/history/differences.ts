import { isMapping, type KubeObject } from "../../shared/index.ts";
import { isSame, type JsonObject } from "../host/json.ts";

/** A field's name, a list item's index, or a list item's identifying field and its value. */
export type Step = string | number | [field: string, value: unknown];

/** `from` is missing where the field was added, and `to` where it was removed. */
export interface FieldChange {
  /** Such as `spec.containers[name=app].image` or `metadata.labels["example.com/team"]`. */
  path: string;
  from?: unknown;
  to?: unknown;
}

const ITEM_KEYS = ["name", "type", "key", "uid", "containerPort", "port", "mountPath", "ip"];
/** They name the object or its version, and are no part of a change. */
const BOOKKEEPING = ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/** How two JSON values differ, field by field. List items are matched by name where they have one. */
export function differences(from: unknown, to: unknown): FieldChange[] {
  return stepwise(from, to).map(({ steps, ...change }) => ({ path: formatPath(steps), ...change }));
}

/** What someone could have written of an object. */
export function contentOf(object: KubeObject | undefined): JsonObject {
  if (!object) return {};
  const { apiVersion, kind, metadata, ...rest } = object;
  const written = Object.entries(metadata).filter(([name]) => !BOOKKEEPING.includes(name));
  return written.length > 0 ? { metadata: Object.fromEntries(written), ...rest } : rest;
}

export function stepwise(from: unknown, to: unknown): (Omit<FieldChange, "path"> & { steps: Step[] })[] {
  const changes: ReturnType<typeof stepwise> = [];
  function compare(before: unknown, after: unknown, steps: Step[]): void {
    if (before === after) return;
    const pairs = membersOf(before, after);
    if (pairs) for (const [step, one, other] of pairs) compare(one, other, [...steps, step]);
    else if (before === undefined) changes.push({ steps, to: after });
    else if (after === undefined) changes.push({ steps, from: before });
    else if (!isSame(before, after)) changes.push({ steps, from: before, to: after });
  }
  compare(from, to, []);
  return changes;
}

/** The parts to compare one by one, or undefined if the values are compared whole. */
function membersOf(before: unknown, after: unknown): [Step, unknown, unknown][] | undefined {
  const [one, other] = [
    before === undefined ? emptyLike(after) : before,
    after === undefined ? emptyLike(before) : after,
  ];
  if (isMapping(one) && isMapping(other)) {
    const names = [...new Set([...Object.keys(one), ...Object.keys(other)])];
    const field = (of: JsonObject, name: string): unknown => (Object.hasOwn(of, name) ? of[name] : undefined);
    return names.length > 0 ? names.map((name) => [name, field(one, name), field(other, name)]) : undefined;
  }
  if (!Array.isArray(one) || !Array.isArray(other) || !one.every(isMapping) || !other.every(isMapping))
    return undefined;
  if (one.length + other.length === 0) return undefined;
  for (const field of ITEM_KEYS) {
    const [older, newer] = [byField(one, field), byField(other, field)];
    if (!older || !newer) continue;
    const order = (of: Map<unknown, unknown>, within: Map<unknown, unknown>): string =>
      JSON.stringify([...of.keys()].filter((id) => within.has(id)));
    // A new order is a change too, which only positions show.
    if (order(older, newer) !== order(newer, older)) break;
    return [...new Set([...older.keys(), ...newer.keys()])].map((id) => [[field, id], older.get(id), newer.get(id)]);
  }
  return Array.from({ length: Math.max(one.length, other.length) }, (_, index) => [index, one[index], other[index]]);
}

function emptyLike(value: unknown): unknown {
  return Array.isArray(value) ? [] : isMapping(value) ? {} : undefined;
}

function byField(items: JsonObject[], field: string): Map<unknown, JsonObject> | undefined {
  const named = items.filter((item) => ["string", "number"].includes(typeof item[field]));
  const found = new Map(named.map((item) => [item[field], item]));
  return found.size === items.length ? found : undefined;
}

export function formatPath(steps: Step[]): string {
  const format = (step: Step): string => {
    if (typeof step === "number") return `[${step}]`;
    if (typeof step !== "string") return `[${step[0]}=${String(step[1])}]`;
    return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  };
  return steps.map(format).join("").replace(/^\./, "");
}
