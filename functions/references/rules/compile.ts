import {
  checkHook,
  compileSelector,
  defineKind,
  formatSelector,
  hashOf,
  messageOf,
  metadataOf,
  Namespace,
  SubjectAccessReview,
  toLabelSelector,
  type Hook,
  type LabelSelector,
} from "watchbill";
import type { EntrySpec, KindName, RuleSpec } from "../kinds.ts";
import { failurePolicyFor, onWrite, type Check, type Entry, type Selection } from "./check.ts";
import { parseField, parsePath } from "./path.ts";
import type { Finding, Need, Problem, Served } from "./survey.ts";

const READ = ["get", "list", "watch"];
const ACCESS_REVIEWS: Need = { kind: SubjectAccessReview, verbs: ["create"] };
const NAMESPACES: Need = { kind: Namespace, verbs: READ };

export interface CompiledRule {
  name: string;
  /** The parts that work. They are enforced even if others do not. */
  checks: Check[];
  problems: Problem[];
}

/** Turns a rule into checks. Whatever is wrong with it, or with the cluster, becomes a problem and never an error. */
export async function compileRule(
  name: string,
  spec: RuleSpec,
  examine: (need: Need) => Promise<Finding>,
): Promise<CompiledRule> {
  const compiler = new Compiler(examine);
  const checks = await compiler.checks(name, spec);
  return { name, checks, problems: compiler.problems.sort((a, b) => a.message.localeCompare(b.message)) };
}

class Compiler {
  readonly problems: Problem[] = [];

  constructor(private readonly examine: (need: Need) => Promise<Finding>) {}

  async checks(rule: string, spec: RuleSpec): Promise<Check[]> {
    const selections = this.#attempt("spec", () => ({
      objects: selectionOf("objectSelector", spec.objectSelector),
      namespaces: selectionOf("namespaceSelector", spec.namespaceSelector),
    }));
    const compiled = await Promise.all(spec.references.map((entry, n) => this.#entry(`spec.references[${n}]`, entry)));
    const entries = compiled.flatMap((entry) => entry ?? []);
    const guards = entries.some(({ ifDeleted }) => ifDeleted !== "Allow");
    const reviews = entries.some((entry) => onWrite(entry) !== "Allow" && entry.ifUnreadable !== "Check");
    const needs = [
      ...(guards || reviews ? [ACCESS_REVIEWS] : []),
      ...(guards || selections?.namespaces ? [NAMESPACES] : []),
    ];
    const isEquipped = (await Promise.all(needs.map((need) => this.#require("spec", need)))).every(Boolean);

    const failurePolicy = failurePolicyFor(entries.map(onWrite));
    const checks = spec.from.map(async ({ base, apiVersion, kind }, position): Promise<Check[]> => {
      const place = `spec.from[${position}]`;
      const prefix = this.#attempt(`${place}.base`, () => (base ? parsePath(base) : []));
      const from = await this.#require(place, { kind: { apiVersion, kind }, verbs: guards ? READ : [] });
      if (!from || !this.#interceptable(place, { kind: from.kind, failurePolicy })) return [];
      if (!prefix || !selections || !isEquipped) return [];
      const check = {
        rule,
        from,
        entries: entries.map((entry) => ({ ...entry, path: [...prefix, ...entry.path] })),
        ...selections,
        enforcesDryRuns: spec.dryRun === "Enforce",
        skipControlled: !!spec.skipControlled,
        skipFinished: !!spec.skipFinished,
      };
      return [{ ...check, id: hashOf(check).slice(0, 16) }];
    });
    return (await Promise.all(checks)).flat();
  }

  async #entry(place: string, spec: EntrySpec): Promise<Entry | undefined> {
    const entry = this.#attempt(place, () => parseEntry(spec));
    if (!entry || !spec.to?.length) return entry;
    const found = await Promise.all(
      spec.to.map((kind, position) =>
        this.#require(`${place}.to[${position}]`, { kind, verbs: READ, anyVersion: true }),
      ),
    );
    const targets = found.flatMap((target) => (target ? { ...target, kind: metadataOf(target.kind) } : []));
    const guarded =
      entry.ifDeleted !== "Allow" &&
      targets.every(({ kind }) => this.#interceptable(`${place}.ifDeleted`, { kind, operations: ["DELETE"] }));
    return targets.length > 0 ? { ...entry, targets, ifDeleted: guarded ? entry.ifDeleted : "Allow" } : undefined;
  }

  async #require(place: string, need: Need): Promise<Served | undefined> {
    if (!this.#attempt(place, () => defineKind(nameOf(need.kind)))) return undefined;
    const { served, problem } = await this.examine({ ...need, kind: nameOf(need.kind) });
    if (problem) this.problems.push({ ...problem, message: `${place}: ${problem.message}` });
    // Leaving the kind out would let pass what the rule denies.
    if (problem?.reason === "DiscoveryFailed") {
      return { kind: defineKind(nameOf(need.kind)), namespaced: true, failure: problem.message };
    }
    return served;
  }

  #interceptable(place: string, hook: Hook): boolean {
    return !!this.#attempt(place, () => (checkHook(hook), true), "NotInterceptable");
  }

  #attempt<T>(place: string, work: () => T, reason: Problem["reason"] = "InvalidRule"): T | undefined {
    try {
      return work();
    } catch (error) {
      this.problems.push({ reason, message: `${place}: ${messageOf(error)}` });
      return undefined;
    }
  }
}

function parseEntry(spec: EntrySpec): Entry {
  const { to = [], kindField, apiVersionField, ifMissing = "Deny", ifUnreadable = "Skip", ifDeleted = "Allow" } = spec;
  if (spec.namespace && spec.namespaceField) throw new Error("expected only one of namespace and namespaceField");
  if (to.length === 0 && !(kindField && apiVersionField)) {
    throw new Error('expected "to", or else both kindField and apiVersionField');
  }
  if (to.length === 0 && ifDeleted !== "Allow") throw new Error('ifDeleted needs the kinds listed in "to"');
  if (!kindField && (to.length > 1 || apiVersionField)) throw new Error("expected a kindField to choose the kind");
  if (kindField && !spec.nameField) throw new Error("expected a nameField beside kindField");
  const field = (text: string | undefined): Entry["kindField"] => (text ? parseField(text) : undefined);
  return {
    path: parsePath(spec.path),
    nameField: field(spec.nameField) ?? [],
    namespaceField: field(spec.namespaceField),
    kindField: field(kindField),
    apiVersionField: field(apiVersionField),
    optionalField: field(spec.optionalField),
    labelField: field(spec.labelField),
    namespace: spec.namespace,
    targets: undefined,
    ignoreNames: spec.ignoreNames ?? [],
    ifMissing,
    ifUnreadable,
    ifDeleted,
    countTerminating: !!spec.countTerminating,
  };
}

/** Undefined for a selector that selects everything. */
function selectionOf(field: string, selector: LabelSelector = ""): Selection | undefined {
  try {
    if (!formatSelector(selector)) return undefined;
    return { selector: toLabelSelector(selector), matches: compileSelector(selector) };
  } catch (cause) {
    throw new Error(`${field}: ${messageOf(cause)}`, { cause });
  }
}

function nameOf({ apiVersion, kind }: KindName): KindName {
  return { apiVersion, kind };
}
