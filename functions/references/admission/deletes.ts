import pLimit from "p-limit";
import { formatKey, keyOf, type AdmissionContext, type AdmissionRequest, type Key, type Kind } from "watchbill";
import { askingOnce, CALLS_AT_ONCE } from "../look-up.ts";
import { targetId } from "../rules/extract.ts";
import { isInSelectedNamespace, NamespaceMetadata } from "../rules/namespaces.ts";
import { counted, describe, inReadingOrder } from "../text.ts";
import { CLEANERS, OVERRIDE } from "./exemptions.ts";
import { Findings } from "./findings.ts";
import { guardedAs, type Guard } from "./rulebook.ts";

const MOST_NAMED = 10;
/** Bounds the access reviews for a target that is used from many namespaces. */
const MOST_REVIEWS = 32;

interface Referrer {
  kind: Kind;
  key: Key;
}

/** Judges a DELETE by what still points at the object. */
export async function checkDelete(
  guards: readonly Guard[],
  { object, user }: AdmissionRequest,
  ctx: AdmissionContext,
): Promise<void> {
  const { annotations, deletionTimestamp, namespace } = object.metadata;
  if (annotations?.[OVERRIDE] === "true" || deletionTimestamp || CLEANERS.includes(user.username)) return;
  // A namespace's content goes in no order, and a denial would leave it terminating for good.
  if (await isTerminating(ctx, namespace, false)) return;

  const key = keyOf(object);
  const subject = describe(object.kind, key);
  const findings = new Findings();
  await Promise.all(
    byRuleAndAction(guards).map(async ([{ check, action }, group]) => {
      const found = await Promise.all(
        group.map((guard) =>
          referrersOf(ctx, guard, targetId(object, key), namespace).catch((error: unknown) => {
            findings.addFailure(action, check.rule, `what uses ${subject}`, error);
            return [];
          }),
        ),
      );
      if (found.flat().length === 0) return;
      const advice = action === "Deny" ? `; to delete it anyway, annotate it with ${OVERRIDE}=true` : "";
      findings.add(action, check.rule, `${subject} is used by ${await nameSome(ctx, found.flat())}${advice}`);
    }),
  );
  if (!findings.isEmpty && !(await isTerminating(ctx, namespace, true))) findings.report(ctx);
}

async function isTerminating(ctx: AdmissionContext, name: string | undefined, live: boolean): Promise<boolean> {
  if (!name) return false;
  // If it cannot be read, the findings stand, and the namespace controller tries again.
  const namespace = await ctx.get(NamespaceMetadata, { name }, { live }).catch(() => undefined);
  return !!namespace?.metadata.deletionTimestamp;
}

/** Each group comes with one of its members. */
function byRuleAndAction(guards: readonly Guard[]): [Guard, Guard[]][] {
  const groups = new Map<string, [Guard, Guard[]]>();
  for (const guard of guards) {
    const id = `${guard.action} ${guard.check.rule}`;
    groups.set(id, [guard, [...(groups.get(id)?.[1] ?? []), guard]]);
  }
  return [...groups.values()];
}

async function referrersOf(
  ctx: AdmissionContext,
  { check, index, action, confined, failure }: Guard,
  target: string,
  namespace: string | undefined,
): Promise<Referrer[]> {
  if (failure) throw new Error(failure);
  const keys = await ctx.find(index, guardedAs(action, target), confined ? { namespace } : {});
  const once = askingOnce<boolean>();
  const limit = pLimit(CALLS_AT_ONCE);
  const selected = await Promise.all(
    keys.map((key) => once(key.namespace ?? key.name, () => limit(() => isInSelectedNamespace(ctx, check, key)))),
  );
  return keys.filter((_, position) => selected[position]).map((key) => ({ kind: index.kind, key }));
}

/** Names the first few that the requester may list, and counts the rest. */
async function nameSome(ctx: AdmissionContext, referrers: Referrer[]): Promise<string> {
  const byName = new Map(referrers.map((each) => [`${each.kind.kind} ${formatKey(each.key)}`, each]));
  const reviews = new Map<string, boolean>();
  const named: string[] = [];
  for (const [name, { kind, key }] of [...byName].sort(([a], [b]) => inReadingOrder(a, b))) {
    const { namespace } = key;
    const id = targetId(kind, { name: namespace ?? "" });
    if (!reviews.has(id) && reviews.size < MOST_REVIEWS) {
      reviews.set(id, await ctx.requesterMay("list", kind, { namespace }).catch(() => false));
    }
    if (reviews.get(id) && named.push(name) === MOST_NAMED) break;
  }
  const rest = byName.size - named.length;
  if (named.length === 0) return `${counted(rest, "object")} that you may not list`;
  return named.join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
