import { isSystemNamespace, type Settings } from "./settings.ts";
import { Refusal } from "./status.ts";

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Refuses an object whose name would give a namespace that it may not have. */
export function checkNamespaceName(name: string, settings: Settings): void {
  if (!DNS_LABEL.test(name)) {
    const message = `metadata.name: expected at most 63 characters and no dot, to name the namespace ${name}`;
    throw new Refusal("InvalidName", message);
  }
  if (isSystemNamespace(name, settings)) {
    throw new Refusal("SystemNamespace", `metadata.name: ${name} is reserved for a system namespace`);
  }
}
