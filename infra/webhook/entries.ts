import { parseApiVersion, toLabelSelector } from "../../shared/index.ts";
import type { Admitter } from "../admission/judge.ts";
import type { ServedHook } from "../admission/planner.ts";
import { digest } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";

/** Where the platform lives. */
export const PLATFORM_NAMESPACE = "watchbill-system";
const SYSTEM_NAMESPACES = ["kube-system", "kube-public", "kube-node-lease", PLATFORM_NAMESPACE];
export const LONGEST_TIMEOUT_SECONDS = 30;

/** One webhook of a configuration, but for where it is called. */
export interface Entry {
  /** `<function>.<what it matches>.<service>.watchbill.dev` */
  name: string;
  failurePolicy: string;
  [field: string]: unknown;
}

export function timeoutSecondsOf({ timeoutMs }: Admitter): number {
  return Math.min(Math.ceil(timeoutMs / 1000), LONGEST_TIMEOUT_SECONDS);
}

/** A function's hooks as webhooks: one for each mix of policy, selectors and conditions, with every default spelled out. */
export function entriesOf(service: Service, exempt: string[], fn: Admitter, hooks: ServedHook[]): Entry[] {
  const key = "kubernetes.io/metadata.name";
  const bounds = [
    // An outage must not block the pods that would end it.
    { key, operator: "NotIn", values: [...new Set([...SYSTEM_NAMESPACES, ...exempt])] },
    ...(service.namespaces ? [{ key, operator: "In", values: service.namespaces }] : []),
  ];
  const entries = new Map<string, Entry & { rules: object[] }>();
  for (const {
    resource,
    operations = ["CREATE", "UPDATE"],
    failurePolicy = "Fail",
    selector,
    namespaceSelector,
    matchConditions = [],
  } of hooks) {
    const own = toLabelSelector(selector ?? "").matchExpressions;
    const matching = {
      failurePolicy,
      namespaceSelector: {
        matchExpressions: [...bounds, ...toLabelSelector(namespaceSelector ?? "").matchExpressions],
      },
      objectSelector: own.length > 0 ? { matchExpressions: own } : {},
      ...(matchConditions.length > 0 && { matchConditions }),
    };
    const name = `${fn.name}.${digest(JSON.stringify(matching), 6)}.${service.name}.watchbill.dev`;
    const entry = entries.get(name) ?? {
      name,
      ...matching,
      admissionReviewVersions: ["v1"],
      matchPolicy: "Equivalent",
      sideEffects: "None",
      timeoutSeconds: timeoutSecondsOf(fn),
      ...(fn.definition.type === "mutator" && { reinvocationPolicy: "IfNeeded" }),
      rules: [],
    };
    const { group, version } = parseApiVersion(resource.apiVersion) ?? {};
    entry.rules.push({
      apiGroups: [group],
      apiVersions: [version],
      resources: [resource.plural],
      operations,
      scope: "*",
    });
    entries.set(name, entry);
  }
  return [...entries.values()].sort((a, b) => a.name.localeCompare(b.name));
}

export function functionOf({ name }: Pick<Entry, "name">): string {
  return name.slice(0, name.indexOf("."));
}
