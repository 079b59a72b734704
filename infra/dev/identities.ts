import { namespaceOf } from "../deploy/manifests/objects.ts";
import type { Member } from "../deploy/members.ts";
import { functionName, usualGrouping } from "../deploy/providers/workload.ts";
import { rulesByNamespace, sortedGroups, type Grant } from "../deploy/rights/grants.ts";
import { digest } from "../nats/subjects.ts";

/** Who some functions are to the API server, and what they may do. */
export interface Identity {
  members: Member[];
  /** The ServiceAccount that `deploy` would give them. */
  user: string;
  groups: string[];
  /**
   * Names its roles, their bindings, and the group that they are bound to. Other rights have another name, so during a
   * reload the old and the new code each have exactly their own.
   */
  role: string;
  grants: Grant[];
}

/** One for each process that `deploy` would run functions in. */
export function identitiesOf(service: string, members: Member[]): Identity[] {
  const namespace = namespaceOf(service);
  const hosted = members.filter(({ url }) => !url);
  const workloadOf = usualGrouping(hosted);
  // A function that runs elsewhere answers with objects, and its caller writes them.
  const accountOf = (member: Member): string => (member.url ? member.caller : functionName(workloadOf(member)));
  return sortedGroups(members, accountOf).map(([account, together]) => {
    const called = members.filter(({ caller }) => caller === account);
    const grants = [...together.flatMap(({ rights }) => rights.own), ...called.flatMap(({ rights }) => rights.caller)];
    const role = `watchbill:dev:${account}:${digest(JSON.stringify(rulesByNamespace(grants)), 10)}`;
    const groups = ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated", role];
    return { members: together, user: `system:serviceaccount:${namespace}:${account}`, groups, role, grants };
  });
}
