import { isDnsLabel } from "watchbill";
import { Refusal } from "./refusal.ts";
import { isSystemNamespace, type Settings } from "./settings.ts";

/** Refuses an object whose name would give a namespace that it may not have. */
export function checkNamespaceName(name: string, settings: Settings): void {
  if (!isDnsLabel(name)) {
    const message = `metadata.name: expected at most 63 characters and no dot, to name the namespace ${name}`;
    throw new Refusal("InvalidName", message);
  }
  if (isSystemNamespace(name, settings)) {
    throw new Refusal("SystemNamespace", `metadata.name: ${name} is reserved for a system namespace`);
  }
}
