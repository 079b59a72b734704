import type { CauseGraph } from "../../history/index.ts";

/** Rows of node ids, the furthest causes first and the explained change last. Every edge points down. */
export function rowsOf({ root, edges }: Pick<CauseGraph, "root" | "edges">): string[][] {
  const depths = new Map([[root, 0]]);
  // The bound is for records that contradict each other: causes cannot form a circle.
  for (let pass = 0, moved = true; moved && pass <= edges.length; pass++) {
    moved = false;
    for (const { from, to } of edges) {
      const depth = (depths.get(to) ?? NaN) + 1;
      if (from === root || !(depth > (depths.get(from) ?? 0))) continue;
      depths.set(from, depth);
      moved = true;
    }
  }
  const rows: string[][] = [];
  const places = new Map<string, number>();
  for (const depth of [...new Set(depths.values())].sort((a, b) => a - b)) {
    // Each cause stands above its effects, so that few edges cross.
    const pull = (id: string): number => {
      const below = edges.flatMap(({ from, to }) => (from === id ? (places.get(to) ?? []) : []));
      return below.reduce((sum, place) => sum + place, 0) / (below.length || 1);
    };
    const row = [...depths].flatMap(([id, own]) => (own === depth ? id : [])).sort((a, b) => pull(a) - pull(b));
    row.forEach((id, at) => places.set(id, (at + 0.5) / row.length));
    rows.unshift(row);
  }
  return rows;
}
