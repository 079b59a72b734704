import { rulesByNamespace, type Grant } from "../rights/grants.ts";
import { object, type Rendered } from "./objects.ts";

export interface Account {
  namespace: string;
  name: string;
}

export function serviceAccount({ name, namespace }: Account): Rendered {
  return object("ServiceAccount", { name, namespace });
}

/** A Role in each namespace that the grants name, and a ClusterRole only if some hold everywhere. */
export function roles(owner: string, account: Account, grants: readonly Grant[], suffix = account.name): Rendered[] {
  return rulesByNamespace(grants).flatMap(([namespace, rules]) =>
    boundRole(`watchbill:${owner}:${suffix}`, namespace || undefined, rules, account),
  );
}

export function boundRole(name: string, namespace: string | undefined, rules: object[], account: Account): Rendered[] {
  const kind = namespace ? "Role" : "ClusterRole";
  return [
    object(kind, { name, namespace }, { rules }),
    object(
      `${kind}Binding`,
      { name, namespace },
      {
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name },
        subjects: [{ kind: "ServiceAccount", namespace: account.namespace, name: account.name }],
      },
    ),
  ];
}
