import type { RuleSpec } from "../kinds.ts";
import type { Settings } from "../settings.ts";
import { CORE, onlyWarning } from "./core.ts";
import { GARDENER } from "./gardener.ts";

/** The rules of the chosen sets, as `<set>/<rule>`: a name that no ReferenceRule can have. */
export function builtInRules({ ruleSets, strictCore }: Settings): Record<string, RuleSpec> {
  return Object.fromEntries(
    ruleSets.flatMap((set) =>
      Object.entries(set === "core" ? CORE : GARDENER).map(([name, rule]) => [
        `${set}/${name}`,
        set === "core" && !strictCore ? onlyWarning(rule) : rule,
      ]),
    ),
  );
}

export function isBuiltIn(rule: string): boolean {
  return rule.includes("/");
}
