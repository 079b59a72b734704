import { isDeepStrictEqual } from "node:util";
import {
  configured,
  mutator,
  validator,
  type AdmissionContext,
  type AdmissionRequest,
  type KubeObject,
  type Operation,
} from "watchbill";
import type { AppWrapperObject } from "../kinds.ts";
import { DEFAULT_LEAF, FINALIZER, labelIn, TREE } from "../labels.ts";
import { listSubtrees, SUBTREE_KINDS } from "../queue/survey.ts";
import { problemOf } from "../refusals.ts";
import { settings, type Settings } from "../settings.ts";
import {
  holdsGrant,
  JOBS,
  QUEUE_JOBS,
  QUEUED_JOBS,
  sourceOf,
  WRAPPERS,
  type JobObject,
  type Source,
} from "../sources.ts";
import { checkItems, checkTasks } from "./rights.ts";

const KINDS = [...WRAPPERS, QUEUE_JOBS].map(({ kind }) => kind as Source["kind"]);

/** So that removing a finalizer, for one, needs no webhook. */
const edits = (field: string): { name: string; expression: string }[] => {
  const part = (object: string): string =>
    `[has(${object}.${field}) ? dyn(${object}.${field}) : dyn(0), has(${object}.metadata.labels) ? dyn(${object}.metadata.labels) : dyn(0)]`;
  return [{ name: "edits", expression: `${part("object")} != ${part("oldObject")}` }];
};

export default configured(settings, ({ quotaEnabled }) => {
  const reads = quotaEnabled ? SUBTREE_KINDS : [];
  const creates: Operation[] = ["CREATE"];
  const updates: Operation[] = ["UPDATE"];
  const jobs = { for: JOBS.kind as Source["kind"], selector: QUEUED_JOBS, reads };
  return {
    // One call both checks a new workload and spares it the write of its finalizer. It is made again if a later
    // mutator changes the object.
    create: mutator<KubeObject, Settings>({
      for: KINDS,
      operations: creates,
      reads,
      mutate(request, ctx) {
        const { metadata } = request.object;
        metadata.finalizers = [...new Set([...(metadata.finalizers ?? []), FINALIZER])];
        return validate(request, ctx);
      },
    }),
    edit: validator<KubeObject, Settings>({
      for: KINDS,
      operations: updates,
      matchConditions: edits("spec"),
      reads,
      validate,
    }),
    "job-create": mutator<KubeObject, Settings>({
      ...jobs,
      operations: creates,
      mutate(request, ctx) {
        const { spec } = request.object as JobObject;
        if (spec) spec.suspend = true;
        return validate(request, ctx);
      },
    }),
    "job-edit": validator<KubeObject, Settings>({
      ...jobs,
      operations: updates,
      matchConditions: edits("spec.parallelism"),
      validate,
    }),
  };
});

async function validate(
  { object, previous: before }: AdmissionRequest,
  ctx: AdmissionContext<Settings>,
): Promise<void> {
  const source = sourceOf(object);
  if (!source?.isQueued(object)) return;
  const previous = before && source.isQueued(before) ? before : undefined;
  const [field, asked] = frozenPart(source, object);
  const asksAnew = !previous || !isDeepStrictEqual(asked, frozenPart(source, previous)[1]);
  if (previous && holdsGrant(source.statusOf(previous))) {
    if (asksAnew) return ctx.deny(`${field} cannot change while the workload holds resources`);
    await checkLeavesStay(object, previous, ctx);
  }
  const problem = problemOf(source, object, ctx.settings);
  // What was stored with a problem must stay open to a correction of its labels.
  if (problem) return asksAnew || problem !== problemOf(source, previous, ctx.settings) ? ctx.deny(problem) : undefined;
  checkLimits(source, object, ctx);
  if (asksAnew && source.isWrapper) await checkItems(object as AppWrapperObject, ctx);
  else if (asksAnew && source.id === QUEUE_JOBS.id) await checkTasks(object, ctx);
}

/** The part of the spec that a grant was measured for. */
function frozenPart(source: Source, object: KubeObject): [field: string, value: unknown] {
  const name = source.isWrapper ? "resources" : source.id === JOBS.id ? "parallelism" : "taskSpecs";
  return [`spec.${name}`, (object as { spec?: Record<string, unknown> }).spec?.[name]];
}

async function checkLeavesStay(
  object: KubeObject,
  previous: KubeObject,
  ctx: AdmissionContext<Settings>,
): Promise<void> {
  const subtrees = await listSubtrees((kind, namespace) => ctx.list(kind, { namespace }), ctx.settings);
  for (const tree of new Set(subtrees.flatMap(({ metadata }) => metadata.labels?.[TREE] ?? []))) {
    if (leafOf(object, tree) !== leafOf(previous, tree))
      ctx.deny(`the label ${tree} cannot change while the workload holds resources`);
  }
}

function checkLimits(source: Source, object: KubeObject, ctx: AdmissionContext<Settings>): void {
  const { namespace = "" } = object.metadata;
  const { namespaceLimits, dynamicPriority } = ctx.settings;
  const { maxPriority, leaves = {} } = (Object.hasOwn(namespaceLimits, namespace) && namespaceLimits[namespace]) || {};
  const { priority, slope } = source.rankOf(object);
  if (maxPriority !== undefined && (priority > maxPriority || (dynamicPriority && slope > 0))) {
    ctx.deny(`in ${namespace}, priority may be at most ${maxPriority}, and may not grow`);
  }
  for (const [tree, allowed] of Object.entries(leaves)) {
    if (!allowed.includes(leafOf(object, tree)))
      ctx.deny(`in ${namespace}, the label ${tree} must be one of ${allowed.join(", ")}`);
  }
}

function leafOf({ metadata }: KubeObject, tree: string): string {
  return labelIn(metadata.labels, tree) ?? DEFAULT_LEAF;
}
