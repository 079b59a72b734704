import {
  ConfigMap,
  configured,
  generationChanged,
  ifServed,
  nativeOwnership,
  Node,
  reconciler,
  Secret,
  watch,
  type ObjectContext,
  type Reconciler,
} from "watchbill";
import { deleteDependent, FINALIZER } from "../cleanup.ts";
import { wakeAt } from "../expiry.ts";
import { NodeContribution, TenantResourceQuota } from "../kinds.ts";
import { nodeChanged } from "../nodes.ts";
import { DNSEndpoint } from "../optional-kinds.ts";
import { toBeOwner } from "../permissions.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { settings, type Settings } from "../settings.ts";
import { reportOn } from "../status.ts";
import { checkAllowed } from "./address.ts";
import { followAttempt, startAttempt, withdrawToken, type Step } from "./join.ts";
import { CLUSTER_INFO, TOKEN_NAMESPACE } from "./kubeadm.ts";
import { keepNode, obstacleTo } from "./node.ts";
import { withdrawReward } from "./reward.ts";

/** A Node that has been adopted keeps its name, even if the domain changes. */
function nodeNameOf({ metadata, status }: NodeContribution, { nodes }: Settings): string {
  return status?.node ?? `${metadata.name}.${nodes.domain}`;
}

/** Joins a machine to the cluster, adopts its Node, and rewards its tenant while that is Ready. */
export default configured(settings, ({ nodes }) => ({ "": declare(nodes) }));

function declare({ namespace, sshKeySecret }: Settings["nodes"]): Reconciler {
  return reconciler({
    for: NodeContribution,
    settings,
    writes: [
      Node,
      TenantResourceQuota,
      { kind: Secret, live: true, only: [{ namespace, name: sshKeySecret }] },
      { kind: DNSEndpoint, live: true, optional: true },
    ],
    reads: [{ kind: ConfigMap, live: true, only: [CLUSTER_INFO] }],
    watches: [
      // A mapper knows no settings, so it cannot tell where the domain starts, and names every candidate.
      watch(Node, {
        when: nodeChanged,
        map: ({ metadata: { name } }) => [...name.matchAll(/\./g)].map(({ index }) => ({ name: name.slice(0, index) })),
      }),
      watch(TenantResourceQuota, {
        when: generationChanged,
        references: ({ spec }: NodeContribution) => (spec.tenant ? [{ name: spec.tenant }] : []),
      }),
    ],
    permissions: [
      toBeOwner("nodecontributions"),
      // Tokens and join details have no fixed names.
      ...[TOKEN_NAMESPACE, namespace].map((place) => ({
        apiGroups: [""],
        resources: ["secrets"],
        verbs: ["get", "create", "patch", "delete"],
        namespace: place,
      })),
    ],
    finalizer: FINALIZER,

    async reconcile(contribution, ctx) {
      let step: Step | undefined;
      await reportOn(contribution, ctx, async () => (step = await contribute(ctx, contribution)));
      return wakeAt(step?.until);
    },

    async finalize(contribution, ctx) {
      const name = nodeNameOf(contribution, ctx.settings);
      const found = await ctx.get(Node, name, { live: true });
      const node = found && nativeOwnership.isController(contribution, found) ? found : undefined;
      if (node) await ctx.patch(Node, node, { spec: { unschedulable: true } });
      if (node ?? contribution.status?.node) await withdrawReward(ctx, contribution.spec.tenant, name);
      await ifServed(
        deleteDependent(ctx, contribution, DNSEndpoint, { namespace: ctx.settings.nodes.namespace, name }),
      );
      await withdrawToken(ctx, contribution);
      if (node) await ctx.delete(Node, node);
    },
  });
}

async function contribute(
  ctx: ObjectContext<NodeContribution, Settings>,
  contribution: NodeContribution,
): Promise<Step> {
  const { spec, status } = contribution;
  const name = nodeNameOf(contribution, ctx.settings);
  // A Node that is missing costs its tenant the reward, and may have its machine reset.
  const node = (await ctx.get(Node, name)) ?? (await ctx.get(Node, name, { live: true }));
  if (node && nativeOwnership.isController(contribution, node)) return keepNode(ctx, contribution, node);
  if (status?.node) await withdrawReward(ctx, spec.tenant, name);

  // This guards adoption too, or whoever can name one of the cluster's own Nodes could take it over and delete it.
  const refusal = orRefusal(() => checkAllowed(spec.host, ctx.settings.nodes.allowedRanges));
  if (refusal instanceof Refusal) {
    await withdrawToken(ctx, contribution);
    throw refusal;
  }
  const obstacle = node && obstacleTo(contribution, node);
  if (node && !obstacle) return keepNode(ctx, contribution, node);

  const step = await followAttempt(ctx, contribution, obstacle);
  if (step) return step;
  if (obstacle) throw new Refusal("NodeTaken", obstacle);
  return startAttempt(ctx, contribution, name);
}
