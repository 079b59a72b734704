import { changed, reconciler, watch, type Context, type KubeObject, type Reconciler } from "watchbill";
import { treesOf, type Tree } from "../decision/quota-tree.ts";
import { Quotas } from "../decision/quotas.ts";
import { add, formatAmount, type Amounts, type Tally } from "../demand/amounts.ts";
import type { Allocation } from "../kinds.ts";
import { TREE } from "../labels.ts";
import { QueueLedger } from "../ledger/kind.ts";
import { readLedger } from "../ledger/ledger.ts";
import type { Settings } from "../settings.ts";
import { listSubtrees, SUBTREE_KINDS } from "./survey.ts";

const USAGE = [{ name: "usage" }];

export const treeChanged = changed<KubeObject>(({ metadata }) => [
  metadata.generation,
  metadata.labels,
  metadata.annotations,
]);

/** Writes what each quota node has in use into the status of its QuotaSubtree. */
export function quotaStatus(): Reconciler {
  return reconciler<never, Settings>({
    watches: [
      watch(QueueLedger, { map: () => USAGE }),
      ...SUBTREE_KINDS.map((kind) => watch(kind, { when: treeChanged, map: () => USAGE })),
    ],
    writes: SUBTREE_KINDS,
    reconcile: (_key, ctx) => report(ctx),
  });
}

async function report(ctx: Context<Settings>): Promise<void> {
  const { contents } = await readLedger((name, live) => ctx.get(QueueLedger, name, { live }));
  if (!contents) return;
  const subtrees = await listSubtrees((kind, namespace) => ctx.list(kind, { namespace }), ctx.settings);
  const quotas = new Quotas(treesOf(subtrees), []);
  // A borrower shows at its own leaf, which may so exceed its quota.
  const used = new Map<object, Tally>();
  for (const { leaves, demand } of contents.entries.filter(({ awaits }) => !awaits)) {
    for (const { path, amounts } of quotas.claimsOf(leaves, demand)) {
      for (const node of path.nodes) used.set(node, add(used.get(node) ?? {}, amounts));
    }
  }

  await Promise.all(
    subtrees.map(async (subtree) => {
      const { name, namespace, labels } = subtree.metadata;
      const tree = quotas.trees.find((each) => each.name === labels?.[TREE]);
      const kind = SUBTREE_KINDS.find(({ apiVersion }) => apiVersion === subtree.apiVersion);
      if (!tree || !kind) return;
      const nodes = (subtree.spec?.children ?? []).flatMap((child) => tree.nodes.get(child.name ?? "") ?? []);
      const children = nodes.map((node) => ({
        name: node.name,
        namespace,
        ...allocation(tree, node.name, used.get(node)),
      }));
      const total = nodes.reduce<Tally>((sum, node) => add(sum, used.get(node) ?? {}), {});
      const totalAllocation = { name, namespace, ...allocation(tree, subtree.spec?.parent, total) };
      const dropped = Object.keys(subtree.status?.totalAllocation?.allocated?.requests ?? {}).map((resource) => [
        resource,
        null,
      ]);
      const requests = {
        ...(Object.fromEntries(dropped) as Record<string, null>),
        ...totalAllocation.allocated.requests,
      };
      await ctx.patchStatus(kind, subtree, {
        children,
        totalAllocation: { ...totalAllocation, allocated: { requests } },
      });
    }),
  );
}

function allocation(tree: Tree, node: string | undefined, used: Amounts = {}): Pick<Allocation, "path" | "allocated"> {
  const above = node && tree.nodes.has(node) ? tree.pathFrom(node).nodes.map(({ name }) => name) : [];
  const requests = [...tree.resources].map(
    (resource) => [resource, formatAmount(resource, used[resource] ?? 0)] as const,
  );
  return { path: `/${above.reverse().join("/")}`, allocated: { requests: Object.fromEntries(requests) } };
}
