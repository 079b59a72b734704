import {
  compileSelector,
  DeclarationError,
  formatKey,
  formatKind,
  nativeOwnership,
  type Access,
  type FunctionDefinition,
  type Index,
  type Kind,
  type Owned,
  type Reconciler,
  type Watch,
} from "../../shared/index.ts";
import { watchId } from "../nats/subjects.ts";
import type { LoadedFunction, Service } from "../project/service.ts";

/** All that a function declares about one kind. */
export interface KindUse {
  kind: Kind;
  watchId: string;
  cached: boolean;
  optional: boolean;
  writable: boolean;
  owned?: Owned;
}

/** A function, with what follows from its declaration. */
export interface Declared extends LoadedFunction {
  service: string;
  namespaces: readonly string[] | undefined;
  /** By `formatKind`. */
  uses: ReadonlyMap<string, KindUse>;
  /** Its own, and those behind `references`, `all` and `prune`. */
  indexes: readonly Index[];
  /** Its field manager. */
  manager: string;
  /** Its default finalizer, and the annotation on what it applies. */
  mark: string;
}

export function declare(
  { name: service, namespaces }: Service,
  fn: LoadedFunction,
  isNamespaced: (watchId: string) => boolean,
): Declared {
  const { definition } = fn;
  const uses = usesOf(definition);
  const pruned = definition.owns.filter(({ prune }) => prune);
  const referring = definition.watches.filter((entry) => entry.references || entry.all);
  return {
    ...fn,
    service,
    namespaces,
    uses,
    indexes: [
      ...definition.indexes,
      ...pruned.map(childrenIndex),
      ...referring.map((entry) =>
        referrersIndex(definition, entry, () => isNamespaced(uses.get(formatKind(entry.kind))?.watchId ?? "")),
      ),
    ],
    manager: `watchbill/${service}/${fn.name}`,
    mark: markOf(service, fn.name),
  };
}

export function markOf(service: string, functionName: string): string {
  return `${service}.watchbill.dev/${functionName}`;
}

export function useOf(fn: Declared, kind: Kind): KindUse {
  const use = fn.uses.get(formatKind(kind));
  if (!use)
    throw new DeclarationError(`${fn.name} has not declared ${formatKind(kind)}; add it to "reads" or "writes"`);
  return use;
}

export function cachedUses(fn: Declared): KindUse[] {
  return [...fn.uses.values()].filter(({ cached }) => cached);
}

/** Cluster-scoped objects are in every service's scope. */
export function inScope({ namespaces }: Pick<Service, "namespaces">, namespace: string | undefined): boolean {
  return !namespace || !namespaces || namespaces.includes(namespace);
}

/** Files children under their controller's UID. */
export function childrenIndex({ kind, by = nativeOwnership }: Owned): Index {
  return { kind, name: "~controller", values: (child) => [by.getController(child)?.uid ?? []].flat() };
}

/** Whether the function deletes these children with their owner, which Kubernetes would not. */
export function isCollectedHere({ by = nativeOwnership, prune }: Owned): boolean {
  return !!prune && by !== nativeOwnership;
}

export function needsFinalizer(definition: Reconciler): boolean {
  return !!definition.for && (!!definition.finalize || definition.owns.some(isCollectedHere));
}

/** What every reconciled object refers to, in the index of a watch with `all`. */
export const ANY_OBJECT = "any";

export function referrersIndexName(definition: Reconciler, entry: Watch): string {
  return `~references-${definition.watches.indexOf(entry)}`;
}

/** Files reconciled objects under what they point at, given whether that kind is namespaced. */
function referrersIndex(definition: Reconciler, entry: Watch, namespaced: () => boolean): Index {
  const index = { kind: definition.for as Kind, name: referrersIndexName(definition, entry) };
  if (entry.all) {
    const matches = compileSelector((definition.for && definition.selector) ?? "");
    return { ...index, values: ({ metadata }) => (matches(metadata.labels) ? [ANY_OBJECT] : []) };
  }
  return {
    ...index,
    values: (primary) =>
      (entry.references?.(primary) ?? []).map(({ name, namespace = primary.metadata.namespace }) =>
        namespaced() && !entry.by ? formatKey({ namespace, name }) : name,
      ),
  };
}

export function usesOf(definition: Reconciler): Map<string, KindUse> {
  const uses = new Map<string, KindUse>();
  const add = ({ kind, optional = false, live = false }: Access, writable: boolean, owned?: Owned): void => {
    const earlier = uses.get(formatKind(kind));
    const merged: Kind = {
      ...earlier?.kind,
      ...kind,
      projection: earlier?.kind.projection === "whole" ? "whole" : kind.projection,
      secret: [...new Set([...(earlier?.kind.secret ?? []), ...kind.secret])],
    };
    uses.set(formatKind(kind), {
      kind: merged,
      watchId: watchId(merged),
      cached: !live || !!earlier?.cached,
      optional: optional && (earlier?.optional ?? true),
      writable: writable || !!earlier?.writable,
      owned: owned ?? earlier?.owned,
    });
  };
  if (definition.for) add({ kind: definition.for }, true);
  for (const entry of definition.owns) add(entry, true, entry);
  for (const entry of definition.writes) add(entry, true);
  for (const entry of [...definition.watches, ...definition.reads]) add(entry, false);
  for (const { kind } of definition.indexes) add({ kind, optional: uses.get(formatKind(kind))?.optional }, false);
  return uses;
}

/** Every kind that a function of any type declares, some perhaps several times. */
export function kindsOf(definition: FunctionDefinition): Kind[] {
  if (definition.type === "sink") return [...definition.for, ...definition.reads];
  if (definition.type !== "reconciler") {
    return [...[...definition.hooks, ...definition.indexes].map(({ kind }) => kind), ...definition.reads];
  }
  const { for: primary, owns, watches, reads, writes, indexes } = definition;
  const uses = [...owns, ...watches, ...reads, ...writes, ...indexes];
  return [...(primary ? [primary] : []), ...uses.map(({ kind }) => kind)];
}
