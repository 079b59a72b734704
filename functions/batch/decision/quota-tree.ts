import { amountsOf, type Amounts, type Tally } from "../demand/amounts.ts";
import type { QuotaSubtreeObject } from "../kinds.ts";
import { commaSeparated, DRAIN, HOLD, TREE } from "../labels.ts";
import { compareText } from "./snapshot.ts";

export interface QuotaNode {
  name: string;
  parent: string;
  quota: Amounts;
  hard: boolean;
  /** The quota less what is seated here or below. */
  room: Tally;
  pause?: "hold" | "drain";
  flaw?: string;
}

/** The nodes from one up to the root. */
export interface Path {
  tree: Tree;
  nodes: QuotaNode[];
  /** The position of the first hard node: no grant is seated above it. */
  ceiling: number;
  /** Why nothing more can be granted here. */
  flaw?: string;
}

export class Tree {
  readonly nodes = new Map<string, QuotaNode>();
  /** Those that any node names. */
  readonly resources = new Set<string>();
  readonly #parents = new Set<string>();
  readonly #paths = new Map<string, Path>();

  constructor(readonly name: string) {}

  define({ metadata: { annotations }, spec }: QuotaSubtreeObject): void {
    const [held, drained] = [commaSeparated(annotations?.[HOLD]), commaSeparated(annotations?.[DRAIN])];
    const parent = spec?.parent ?? "";
    for (const { name, quotas } of spec?.children ?? []) {
      if (!name) continue;
      const pause = drained.includes(name) ? "drain" : held.includes(name) ? "hold" : undefined;
      const node: QuotaNode = { name, parent, quota: {}, room: {}, hard: !parent || !!quotas?.hardLimit, pause };
      try {
        node.quota = amountsOf(quotas?.requests);
        node.room = { ...node.quota };
        for (const resource of Object.keys(quotas?.requests ?? {})) this.resources.add(resource);
      } catch (error) {
        node.flaw = `the node ${name} has a bad quota: ${(error as Error).message}`;
      }
      if (this.nodes.has(name)) node.flaw = `the node ${name} is defined twice`;
      this.nodes.set(name, node);
      this.#parents.add(parent);
    }
  }

  /** For a leaf that does not exist, this is only the root, so that its holders stay charged. */
  pathFrom(name: string): Path {
    let path = this.#paths.get(name);
    if (!path) this.#paths.set(name, (path = this.#climb(name)));
    return path;
  }

  /** The part of a demand that this tree limits. */
  limited(demand: Amounts): Amounts {
    const part: Tally = {};
    for (const resource in demand) if (this.resources.has(resource)) part[resource] = demand[resource] ?? 0;
    return part;
  }

  #climb(name: string): Path {
    const roots = [...this.nodes.values()].filter(({ parent }) => !parent);
    const start = this.nodes.get(name);
    const climbed = new Set<QuotaNode>();
    for (let node = start ?? roots[0]; node && !climbed.has(node); node = this.nodes.get(node.parent))
      climbed.add(node);
    const nodes = [...climbed];
    const above = nodes.at(-1)?.parent;
    const flaw = [
      (!start || this.#parents.has(name)) && `it has no leaf ${name}`,
      above && (this.nodes.has(above) ? `the node ${above} is its own ancestor` : `the node ${above} is missing`),
      roots.length > 1 && `it has more than one root: ${roots.map((root) => root.name).join(", ")}`,
      ...nodes.map((node) => node.flaw),
    ].find(Boolean);
    const hard = nodes.findIndex((node) => node.hard);
    return { tree: this, nodes, ceiling: hard < 0 ? nodes.length - 1 : hard, flaw: flaw || undefined };
  }
}

/** Merges subtrees by their label, in an order that does not depend on the one given. */
export function treesOf(subtrees: readonly QuotaSubtreeObject[]): Tree[] {
  const trees = new Map<string, Tree>();
  for (const subtree of subtrees.toSorted((a, b) => compareText(a.metadata.uid, b.metadata.uid))) {
    const name = subtree.metadata.labels?.[TREE];
    if (!name) continue;
    const tree = trees.get(name) ?? new Tree(name);
    trees.set(name, tree);
    tree.define(subtree);
  }
  return [...trees.values()].filter(({ nodes }) => nodes.size > 0).sort((a, b) => compareText(a.name, b.name));
}
