import type { Permission } from "../../../shared/index.ts";

/** One verb on one resource. Without a namespace it holds in the whole cluster, and without a name for every object. */
export interface Grant {
  namespace?: string;
  group: string;
  resource: string;
  verb: string;
  name?: string;
}

export type Rule = Omit<Permission, "namespace">;

/** Every combination in a rule, in each of these places. */
export function grantsOf(rule: Rule, places: readonly (string | undefined)[] = [undefined]): Grant[] {
  const names = rule.resourceNames?.length ? rule.resourceNames : [undefined];
  return places.flatMap((namespace) =>
    rule.apiGroups.flatMap((group) =>
      rule.resources.flatMap((resource) =>
        rule.verbs.flatMap((verb) => names.map((name) => ({ namespace, group, resource, verb, name }))),
      ),
    ),
  );
}

/** The rules of a Role for each namespace, and of a ClusterRole under `""`. The order of the grants does not matter. */
export function rulesByNamespace(grants: readonly Grant[]): [namespace: string, rules: Rule[]][] {
  return sortedGroups(grants, ({ namespace = "" }) => namespace).map(([namespace, here]) => {
    const targets = sortedGroups(here, ({ group, resource, name = "" }) => `${group} ${resource} ${name}`).map(
      ([, same]) => ({ ...same[0], verbs: distinct(same.map(({ verb }) => verb)) }),
    );
    const alike = sortedGroups(targets, ({ group, resource, name, verbs }) =>
      [group, name === undefined ? "" : resource, ...verbs].join(" "),
    );
    const rules = alike.map(([, same]) => ({
      apiGroups: [same[0].group],
      resources: distinct(same.map(({ resource }) => resource)),
      ...(same[0].name !== undefined && { resourceNames: same.map(({ name = "" }) => name) }),
      verbs: same[0].verbs,
    }));
    return [namespace, rules];
  });
}

/** Whether RBAC would allow what is wanted to someone with these grants. */
export function allows(grants: readonly Grant[], wanted: Grant): boolean {
  const anyWithSubresource = wanted.resource.replace(/^[^/]+\//, "*/");
  return grants.some(
    ({ namespace, group, resource, verb, name }) =>
      [undefined, wanted.namespace].includes(namespace) &&
      [undefined, wanted.name].includes(name) &&
      ["*", wanted.group].includes(group) &&
      ["*", wanted.verb].includes(verb) &&
      ["*", wanted.resource, anyWithSubresource].includes(resource),
  );
}

export function distinct(values: readonly string[]): string[] {
  return [...new Set(values)].sort();
}

export function sortedGroups<T>(items: readonly T[], keyOf: (item: T) => string): [string, [T, ...T[]]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1));
}
