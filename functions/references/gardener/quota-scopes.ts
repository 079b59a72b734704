import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { formatKey, validator, type AdmissionContext, type Key } from "watchbill";
import { CALLS_AT_ONCE, isPossible, lookUp, MOST_REFERENCES } from "../look-up.ts";
import { isInScope } from "../rules/namespaces.ts";
import { settings, type Settings } from "../settings.ts";
import { GROUP, Quota, SecretBinding } from "./kinds.ts";

/** Lets a SecretBinding have one Quota for its Project and one for its Secret. */
export const quotaScopes = validator({
  for: SecretBinding,
  reads: [Quota],
  settings,
  async validate({ object: { metadata, quotas }, previous }, ctx) {
    if (!Array.isArray(quotas)) return;
    if (previous && (metadata.deletionTimestamp || isDeepStrictEqual(quotas, previous.quotas))) return;
    if (quotas.length > MOST_REFERENCES) return ctx.deny("quotas: expected at most one Quota for each scope");
    const keys = quotas.map((quota) => ({
      namespace: String(quota?.namespace || metadata.namespace),
      name: String(quota?.name ?? ""),
    }));
    const holders = new Map<string, string>();
    for (const [position, quota] of (await readQuotas(ctx, keys)).entries()) {
      if (!quota) continue;
      const name = `Quota ${formatKey(quota.metadata)}`;
      const scope = scopeOf(quota);
      if (!scope) ctx.deny(`quotas[${position}]: ${name} must have a Project or a Secret as its scope`);
      else if (holders.has(scope))
        ctx.deny(`quotas[${position}]: ${name} has ${scope} scope, as ${holders.get(scope)} does`);
      else holders.set(scope, name);
    }
  },
});

/** One that is missing, or that the requester may not read, is undefined: refusing those is the rule's job. */
function readQuotas(ctx: AdmissionContext<Settings>, keys: Key[]): Promise<(Quota | undefined)[]> {
  const limit = pLimit(CALLS_AT_ONCE);
  return Promise.all(
    keys.map(async (key) => {
      if (!isPossible({ namespaced: true }, key) || !isInScope(ctx, key)) return undefined;
      if (!(await limit(() => ctx.requesterMay("get", Quota, key)))) return undefined;
      return lookUp((live) => limit(() => ctx.get(Quota, key, { live })), ctx.settings.missingTargetWait);
    }),
  );
}

function scopeOf({ spec }: Quota): "Project" | "Secret" | undefined {
  const { apiVersion = "", kind } = spec?.scope ?? {};
  if (kind === "Project" && apiVersion.startsWith(`${GROUP}/`)) return kind;
  return kind === "Secret" && apiVersion === "v1" ? kind : undefined;
}
