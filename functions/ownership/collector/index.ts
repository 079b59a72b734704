import {
  changed,
  defineKind,
  metadataOf,
  reconciler,
  Secret,
  watch,
  type KubeObject,
  type Reconciler,
} from "watchbill";
import { annotationOf, entriesOf } from "../entries.ts";
import { groupKind } from "../group-kind.ts";
import { sealAnnotation, type Rule, type Settings } from "../settings.ts";
import { act } from "./act.ts";
import { Reporter } from "./reporter.ts";
import { judge } from "./verdict.ts";

/** Collects one dependent kind. The cache only says when to look: what is gone is decided by live reads. */
export function collector(rule: Rule, { trustUnsealed, sealSecret }: Settings): Reconciler {
  const reporter = new Reporter();
  return reconciler<KubeObject, Settings>({
    for: metadataOf(defineKind(rule)),
    when: (change) =>
      [change.object, change.previous].some((version) => annotationOf(version, rule.annotation)) &&
      changed((dependent) => ownershipOf(rule, dependent))(change),
    watches: rule.owners.map((owner) =>
      watch(metadataOf(defineKind(owner)), {
        optional: true,
        when: changed(({ metadata }) => metadata.uid),
        references: (dependent) =>
          entriesOf(rule, dependent)?.filter((entry) => groupKind(entry) === groupKind(owner)) ?? [],
      }),
    ),
    reads: trustUnsealed ? [] : [{ kind: Secret, live: true, only: [sealSecret] }],
    readsAnyMetadata: true,

    async reconcile(dependent, ctx) {
      if (ctx.settings.paused || !annotationOf(dependent, rule.annotation)) return;
      const verdict = await judge(ctx, rule, dependent);
      await reporter.report(ctx, dependent, [...(await act(ctx, rule, dependent, verdict)), ...verdict.reports]);
      return { requeueAfter: Math.min(ctx.settings.sweepSeconds * 1000, verdict.reviewAt - Date.now()) };
    },
  });
}

/** All of a dependent that a verdict rests on. */
function ownershipOf({ annotation }: Rule, dependent: KubeObject): unknown {
  const { uid, ownerReferences } = dependent.metadata;
  return [
    uid,
    ownerReferences,
    annotationOf(dependent, annotation),
    annotationOf(dependent, sealAnnotation(annotation)),
  ];
}
