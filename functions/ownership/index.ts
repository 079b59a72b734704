import { configured, hashOf, type FunctionDefinition } from "watchbill";
import { collector } from "./collector/index.ts";
import { groupKind } from "./group-kind.ts";
import { guard } from "./guard/guard.ts";
import { sealing } from "./guard/sealing.ts";
import { sealKey } from "./seal-key.ts";
import { settings, type Rule } from "./settings.ts";

/** Deletes objects whose owners, recorded in an annotation, are all gone. Without settings it declares nothing. */
export default configured(settings, (chosen): Record<string, FunctionDefinition> => {
  if (chosen.collect.length === 0) return {};
  return {
    ...Object.fromEntries(chosen.collect.map((rule) => [collectorName(rule), collector(rule, chosen)])),
    guard: guard(chosen),
    ...(!chosen.trustUnsealed && { seal: sealing(chosen), "seal-key": sealKey(chosen) }),
  };
});

/** Kinds of different groups may share a name, and a group is too long to spell out. */
function collectorName(rule: Rule): string {
  const name = `collect-${rule.kind.toLowerCase().slice(0, 30)}`;
  if (!rule.apiVersion.includes("/")) return name;
  return `${name}-${hashOf(groupKind(rule)).slice(0, 6)}`;
}
