import { changed, isApiError, ResourceQuota, type Context, type ObjectOf } from "watchbill";
import { formatResources, type Resources } from "../resources.ts";
import { Refusal } from "../status.ts";

export const CORE_QUOTA = "core-quota";

/** Leaves out changes of status, which come with every pod. */
export const wasEdited = changed<ObjectOf<typeof ResourceQuota>>(({ metadata, spec }) => [
  metadata.ownerReferences,
  spec,
]);

/** Makes the limits of a core namespace exactly these. */
export async function applyCoreQuota(ctx: Context, namespace: string, limits: Resources): Promise<void> {
  const desired = { metadata: { namespace, name: CORE_QUOTA }, spec: { hard: formatResources(limits) } };
  const applied = await ctx.apply(ResourceQuota, desired, { adopt: "unowned" }).catch((error: unknown) => {
    // Only the API server knows which resources exist, and which of them must be whole numbers.
    const isBadLimit = isApiError(error, 422) && error.message.includes("spec.hard[");
    throw isBadLimit ? new Refusal("InvalidSpec", error.message) : error;
  });
  // Apply leaves alone the limits that someone else has added.
  const strays = Object.keys(applied.spec?.hard ?? {}).filter((name) => !limits.has(name));
  if (strays.length === 0) return;
  await ctx.patch(ResourceQuota, applied, { spec: { hard: Object.fromEntries(strays.map((name) => [name, null])) } });
}
