import {
  compileSelector,
  formatKey,
  keyOf,
  messageOf,
  nativeOwnership,
  type Change,
  type Key,
  type Kind,
  type KubeObject,
  type Trigger,
  type Watch,
} from "../../shared/index.ts";
import { ANY_OBJECT, inScope, referrersIndexName, useOf, type Declared } from "../host/declarations.ts";
import { isAbridged } from "../events/object-event.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

const LONGEST_KEY = 1024;

/** One way in which the changes of a kind reach a function's keys. */
export interface Route {
  kind: Kind;
  watchId: string;
  role: "for" | "owns" | "map" | "references";
  /** Never throws. For `references` it gives the changed object's own key, to be looked up in `index`. */
  keys(change: Change): Key[];
  index?: string;
}

/**
 * A function's enqueue functions. `primaryIsNamespaced` is the scope of the kind that it reconciles. A predicate that
 * throws lets the change pass, and a mapper that throws gives no keys; both are reported.
 */
export function routesOf(fn: Declared, primaryIsNamespaced: () => boolean, report: (error: unknown) => void): Route[] {
  const { definition } = fn;

  function route(role: Route["role"], { kind: declared, when }: Trigger, map: (change: Change) => Key[]): Route {
    const { kind, watchId } = useOf(fn, declared);
    const passes = (change: Change): boolean => {
      try {
        return !when || isAbridged(change.object) || isAbridged(change.previous) || when(change);
      } catch (error) {
        report(error);
        return true;
      }
    };
    const keys = (change: Change): Key[] =>
      inScope(fn, change.object.metadata.namespace) && passes(change)
        ? map(change).filter(({ namespace }) => inScope(fn, namespace))
        : [];
    return { kind, watchId, role, keys };
  }

  function mapped(entry: Watch, change: Change): Key[] {
    const versions = entry.mapChange ? [change.object] : [change.previous ?? [], change.object].flat();
    return versions.flatMap((object) => {
      try {
        const keys = entry.mapChange ? entry.mapChange(change) : entry.map?.(object);
        return completeKeys(fn, primaryIsNamespaced(), keys, object);
      } catch (error) {
        // Only the metadata of an oversized object is here, and the sweep that follows it sees the rest.
        if (!isAbridged(object) && !(entry.mapChange && isAbridged(change.previous))) report(error);
        return [];
      }
    });
  }

  const ownKey = ({ object }: Change): Key[] => [keyOf(object)];
  const itsNamespace = ({ object: { metadata } }: Change): Key[] =>
    metadata.namespace ? [{ name: metadata.namespace }] : [];
  const anyObject = (): Key[] => [{ name: ANY_OBJECT }];
  const routes = definition.watches.map((entry) =>
    entry.references || entry.all
      ? {
          ...route("references", entry, entry.all ? anyObject : entry.by ? itsNamespace : ownKey),
          index: referrersIndexName(definition, entry),
        }
      : route("map", entry, (change) => mapped(entry, change)),
  );
  if (!definition.for) return routes;

  const { for: kind, selector } = definition;
  const matches = compileSelector(selector ?? "");
  const when = (change: Change): boolean => {
    const [now, before] = [change.object.metadata, change.previous?.metadata];
    if (now.deletionTimestamp && !before?.deletionTimestamp) return true;
    if (before && matches(now.labels) !== matches(before.labels)) return true;
    return matches(now.labels) && (!definition.when || definition.when(change));
  };
  routes.push(route("for", { kind, when }, ownKey));
  for (const owned of definition.owns) {
    const [ofClusterScoped, ofNamespaced] = [false, true].map((ownerIsNamespaced) =>
      (owned.by ?? nativeOwnership).enqueueRequestForOwner(kind, {
        isController: true,
        ownerIsNamespaced,
        onError: report,
      }),
    );
    routes.push(
      route("owns", owned, (change) => (primaryIsNamespaced() ? ofNamespaced : ofClusterScoped)?.(change) ?? []),
    );
  }
  return routes;
}

/** Checks what a mapper made of an object, and gives each key the namespace that it needs. */
export function completeKeys(fn: Declared, primaryIsNamespaced: boolean, keys: unknown, object: KubeObject): Key[] {
  return checked(keys).map(({ name, namespace }): Key => {
    if (!fn.definition.for) return namespace ? { namespace, name } : { name };
    if (!primaryIsNamespaced) return { name };
    const within = namespace || object.metadata.namespace;
    if (!within) throw new TypeError(`the key "${name}" needs a namespace`);
    return { namespace: within, name };
  });
}

/** Logs and counts the failures of a function's predicates, mappers and indexes. */
export function reporterFor({ name }: Declared, { log, metrics }: Telemetry): (error: unknown) => void {
  return (error) => {
    metrics.enqueueErrors.inc({ function: name });
    log.error({ function: name, error: messageOf(error) }, "a predicate, mapper or index failed");
  };
}

export function distinct(keys: Key[]): Key[] {
  return keys.length < 2 ? keys : [...new Map(keys.map((key) => [formatKey(key), key])).values()];
}

function checked(keys: unknown): Key[] {
  const isPart = (part: unknown): boolean =>
    typeof part === "string" && part.length <= LONGEST_KEY && !part.includes("/");
  const isKey = (key: Partial<Key> | null): boolean => !!key?.name && isPart(key.name) && isPart(key.namespace ?? "");
  if (Array.isArray(keys) && keys.every(isKey)) return keys as Key[];
  // A promise would otherwise be left to reject unseen.
  if (keys instanceof Promise) keys.catch(() => {});
  throw new TypeError(`"map" must return, at once, a list of { namespace?, name } without "/" in either`);
}
