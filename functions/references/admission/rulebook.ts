import { isDeepStrictEqual } from "node:util";
import { defineIndex, formatKind, type Hook, type Index, type Kind, type Plan } from "watchbill";
import { familyOf, type Action, type KindName } from "../kinds.ts";
import { crossesNamespaces, failurePolicyFor, onWrite, type Check, type Selection } from "../rules/check.ts";
import type { CompiledRule } from "../rules/compile.ts";
import { standingReferences } from "../rules/extract.ts";
import { NamespaceMetadata } from "../rules/namespaces.ts";
import { UNLESS_EXEMPT } from "./exemptions.ts";

/** One check's stake in the deletion of one kind. */
export interface Guard {
  check: Check;
  /** Files referrers under `guardedAs`. */
  index: Index;
  action: Action;
  /** Referrers can only be in the target's own namespace. */
  confined: boolean;
  /** Why the target's kind could not be discovered. */
  failure?: string;
}

/** A rule's wish to see some requests. */
interface Interest {
  kind: Kind;
  action: Action;
  objects?: Selection;
  namespaces?: Selection;
  failure?: string;
}

export function guardedAs(action: Action, target: string): string {
  return `${action} ${target}`;
}

/** The rules in force, arranged so that a request finds its own in one step. */
export class Rulebook {
  readonly plan: Plan;
  /** Why the plan lacks hooks that a denying rule may need. */
  readonly doubts: string[];
  readonly #checks = new Map<string, Check[]>();
  readonly #guards = new Map<string, (Guard & Interest)[]>();

  constructor(readonly rules: readonly CompiledRule[]) {
    const checks = rules.flatMap((rule) => rule.checks);
    for (const check of checks) {
      if (check.entries.some((entry) => onWrite(entry) !== "Allow")) add(this.#checks, check.from.kind, check);
      for (const guard of guardsOf(check)) add(this.#guards, guard.kind, guard);
    }
    const guards = [...this.#guards.values()];
    const writes = [...this.#checks.values()].map((family) =>
      family.flatMap((check) => check.entries.map((entry) => ({ ...check, ...check.from, action: onWrite(entry) }))),
    );
    const targets = checks
      .flatMap(({ entries }) => entries)
      .flatMap(({ ifMissing, targets = [] }) => (ifMissing === "Allow" ? [] : targets))
      .flatMap(({ kind, failure }) => (failure ? [] : [kind]));
    const denying = [...writes.flat(), ...guards.flat()].filter(({ action }) => action === "Deny");
    this.doubts = [...new Set(denying.flatMap(({ failure }) => failure ?? []))];
    const readsNamespaces = guards.length > 0 || checks.some(({ namespaces }) => namespaces);
    this.plan = {
      hooks: [
        ...writes.flatMap((interests) => hooksFor(interests, { operations: ["CREATE", "UPDATE"] })),
        ...guards.flatMap((interests) =>
          hooksFor(interests, { operations: ["DELETE"], matchConditions: UNLESS_EXEMPT }),
        ),
      ],
      reads: distinct([...targets, ...(readsNamespaces ? [NamespaceMetadata] : [])]),
      indexes: [...new Set(guards.flat().flatMap(({ check, index }) => (check.from.failure ? [] : [index])))],
    };
  }

  /** A rule that does not name this very version applies all the same, or another version would get around it. */
  checksOf({ apiVersion, kind }: KindName): Check[] {
    const checks = this.#checks.get(familyOf({ apiVersion, kind })) ?? [];
    const isExact = ({ from }: Check): boolean => from.kind.apiVersion === apiVersion;
    return checks.filter(
      (check) => isExact(check) || !checks.some((other) => other.rule === check.rule && isExact(other)),
    );
  }

  guardsOf(kind: KindName): Guard[] {
    return this.#guards.get(familyOf(kind)) ?? [];
  }
}

function guardsOf(check: Check): (Guard & Interest)[] {
  const entries = check.entries.filter(({ ifDeleted }) => ifDeleted !== "Allow");
  const guarding = { ...check, entries };
  const index = defineIndex(check.from.kind, `references-${check.id}`, (object) =>
    standingReferences(guarding, object).map(({ entry, target }) => guardedAs(entry.ifDeleted, target)),
  );
  const guards = new Map<string, Guard & Interest>();
  for (const entry of entries) {
    for (const { kind, namespaced, failure } of entry.targets ?? []) {
      const id = guardedAs(entry.ifDeleted, familyOf(kind));
      const confined = namespaced && !crossesNamespaces(entry) && guards.get(id)?.confined !== false;
      const namespaces = confined ? check.namespaces : undefined;
      guards.set(id, { check, index, action: entry.ifDeleted, confined, kind, namespaces, failure });
    }
  }
  return [...guards.values()];
}

/**
 * Where all denying rules on a kind share a selector, the API server applies it, so that an outage spares the rest.
 * Rules that only warn get a hook of their own, unless the first brings them all that they need.
 */
function hooksFor(all: Interest[], requests: Pick<Hook, "operations" | "matchConditions">): Hook[] {
  const interests = all.filter(({ action, failure }) => action !== "Allow" && !failure);
  const [strict, gentle] = (["Deny", "Warn"] as const).map((action) => {
    const group = interests.filter((interest) => interest.action === action);
    if (group.length === 0) return undefined;
    const failurePolicy = failurePolicyFor([action]);
    return { failurePolicy, selector: shared(group, "objects"), namespaceSelector: shared(group, "namespaces") };
  });
  const isCovered =
    strict &&
    (["selector", "namespaceSelector"] as const).every(
      (field) => !strict[field] || isDeepStrictEqual(strict[field], gentle?.[field]),
    );
  const kinds = distinct(interests.map(({ kind }) => kind));
  return [strict, isCovered ? undefined : gentle].flatMap((matching) =>
    matching ? kinds.map((kind) => ({ kind, ...requests, ...matching })) : [],
  );
}

function shared(interests: Interest[], field: "objects" | "namespaces"): Hook["selector"] {
  const selectors = interests.map((interest) => interest[field]?.selector);
  return selectors.every((selector) => isDeepStrictEqual(selector, selectors[0])) ? selectors[0] : undefined;
}

function distinct(kinds: Kind[]): Kind[] {
  return [...new Map(kinds.map((kind) => [formatKind(kind), kind])).values()];
}

function add<T>(byFamily: Map<string, T[]>, kind: KindName, value: T): void {
  byFamily.set(familyOf(kind), [...(byFamily.get(familyOf(kind)) ?? []), value]);
}
