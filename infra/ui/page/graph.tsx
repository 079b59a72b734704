import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatKey } from "../../../shared/kinds/object.ts";
import type { CauseGraph, CauseNode } from "../../history/index.ts";
import { hasEffect } from "../../host/protocol.ts";
import { rowsOf } from "./layout.ts";
import { Badge, ObjectName, Time } from "./parts.tsx";
import { hrefOf } from "./routes.ts";
import { counted, duration, fieldsOf, sentence, writerOf } from "./wording.ts";

const NODE_HEIGHT = 76;
const ROW_HEIGHT = 116;
const LEAST_WIDTH = 250;
const ARROW = 7;
const VERBS = { enqueued: "woke", wrote: "wrote", led: "led to" };

/** Causes above their effects. Across, places are percentages, so the graph fills whatever room it has. */
export function Graph({ graph }: { graph: CauseGraph }): VNode {
  const rows = rowsOf(graph);
  const places = new Map(
    rows.flatMap((row, depth) =>
      row.map((id, at) => [id, { x: (100 * (at + 0.5)) / row.length, y: depth * ROW_HEIGHT, width: 100 / row.length }]),
    ),
  );
  const height = (rows.length - 1) * ROW_HEIGHT + NODE_HEIGHT;
  const minWidth = Math.max(...rows.map((row) => row.length)) * LEAST_WIDTH;
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const scroller = frame.current?.parentElement;
    scroller?.scrollTo((scroller.scrollWidth - scroller.clientWidth) / 2, scroller.scrollHeight);
  }, [graph.root, height]);

  return (
    <div class="graph" ref={frame} style={{ height: `${height}px`, minWidth: `${minWidth}px` }}>
      <svg viewBox={`0 0 100 ${height}`} preserveAspectRatio="none" aria-hidden="true">
        {graph.edges.map(({ from, to }) => {
          const [cause, effect] = [places.get(from), places.get(to)];
          if (!cause || !effect) return null;
          const [top, bottom] = [cause.y + NODE_HEIGHT, effect.y - ARROW];
          const bend = bottom - (ROW_HEIGHT - NODE_HEIGHT) * 0.6;
          return <path d={`M${cause.x} ${top} V${bend} H${effect.x} V${bottom}`} />;
        })}
      </svg>
      <ol aria-label="Causes, the earliest first">
        {[...places].map(([id, { x, y, width }]) => {
          const node = graph.nodes.find((each) => each.id === id);
          const [edge] = graph.edges.filter(({ to }) => to === id);
          const style = { left: `${x}%`, top: `${y}px`, width: `${width}%`, height: `${NODE_HEIGHT}px` };
          return (
            <li key={id} style={style} class={id === graph.root ? "root" : undefined}>
              {edge && <span class="verb">{VERBS[edge.type]}</span>}
              {node && <Node node={node} />}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function Node({ node }: { node: CauseNode }): VNode {
  if (node.type === "origin") return <p class="node origin">{sentence(node.message)}</p>;
  if (node.type === "run") {
    const { service, function: name, key, startedAt, durationMs, outcome, writes, error } = node.run;
    const attempts = node.attempts > 1 ? ` · attempt ${node.attempts}` : "";
    return (
      <a class="node run" href={hrefOf({ page: "function", service, name })} title={error}>
        <span class="clipped">
          <span class="muted">{service}/</span>
          <span class="name">{name}</span>
        </span>
        <Badge>{outcome}</Badge>
        <span class="clipped">ran for {formatKey(key)}</span>
        <Time at={startedAt} />
        <span class="clipped muted">
          {counted(writes.filter(hasEffect).length, "write")} in {duration(durationMs)}
          {attempts}
        </span>
      </a>
    );
  }
  const { change } = node;
  const writer = writerOf(change);
  return (
    <a class="node" href={hrefOf({ page: "object", id: change.objectId, version: change.id, until: change.time })}>
      <span class="clipped">
        <ObjectName kind={change.kind} of={change.key} />
      </span>
      <Badge>{change.type}</Badge>
      <span class="clipped">{writer ? `by ${writer}` : "writer not recorded"}</span>
      <Time at={change.time} />
      <code class="clipped muted">{fieldsOf(change) || `version ${change.resourceVersion}`}</code>
    </a>
  );
}
