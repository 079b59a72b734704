import { configured, validator, type AdmissionFunction, type ReadContext } from "watchbill";
import { ReferenceRule } from "../kinds.ts";
import { permissionsFor } from "../permissions.ts";
import { Library, storedRules } from "../rules/library.ts";
import { Survey } from "../rules/survey.ts";
import { settings, type Settings } from "../settings.ts";
import { checkDelete } from "./deletes.ts";
import { Rulebook } from "./rulebook.ts";
import { checkWrite } from "./writes.ts";

/** `plan` renews the rulebook every second. A request does so itself only where that has yet to run, or fails. */
const RULEBOOK_LASTS_MS = 10_000;

const library = new Library(new Survey());
let current: { rulebook: Rulebook; until: number } | undefined;

/** Refuses, or warns of, writes that point at something missing and deletes of something in use. */
const check: AdmissionFunction = validator({
  settings,
  reads: [ReferenceRule],

  async plan(ctx) {
    const { plan, doubts } = await renew(ctx);
    // A plan that fails leaves the registered hooks in place, also those from before a restart.
    if (doubts.length > 0) throw new Error(doubts.join("; "));
    return plan;
  },

  async validate(request, ctx) {
    const rulebook = current && performance.now() < current.until ? current.rulebook : await renew(ctx);
    if (request.operation === "DELETE") await checkDelete(rulebook.guardsOf(request.object), request, ctx);
    else await checkWrite(rulebook.checksOf(request.object), request, ctx);
  },
});

export default configured(settings, (chosen) => ({ "": { ...check, permissions: permissionsFor(chosen) } }));

async function renew(ctx: ReadContext<Settings>): Promise<Rulebook> {
  const rules = await library.compile(ctx, await storedRules(ctx));
  const known = new Set(current?.rulebook.rules);
  const fresh = rules.filter((rule) => !known.has(rule));
  // Built-in rules have no status in which to say this.
  for (const { name, problems } of fresh.filter((rule) => rule.problems.length > 0)) {
    ctx.log.warn("a part of a rule is not enforced", { rule: name, problems: problems.map(({ message }) => message) });
  }
  const rulebook =
    current && fresh.length === 0 && known.size === rules.length ? current.rulebook : new Rulebook(rules);
  current = { rulebook, until: performance.now() + RULEBOOK_LASTS_MS };
  return rulebook;
}
