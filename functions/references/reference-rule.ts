import { configured, generationChanged, reconciler } from "watchbill";
import { ReferenceRule } from "./kinds.ts";
import { permissionsFor } from "./permissions.ts";
import { compileRule } from "./rules/compile.ts";
import { Survey } from "./rules/survey.ts";
import { settings } from "./settings.ts";
import { brief } from "./text.ts";

const SOONEST_LOOK_MS = 2000;
const LATEST_LOOK_MS = { ready: 60_000, waiting: 15_000 };
const LONGEST_MESSAGE = 2000;

/** Says in a rule's status whether all of it can be enforced. */
const report = reconciler({
  for: ReferenceRule,
  when: generationChanged,

  async reconcile({ metadata, spec }, ctx) {
    const survey = new Survey();
    const { problems } = await compileRule(metadata.name, spec, (need) => survey.examine(ctx, need));
    const [first] = problems;
    const message = brief(problems.map((problem) => problem.message).join("; "), LONGEST_MESSAGE);
    const { status } = await ctx.setStatus({
      observedGeneration: metadata.generation,
      conditions: [
        first
          ? { type: "Ready", status: "False", reason: first.reason, message }
          : { type: "Ready", status: "True", reason: "Valid", message: "All of the rule can be enforced" },
      ],
    });

    // No event tells of new rights or aggregated kinds. They most often arrive just after the rule.
    if (!first) return { requeueAfter: LATEST_LOOK_MS.ready };
    if (problems.every(({ reason }) => reason === "InvalidRule")) return;
    const since = status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime;
    const waitedMs = since ? Date.now() - Date.parse(since) : 0;
    return { requeueAfter: Math.min(Math.max(Math.round(waitedMs / 10), SOONEST_LOOK_MS), LATEST_LOOK_MS.waiting) };
  },
});

// It asks about its own rights, so they must be those of the function that enforces the rules.
export default configured(settings, (chosen) => ({ "": { ...report, permissions: permissionsFor(chosen) } }));
