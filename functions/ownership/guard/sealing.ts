import {
  defineKind,
  formatKey,
  mutator,
  randomPassword,
  type AdmissionContext,
  type AdmissionFunction,
  type AdmissionRequest,
  type KubeObject,
} from "watchbill";
import { annotationOf, entriesOf } from "../entries.ts";
import { Sealer } from "../seal.ts";
import { sealAnnotation, type Rule, type Settings } from "../settings.ts";
import { mayChooseOwners, ruleFor } from "./requests.ts";

/** Written in place of a seal, it asks for one over the owners as they stand. */
const APPROVE = "approve";

/** Seals the owners that someone entitled has written. Any other write leaves the seal as it was. */
export function sealing(settings: Settings): AdmissionFunction {
  const { namespace, name } = settings.sealSecret;
  return mutator<KubeObject, Settings>({
    permissions: [{ apiGroups: [""], resources: ["secrets"], resourceNames: [name], verbs: ["get"], namespace }],
    // With a plan it may read the key live, where `reads` would cache every Secret.
    plan: () => ({ hooks: settings.collect.map((rule) => ({ kind: defineKind(rule), failurePolicy: "Ignore" })) }),
    async mutate(request, ctx) {
      const { object, previous } = request;
      const rule = ruleFor(request, settings);
      const key = sealAnnotation(rule.annotation);
      const seal = annotationOf(object, rule.annotation)
        ? ((await newSeal(request, ctx, rule)) ?? annotationOf(previous, key))
        : undefined;
      if (seal) object.metadata.annotations = { ...object.metadata.annotations, [key]: seal };
      else delete object.metadata.annotations?.[key];
    },
  });
}

async function newSeal(
  request: AdmissionRequest,
  ctx: AdmissionContext<Settings>,
  rule: Rule,
): Promise<string | undefined> {
  const { object, previous, dryRun } = request;
  const key = sealAnnotation(rule.annotation);
  const differs = (name: string): boolean => annotationOf(object, name) !== annotationOf(previous, name);
  // A dry run would hand out a seal for owners that were never stored.
  if (dryRun || !(differs(rule.annotation) || differs(key))) return undefined;
  if (!(await mayChooseOwners(request, ctx, rule))) return undefined;
  const sealer = await Sealer.open(ctx, rule);
  if (!sealer) {
    ctx.warn(`${rule.annotation} is not sealed, since the Secret ${formatKey(ctx.settings.sealSecret)} has no key`);
    return undefined;
  }
  // A mutator may be called again, and then finds the seal that it gave.
  const approves = differs(key) && (annotationOf(object, key) === APPROVE || sealer.isSealed(object));
  // Editing a list is no consent to what someone else may have planted in it.
  const inheritsDoubt = previous && !sealer.isSealed(previous) && sharesOwner(rule, previous, object);
  if (!approves && (inheritsDoubt || !differs(rule.annotation))) return undefined;
  object.metadata.name ||= generatedName(object);
  return sealer.sealFor(object);
}

function sharesOwner(rule: Rule, previous: KubeObject, object: KubeObject): boolean {
  const before = new Set(entriesOf(rule, previous)?.map(({ uid }) => uid));
  return entriesOf(rule, object)?.some(({ uid }) => before.has(uid)) ?? true;
}

/** The seal covers the name, which the API server would generate only after the mutators. */
function generatedName({ metadata: { generateName } }: KubeObject): string {
  return generateName ? generateName.slice(0, 58) + randomPassword(5, "bcdfghjklmnpqrstvwxz2456789") : "";
}
