import { defineKind, keyOf, type AdmissionContext, type AdmissionRequest } from "watchbill";
import { groupKind } from "../group-kind.ts";
import type { Rule, Settings } from "../settings.ts";

export function ruleFor({ object }: AdmissionRequest, { collect }: Settings): Rule {
  const rule = collect.find((candidate) => groupKind(candidate) === groupKind(object));
  if (!rule) throw new Error(`${groupKind(object)} is not among the kinds to collect`);
  return rule;
}

/** As with native owners, a creator may name any: it could as well have left the object uncreated. */
export async function mayChooseOwners(request: AdmissionRequest, ctx: AdmissionContext, rule: Rule): Promise<boolean> {
  return request.operation === "CREATE" || ctx.requesterMay("delete", defineKind(rule), keyOf(request.object));
}
