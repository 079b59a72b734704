import { describe, expect, it } from "vitest";
import { defineKind } from "watchbill";
import type { EntrySpec, RuleSpec } from "../kinds.ts";
import { Library } from "../rules/library.ts";
import { Survey } from "../rules/survey.ts";
import { settings } from "../settings.ts";
import { Rulebook } from "./rulebook.ts";

const Note = defineKind({ apiVersion: "example.com/v1", kind: "Note" });
const Tag = defineKind({ apiVersion: "example.com/v1", kind: "Tag" });

const rule = (entry: Partial<EntrySpec>, rest: Partial<RuleSpec> = {}) => ({
  from: [Note],
  references: [{ path: "spec.tag", to: [Tag], ...entry }],
  ...rest,
});

/** Compiles for a cluster that serves every kind and grants every right. */
function rulesOf(specs: RuleSpec[], { chosen = {}, generation = 1, library = new Library(new Survey()) } = {}) {
  const discover = async (kind: object) => ({ ...kind, namespaced: true });
  const ctx: any = { settings: settings.parse(chosen), discover, may: async () => true };
  const stored: any[] = specs.map((spec, n) => ({ metadata: { name: `r${n}`, uid: `u${n}`, generation }, spec }));
  return library.compile(ctx, stored);
}

const planOf = async (specs: RuleSpec[]) => new Rulebook(await rulesOf(specs)).plan;

describe("the plan", () => {
  it("is empty with no settings and no rule", async () => {
    expect(await planOf([])).toEqual({ hooks: [], reads: [], indexes: [] });
  });

  it("lets the core set block nothing, and caches targets as metadata", async () => {
    const rules = await rulesOf([], { chosen: { ruleSets: ["core"] } });
    const { hooks, reads } = new Rulebook(rules).plan;
    expect(rules.flatMap(({ problems }) => problems)).toEqual([]);
    expect(new Set(hooks.map(({ failurePolicy }) => failurePolicy))).toEqual(new Set(["Ignore"]));
    expect(new Set(reads?.map(({ projection }) => projection))).toEqual(new Set(["metadata"]));
  });

  it("has one hook for a kind and operation, as strict as its strictest rule", async () => {
    const { hooks } = await planOf([
      rule({ ifMissing: "Warn", ifDeleted: "Warn" }),
      rule({ ifMissing: "Allow", ifUnreadable: "Deny" }),
    ]);
    expect(hooks).toMatchObject([
      { kind: { kind: "Note" }, operations: ["CREATE", "UPDATE"], failurePolicy: "Fail" },
      { kind: { kind: "Tag" }, operations: ["DELETE"], failurePolicy: "Ignore" },
    ]);
  });

  it("does not let a rule that warns widen what an outage blocks", async () => {
    const narrow = rule({}, { objectSelector: { matchLabels: { a: "b" } } });
    expect((await planOf([narrow, rule({ ifMissing: "Warn" })])).hooks).toMatchObject([
      { failurePolicy: "Fail", selector: { matchExpressions: [{ key: "a" }] } },
      { failurePolicy: "Ignore", selector: undefined },
    ]);
  });

  it("leaves writes alone for a rule that only guards deletion", async () => {
    const { hooks } = await planOf([rule({ ifMissing: "Allow", ifDeleted: "Deny" })]);
    expect(hooks.map(({ operations }) => operations)).toEqual([["DELETE"]]);
  });

  it("hands a namespaceSelector to the API server only where no request that matters is lost", async () => {
    const selected = { namespaceSelector: { matchLabels: { a: "b" } } };
    const narrowed = async (...specs: RuleSpec[]) =>
      (await planOf(specs)).hooks.map((hook) => !!hook.namespaceSelector);
    expect(await narrowed(rule({ ifDeleted: "Deny" }, selected))).toEqual([true, true]);
    expect(await narrowed(rule({ ifDeleted: "Deny", namespace: "far" }, selected))).toEqual([true, false]);
    expect(await narrowed(rule({}, selected), rule({}))).toEqual([false]);
  });
});

describe("a rule", () => {
  it("is compiled once for each generation, and its index is renamed when it changes", async () => {
    const library = new Library(new Survey());
    const first = await rulesOf([rule({ ifDeleted: "Deny" })], { library });
    expect((await rulesOf([rule({ ifDeleted: "Deny" })], { library }))[0]).toBe(first[0]);
    const second = await rulesOf([rule({ ifDeleted: "Deny", path: "spec.other" })], { library, generation: 2 });
    const [before, after] = [first, second].map((rules) => new Rulebook(rules).plan.indexes?.[0]?.name);
    expect(after).not.toBe(before);
  });

  it.each([
    [{ to: [] }, "both kindField and apiVersionField"],
    [{ to: [Note, Tag] }, "expected a kindField"],
    [{ kindField: "kind" }, "expected a nameField"],
    [{ namespace: "a", namespaceField: "b" }, "only one of"],
    [{ nameField: "names[]" }, "goes through a list"],
    [{ to: [], kindField: "k", apiVersionField: "v", ifDeleted: "Deny" as const }, "ifDeleted needs"],
  ])("keeps its sound entries beside %j", async (flaw, message) => {
    const [compiled] = await rulesOf([
      { from: [Note], references: [...rule({}).references, ...rule(flaw).references] },
    ]);
    expect(compiled?.problems).toEqual([{ reason: "InvalidRule", message: expect.stringContaining(message) }]);
    expect(compiled?.checks[0]?.entries).toHaveLength(1);
  });
});
