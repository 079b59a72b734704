import { FREE_NODE, LABELS, NO_SLICE } from "../labels.ts";
import { isReady, type NodeObject } from "../nodes.ts";
import { amountOf, fromAmounts, shortOf } from "../resources.ts";
import type { Demand } from "./shape.ts";

/** The slice that a node is reserved or provisioned for. */
export function holderOf({ metadata }: NodeObject): string[] {
  const name = metadata.labels?.[LABELS.reservation];
  return name && name !== NO_SLICE ? [name] : [];
}

export function isAvailable(node: NodeObject): boolean {
  const { labels, deletionTimestamp } = node.metadata;
  const isFree = Object.entries(FREE_NODE).every(([key, value]) => labels?.[key] === value);
  return isFree && isReady(node) && !node.spec?.unschedulable && !deletionTimestamp;
}

/**
 * The nodes for a slice, or none if there are too few. Those that it holds come first, and need not be Ready: a node
 * that reboots must not cost a tenant its whole slice. Both lists are in name order.
 */
export function selectNodes(demand: Demand, held: NodeObject[], available: NodeObject[]): NodeObject[] {
  return match(demand, held) ?? match(demand, [...held, ...available]) ?? [];
}

/** Gives each term nodes of its own. A term may have to pass a node on to one that has no other choice. */
function match({ terms, count, requests, limits }: Demand, nodes: NodeObject[]): NodeObject[] | undefined {
  if (terms.length * count > nodes.length) return undefined;
  const sized = nodes.filter(({ status }) => {
    const capacity = fromAmounts(status?.capacity);
    return (
      [...requests].every(([name, least]) => amountOf(capacity, name).compare(least) >= 0) && !shortOf(limits, capacity)
    );
  });
  const choices = terms.map((matches) => sized.filter(matches));
  const takenBy = new Map<NodeObject, number>();

  function take(term: number, asked: Set<number>): boolean {
    asked.add(term);
    const own = choices[term] ?? [];
    const canSpare = (other: number | undefined): boolean =>
      other !== undefined && !asked.has(other) && take(other, asked);
    const node = own.find((one) => !takenBy.has(one)) ?? own.find((one) => canSpare(takenBy.get(one)));
    if (node) takenBy.set(node, term);
    return !!node;
  }

  for (const term of terms.keys()) {
    for (let taken = 0; taken < count; taken++) if (!take(term, new Set())) return undefined;
  }
  return sized.filter((node) => takenBy.has(node));
}
