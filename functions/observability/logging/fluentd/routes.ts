import { createHash } from "node:crypto";
import { namespaceOf } from "../../children.ts";
import { isClusterWide, type Flow, type Selection } from "./kinds.ts";
import { Problem, type Directive } from "./syntax.ts";

export interface Match extends Selection {
  negate: boolean;
}

/** The router splits its lists at commas, and a label at its colon. */
const ITEM = /^[\w./-]*$/;

/** What a flow selects. A Flow sees only its own namespace. */
export function matchesOf(flow: Flow): Match[] {
  const { match = [], selectors } = flow.spec;
  if (match.length > 0 && Object.keys(selectors ?? {}).length > 0)
    throw new Problem("match and selectors exclude each other");
  return (match.length > 0 ? match : [{ select: { labels: selectors } }]).map(
    ({ select, exclude }: (typeof match)[0]) => {
      if (!select === !exclude) throw new Problem("each entry of match needs either select or exclude");
      const { labels, namespaces, hosts, container_names } = select ?? exclude ?? {};
      if (namespaces?.length && !isClusterWide(flow)) throw new Problem("only a ClusterFlow can choose namespaces");
      const items = [Object.entries(labels ?? {}), namespaces, hosts, container_names].flat(2);
      if (!items.every((item = "") => ITEM.test(item))) {
        throw new Problem("labels, namespaces, hosts and container names may hold only letters, digits and . / - _");
      }
      const pinned = isClusterWide(flow) ? namespaces : [namespaceOf(flow)];
      return { labels, namespaces: pinned, hosts, container_names, negate: !select };
    },
  );
}

export function labelOf(...parts: string[]): string {
  return `@${createHash("md5").update(parts.join("")).digest("hex")}`;
}

/** The label that the logging operator gives a flow. Two flows can have the same. */
export function usualLabel(flow: Flow, matches: Match[]): string {
  const chosen = matches.flatMap((match) => [...(match.namespaces ?? []).toSorted(), ...sortedLabels(match).flat()]);
  return labelOf(flow.metadata.name, namespaceOf(flow), chosen.join(""));
}

export function routeOf(id: string, label: string, matches: Match[]): Directive {
  const listed = (items: string[] = []): string | undefined => items.join(",") || undefined;
  return {
    name: "route",
    parameters: { "@label": label, metrics_labels: { id } },
    sections: matches.map((match) => ({
      name: "match",
      parameters: {
        labels: listed(sortedLabels(match).map((pair) => pair.join(":"))),
        namespaces: listed(match.namespaces?.toSorted()),
        hosts: listed(match.hosts),
        container_names: listed(match.container_names),
        negate: match.negate,
      },
    })),
  };
}

function sortedLabels({ labels = {} }: Match): [string, string][] {
  return Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1));
}
