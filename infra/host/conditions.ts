import type { Condition } from "../../shared/index.ts";
import { timestamp } from "./date.ts";

/** Sets conditions by type, in place of their predecessors. A transition time moves only when the status does. */
export function mergeConditions(existing: Condition[], changes: Condition[], generation?: number): Condition[] {
  const merged = new Map(existing.map((condition) => [condition.type, condition]));
  for (const change of changes) {
    const before = merged.get(change.type);
    // Some built-in kinds store neither an empty message nor a generation, so those alone are no change.
    const isSame =
      before &&
      Object.entries({ message: "", ...change }).every(
        ([name, value]) => (before[name as keyof Condition] ?? "") === value,
      );
    if (isSame && (before.observedGeneration ?? generation) === generation) continue;
    const since = before?.status === change.status ? before.lastTransitionTime : undefined;
    merged.set(change.type, {
      message: "",
      ...(generation !== undefined && { observedGeneration: generation }),
      ...change,
      lastTransitionTime: since ?? timestamp(),
    });
  }
  return [...merged.values()];
}
