import { expect, test, vi } from "vitest";
import type { AdmissionFunction } from "../../shared/index.ts";
import { Inventory } from "../../functions/references/command/inventory.ts";
import type { RuleSpec } from "../../functions/references/kinds.ts";
import { referencesOf } from "../../functions/references/rules/extract.ts";
import { compileRule } from "../../functions/references/rules/compile.ts";
import { Survey } from "../../functions/references/rules/survey.ts";
import { settings } from "../../functions/references/settings.ts";
import { containing } from "./fixtures.ts";

const [Note, Tag] = ["Note", "Tag"].map((kind) => ({ apiVersion: "example.com/v1", kind })) as [any, any];
const noteWith = (tag: unknown) => ({ ...Note, metadata: { namespace: "a", name: "n" }, spec: { tag } });
const fail = () => Promise.reject(new Error("unavailable"));
const serving = async (kind: object) => ({ ...kind, namespaced: true });

/** A validator that has just started, in a cluster whose discovery fails for one kind. */
async function startWithout(broken: string, entry: object = {}) {
  vi.resetModules();
  const { default: exported } = await import("../../functions/references/admission/index.ts");
  const fn = exported.declare(settings.parse({}))[""] as AdmissionFunction;
  const spec = { from: [Note], references: [{ path: "spec.tag", to: [Tag], ...entry }] };
  const ctx: any = {
    settings: settings.parse({ missingTargetWait: 0 }),
    log: { warn: vi.fn() },
    list: async () => [{ metadata: { name: "r", uid: "u", generation: 1 }, spec }],
    discover: (kind: any) => (kind.kind === broken ? fail() : serving(kind)),
    may: async () => true,
    requesterMay: async () => true,
    exists: async () => false,
    get: async () => undefined,
    deny: vi.fn(),
    warn: vi.fn(),
  };
  const judge = (operation: any, object: any) =>
    fn.judge({ operation, object, user: { username: "alice" }, dryRun: false }, ctx);
  return { ctx, judge, plan: () => fn.plan!(ctx) };
}

test("a write that names an undiscovered kind must be retried, and other writes pass", async () => {
  const { judge, plan } = await startWithout("Tag");
  expect(await plan()).toMatchObject({ hooks: [{ kind: Note, failurePolicy: "Fail" }], reads: [] });
  await expect(judge("CREATE", noteWith("t"))).rejects.toThrow("cannot check spec.tag");
  await judge("CREATE", noteWith(undefined));
});

test("an undiscovered referrer keeps its registered hook, and is still judged", async () => {
  const { ctx, judge, plan } = await startWithout("Note");
  await expect(plan()).rejects.toThrow("cannot find out about Note");
  await judge("CREATE", noteWith("t"));
  expect(ctx.deny).toHaveBeenCalledWith(containing("not found"));
});

test("an undiscovered target keeps its protection", async () => {
  const { judge, plan } = await startWithout("Tag", { ifDeleted: "Deny" });
  await expect(plan()).rejects.toThrow("cannot find out about Tag");
  await expect(judge("DELETE", { ...Tag, metadata: { namespace: "a", name: "t" } })).rejects.toThrow("cannot check");
});

test("a rule that only warns does not hold up the plan", async () => {
  expect(await (await startWithout("Note", { ifMissing: "Warn" })).plan()).toMatchObject({ hooks: [] });
});

/** A rule whose referrer chooses the kind, and a reference to a version that is no longer served. */
async function choosing(rest: Partial<RuleSpec> = {}) {
  const entry = { path: "spec.tag", nameField: "name", kindField: "kind", apiVersionField: "apiVersion" };
  const ctx: any = { discover: serving, may: async () => true };
  const spec = { from: [Note], references: [entry], ...rest };
  const check = (await compileRule("r", spec, (need) => new Survey().examine(ctx, need))).checks[0]!;
  const note = noteWith({ apiVersion: "apps/v1beta2", kind: "Deployment", name: "n" });
  return { check, note, reference: referencesOf(check.entries, note)[0]! };
}

test("the command notes a failed discovery or Namespace read, and goes on", async () => {
  const { check, note, reference } = await choosing({ namespaceSelector: { matchLabels: { a: "b" } } });
  const inventory = new Inventory({ discover: fail, get: fail, list: async () => [note] } as any);
  expect(await inventory.referrers(check, undefined)).toEqual([]);
  expect(await inventory.isMissing(reference, false)).toBe(false);
  expect([...inventory.errors]).toEqual([containing("Namespace a"), containing("about Deployment")]);
});

test("a target named in a version that is gone is found in another", async () => {
  const { note, reference } = await choosing();
  const discover = async (kind: object, options?: { anyVersion: boolean }) =>
    options?.anyVersion ? serving({ ...kind, apiVersion: "apps/v1" }) : undefined;
  const inventory = new Inventory({ discover, list: async () => [note] } as any);
  expect(await inventory.isMissing(reference, false)).toBe(false);
  expect([...inventory.errors]).toEqual([]);
});
