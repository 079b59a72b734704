import { defineCluster, parseApiVersion, type Cluster } from "watchbill";
import { z } from "zod";

const flag = z.boolean("expected true or false");
const seconds = z.number("expected a number of seconds").min(0);

const member = z.strictObject({
  name: z.string(),
  kubeconfig: z.strictObject(
    { namespace: z.string(), name: z.string(), key: z.string().optional() },
    "expected the Secret that holds it, as { namespace, name, key? }",
  ),
  labels: z.record(z.string(), z.string()).default({}),
});

const wrappedKind = z.strictObject({
  apiVersion: z.string().refine(parseApiVersion, 'expected an apiVersion such as "example.com/v1"'),
  kind: z.string(),
  plural: z.string().optional(),
});

const namespaceLimit = z.strictObject({
  maxPriority: z.int().optional(),
  leaves: z.record(z.string(), z.array(z.string())).default({}),
});

export const settings = z
  .object({
    preemption: flag.default(false),
    dynamicPriority: flag.default(false),
    quotaEnabled: flag.default(false),
    quotaNamespaces: z.array(z.string()).default(["kube-system"]),
    backoffTime: seconds.default(20),
    headOfLineHoldingTime: seconds.default(0),
    overtakingTime: seconds.default(300),
    nodeFit: flag.default(true),
    checkSubmitterAccess: flag.default(true),
    namespaceLimits: z.record(z.string(), namespaceLimit).default({}),
    wrappedKinds: z.array(wrappedKind).default([]),
    dispatcher: flag.default(false),
    agentConfigs: z.array(member, "expected a list of { name, kubeconfig: { namespace, name } }").default([]),
  })
  .refine(({ dispatcher, agentConfigs }) => !dispatcher || agentConfigs.length > 0, {
    path: ["dispatcher"],
    error: 'a dispatcher needs member clusters under "agentConfigs"',
  });

export type Settings = z.infer<typeof settings>;

export function membersOf({ agentConfigs }: Settings): Cluster[] {
  return agentConfigs.map(defineCluster);
}
