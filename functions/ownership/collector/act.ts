import { annotationOwnership, defineKind, type Context, type KubeObject, type OwnerEntry } from "watchbill";
import { annotationOf } from "../entries.ts";
import { Sealer } from "../seal.ts";
import { sealAnnotation, type Rule, type Settings } from "../settings.ts";
import type { Report } from "./reporter.ts";
import { describeOwner, type Verdict } from "./verdict.ts";

/**
 * Carries out a verdict, or says why not. Either write holds only for the version that was judged, and a conflict
 * reruns the key, so an object that was adopted or recreated meanwhile is judged afresh.
 */
export async function act(
  ctx: Context<Settings>,
  rule: Rule,
  dependent: KubeObject,
  { orphaned, dead }: Verdict,
): Promise<Report[]> {
  if (dead.length === 0) return [];
  const { trustUnsealed, reportOnly } = ctx.settings;
  const owners = dead.map(describeOwner).join(", ");

  const sealer = trustUnsealed ? undefined : await Sealer.open(ctx, rule);
  if (!trustUnsealed && !sealer?.isSealed(dependent)) {
    const message =
      `Left alone, since nothing shows that its owners were set by someone who may delete it. ` +
      `If they are right, annotate it with ${sealAnnotation(rule.annotation)}=approve. Gone: ${owners}`;
    return [{ type: "Warning", reason: "OwnersUnsealed", message }];
  }
  if (reportOnly) {
    return orphaned
      ? [{ type: "Normal", reason: "WouldDelete", message: `Would be deleted, since every owner is gone: ${owners}` }]
      : [{ type: "Normal", reason: "WouldRemoveOwners", message: `Would lose the owners that are gone: ${owners}` }];
  }

  if (orphaned) await ctx.delete(defineKind(rule), dependent);
  else await ctx.patch(defineKind(rule), dependent, patchWithout(rule, dependent, dead, sealer));
  ctx.log.info(orphaned ? "deleted, since every owner is gone" : "removed owners that are gone", { owners });
  return [];
}

function patchWithout({ annotation }: Rule, dependent: KubeObject, dead: OwnerEntry[], sealer?: Sealer): object {
  const ownership = annotationOwnership({ key: annotation });
  const edited = { ...dependent, metadata: { ...dependent.metadata } };
  for (const { apiVersion, kind, ...metadata } of dead) ownership.removeOwner({ apiVersion, kind, metadata }, edited);
  const owners = annotationOf(edited, annotation) ?? null;
  // Sealed here too, since admission may not be running.
  const seal = owners && sealer ? sealer.sealFor(edited) : null;
  return { metadata: { annotations: { [annotation]: owners, [sealAnnotation(annotation)]: seal } } };
}
