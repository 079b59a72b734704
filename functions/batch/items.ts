import { defineKind, formatKind, parseApiVersion, type Kind } from "watchbill";
import { partOf, type Part } from "./demand/ask.ts";
import { countOf, podSetsOf } from "./demand/pod-sets.ts";
import type { AppWrapperObject, DeclaredPods, Manifest, PodTemplate, Scheduling } from "./kinds.ts";
import { commaSeparated, LONGEST_LABEL } from "./labels.ts";

/** The most objects that one workload may create by itself. */
export const MOST_OBJECTS = 5000;

/** The workload can never be dispatched as it is written. The message names the item. */
export class BadWorkloadError extends Error {
  override name = "BadWorkloadError";
}

/** One object that a wrapper creates. */
export interface Item {
  /** Such as `GenericItems[0] (Job train)`. */
  title: string;
  kind: Kind;
  name: string;
  manifest: Manifest;
  /** Lower-case parts of the condition types that mean it is done. */
  doneWords: string[];
  part: Part;
}

/** For `Items` whose template leaves it out. Any other type is in the core group. */
const API_VERSIONS = new Map([
  ...["Deployment", "StatefulSet", "ReplicaSet"].map((type) => [type, "apps/v1"] as const),
  ["NetworkPolicy", "networking.k8s.io/v1"],
]);
const QUEUED = /^(AppWrapper|QueueJob)\.(workload\.codeflare\.dev|mcad\.ibm\.com)\//;

export function schedulingOf({ spec }: AppWrapperObject): Scheduling {
  return spec?.schedulingSpec ?? spec?.schedSpec ?? {};
}

/** Names the place of whatever goes wrong while a user's template is read. */
export function reading<T>(title: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof BadWorkloadError ? error : new BadWorkloadError(`${title}: ${(error as Error).message}`);
  }
}

/** A wrapper's objects in the order of their creation. Throws BadWorkloadError. */
export function itemsOf(wrapper: AppWrapperObject): Item[] {
  // At admission, a name that is to be generated is still missing.
  const { name = "generated", namespace } = wrapper.metadata;
  const { Items = [], GenericItems = [] } = wrapper.spec?.resources ?? {};
  if (name.length > LONGEST_LABEL) {
    throw new BadWorkloadError(`the name is put in a label, so it may have at most ${LONGEST_LABEL} characters`);
  }
  // Admission sees it before the API server has checked its shape.
  if (![Items, GenericItems].every((list) => Array.isArray(list) && list.every(Boolean))) {
    throw new BadWorkloadError("Items and GenericItems must be lists of objects");
  }
  const items = new Map<string, Item>();

  function note(place: string, manifest: Manifest, declared: DeclaredPods[] = [], completion = ""): void {
    if (items.size === MOST_OBJECTS) throw new RangeError(`a wrapper may create at most ${MOST_OBJECTS} objects`);
    const kind = defineKind({ apiVersion: manifest.apiVersion as string, kind: manifest.kind as string });
    const { name, namespace: wanted } = manifest.metadata ?? {};
    if (!name || typeof name !== "string") throw new TypeError(`the ${kind.kind} needs metadata.name`);
    const title = `${place} (${kind.kind} ${name.slice(0, 253)})`;
    const { group } = parseApiVersion(kind.apiVersion) ?? {};
    const id = `${group} ${kind.kind} ${name}`;
    reading(title, () => {
      if (wanted && wanted !== namespace) throw new Error(`it must be in the wrapper's namespace, ${namespace}`);
      // They would be created with our rights, which defeats the API server's own check against escalation.
      if (group === "rbac.authorization.k8s.io") throw new Error("RBAC objects cannot be wrapped");
      if (QUEUED.test(formatKind(kind))) throw new Error("wrappers cannot be nested");
      if (items.has(id)) throw new Error(`it repeats ${items.get(id)?.title}`);
      const part = partOf(podSetsOf(manifest), declared, schedulingOf(wrapper).nodeSelector);
      items.set(id, { title, kind, name, manifest, part, doneWords: commaSeparated(completion.toLowerCase()) });
    });
  }

  let pods = 0;
  for (const [position, { type = "", template, replicas }] of Items.entries()) {
    const place = `Items[${position}]`;
    reading(place, () => {
      if (type !== "Pod") return note(place, { apiVersion: API_VERSIONS.get(type) ?? "v1", kind: type, ...template });
      const { metadata, spec } = (template.template ?? template) as PodTemplate;
      for (let left = countOf(replicas); left > 0; left--) {
        note(place, { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: `${name}-${pods++}` }, spec });
      }
    });
  }
  for (const [position, { generictemplate = {}, custompodresources, completionstatus }] of GenericItems.entries()) {
    const place = `GenericItems[${position}]`;
    reading(place, () => note(place, generictemplate, custompodresources, completionstatus));
  }
  return [...items.values()];
}
