import { isDeepStrictEqual } from "node:util";
import { byAge, changed, Node, reconciler, replacing, watch, type Context } from "watchbill";
import { FINALIZER } from "../cleanup.ts";
import { Slice } from "../kinds.ts";
import { FREE_NODE, LABELS } from "../labels.ts";
import { nodeChanged, type NodeObject } from "../nodes.ts";
import { toWriteStatus } from "../permissions.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { canBeLimited, fromAmounts, sum, toAmounts } from "../resources.ts";
import { holderOf, isAvailable, selectNodes } from "./selection.ts";
import { checkSliceName, parseDemand } from "./shape.ts";

const ALL = [{ name: "nodes" }];

type Step = () => Promise<unknown>;

/**
 * Reserves nodes for all slices under one key, so that two cannot each hold half of what they need. A node's label
 * says whose it is, and changes only by a conditional write, so no race or crash can put it in two slices.
 */
export default reconciler({
  writes: [Node, Slice],
  watches: [
    watch(Node, { map: () => ALL, when: nodeChanged }),
    watch(Slice, {
      map: () => ALL,
      when: changed(({ metadata, status }) => [metadata.generation, metadata.finalizers, status?.reservation]),
    }),
  ],
  permissions: [toWriteStatus("slices")],

  async reconcile(_, ctx) {
    // The cache says only whether there is anything to do: a node or a slice that it lacks must not free nodes.
    if ((await plan(ctx, false)).length === 0) return;
    const steps = await plan(ctx, true);
    for (const step of steps) await step();
    // Nodes that were freed can serve a slice that waits.
    return steps.length > 0 ? { requeueAfter: 0 } : undefined;
  },
});

async function plan(ctx: Context, live: boolean): Promise<Step[]> {
  // Nodes come first, so that the slice of each label is in the second list, unless it is gone.
  const nodes = (await ctx.list(Node, { live })).toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const slices = (await ctx.list(Slice, { live })).toSorted(byAge);
  const label =
    (node: NodeObject, labels: Record<string, string>): Step =>
    () =>
      ctx.patch(Node, node, { metadata: { labels } });

  const holdings = new Map<string, NodeObject[]>();
  for (const node of nodes)
    for (const name of holderOf(node)) holdings.set(name, [...(holdings.get(name) ?? []), node]);
  const available = new Set(nodes.filter(isAvailable));
  const steps: Step[] = [];

  for (const slice of slices) {
    const { name, deletionTimestamp, finalizers } = slice.metadata;
    const isGuarded = finalizers?.includes(FINALIZER);
    if (deletionTimestamp && !isGuarded) continue;
    const held = holdings.get(name) ?? [];
    holdings.delete(name);
    const demand = orRefusal(() => (checkSliceName(name, "metadata.name"), parseDemand(slice.spec)));
    // One that is being deleted frees its nodes itself, once its pods are off them.
    if (deletionTimestamp || demand instanceof Refusal) continue;

    const chosen = selectNodes(demand, held, [...available]);
    for (const node of chosen) if (available.delete(node)) steps.push(label(node, { [LABELS.reservation]: name }));
    for (const node of held) if (!chosen.includes(node)) steps.push(label(node, FREE_NODE));
    const [before, reservation] = [slice.status?.reservation, reservationOf(chosen)];
    if (isDeepStrictEqual(before, reservation)) continue;
    steps.push(() => ctx.patchStatus(Slice, slice, { reservation: replacing(before, reservation) }));
  }
  return [...[...holdings.values()].flat().map((node) => label(node, FREE_NODE)), ...steps];
}

function reservationOf(nodes: NodeObject[]): NonNullable<Slice["status"]>["reservation"] {
  if (nodes.length === 0) return { nodes: [] };
  const total = sum(nodes.map(({ status }) => fromAmounts(status?.capacity)));
  return {
    nodes: nodes.map(({ metadata }) => metadata.name).sort(),
    capacity: toAmounts(new Map([...total].filter(([name]) => canBeLimited(name)))),
  };
}
