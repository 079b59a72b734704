import { formatKind, pluralOf, Pod, type AdmissionContext, type Kind, type KubeObject } from "watchbill";
import { listAmounts } from "../demand/amounts.ts";
import { itemsOf, type Item } from "../items.ts";
import type { AppWrapperObject } from "../kinds.ts";
import type { Settings } from "../settings.ts";
import { wrappedKinds } from "../workloads/wrapped-kinds.ts";

/** Objects are created with our rights, so the submitter must be able to create each of them too. */
export async function checkItems(wrapper: AppWrapperObject, ctx: AdmissionContext<Settings>): Promise<void> {
  const byKind = new Map<string, Item>();
  for (const item of itemsOf(wrapper)) {
    if (!byKind.has(formatKind(item.kind))) byKind.set(formatKind(item.kind), item);
    const { declared, inferred } = item.part.mismatch ?? {};
    if (!declared || !inferred) continue;
    const [said, shown] = [declared, inferred].map((amounts) => listAmounts(amounts) || "nothing");
    ctx.warn(`${item.title} declares ${said}, and its pods ask for ${shown}; the larger of each counts`);
  }
  const known = wrappedKinds(ctx.settings);
  for (const { kind, title } of byKind.values()) {
    if (!known.has(formatKind(kind)))
      ctx.warn(
        `${title}: "wrappedKinds" lacks ${formatKind(kind)}, so dispatch fails unless the pack has rights to it`,
      );
    const served = await ctx.discover(kind);
    if (!served)
      ctx.warn(`${title}: the API server does not serve ${formatKind(kind)} yet, and must by the time of dispatch`);
    if (served && !served.namespaced) ctx.deny(`${title}: a cluster-scoped object cannot be wrapped`);
    else await checkRight({ ...kind, plural: served?.plural ?? pluralOf(kind.kind) }, title, wrapper, ctx);
  }
}

export function checkTasks(job: KubeObject, ctx: AdmissionContext<Settings>): Promise<void> {
  return checkRight({ ...Pod, plural: "pods" }, "taskSpecs", job, ctx);
}

async function checkRight(
  kind: Kind,
  title: string,
  { metadata: { namespace } }: KubeObject,
  ctx: AdmissionContext<Settings>,
): Promise<void> {
  if (ctx.settings.checkSubmitterAccess && !(await ctx.requesterMay("create", kind, { namespace }))) {
    ctx.deny(`${title}: you may not create ${kind.plural} in ${namespace}`);
  }
}
