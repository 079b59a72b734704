import { object, type Rendered } from "./objects.ts";
import type { Account } from "./rbac.ts";

/** Someone's write waits for admission, and every function for the bridge: neither may queue behind a backlog of runs. */
const SHARES = { urgent: 30, work: 50 };

export function priorityLevels(): Rendered[] {
  return Object.entries(SHARES).map(([level, nominalConcurrencyShares]) =>
    object(
      "PriorityLevelConfiguration",
      { name: `watchbill-${level}` },
      {
        spec: {
          type: "Limited",
          limited: {
            nominalConcurrencyShares,
            lendablePercent: 50,
            limitResponse: { type: "Queue", queuing: { queues: 64, handSize: 6, queueLengthLimit: 50 } },
          },
        },
      },
    ),
  );
}

/** Each account is a flow of its own, so a busy function cannot starve another, nor the cluster's other controllers. */
export function flowSchema(owner: string, level: keyof typeof SHARES, accounts: Account[]): Rendered[] {
  if (accounts.length === 0) return [];
  const rule = {
    subjects: accounts.map(({ namespace, name }) => ({ kind: "ServiceAccount", serviceAccount: { namespace, name } })),
    // These wildcards sort requests, and allow nothing.
    resourceRules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true, namespaces: ["*"] }],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  const spec = {
    priorityLevelConfiguration: { name: `watchbill-${level}` },
    // Ahead of the built-in schema for all ServiceAccounts, at 9000.
    matchingPrecedence: 8000,
    distinguisherMethod: { type: "ByUser" },
    rules: [rule],
  };
  return [object("FlowSchema", { name: `watchbill-${owner}.${level}` }, { spec })];
}
