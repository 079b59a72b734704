import { formatKey } from "watchbill";
import { formatAmount, listAmounts } from "../demand/amounts.ts";
import type { Shape } from "../demand/ask.ts";
import type { Workload } from "./snapshot.ts";

export interface Shortfall {
  resource: string;
  needed: number;
  free: number;
}

export type NoRoom = ({ type: "capacity" } & Shortfall) | { type: "nodes"; shape: Shape };
export type NoQuota =
  ({ type: "quota"; tree: string; node: string } & Shortfall) | { type: "tree"; tree: string; why: string };

/** Why something waits. Most are never read, so they become text only when asked. */
export type Obstacle =
  | NoRoom
  | NoQuota
  | { type: "never"; because: NoRoom | NoQuota }
  | { type: "behind"; head: Workload }
  | { type: "held"; node?: string }
  | { type: "invalid"; problem: string }
  | { type: "backoff"; until: number }
  | { type: "victims"; count: number }
  | { type: "members" };

/** Leaves out amounts and names of neighbours, so that it changes only when the cause does. */
export function causeOf(obstacle: Obstacle): string {
  switch (obstacle.type) {
    case "capacity":
      return `capacity/${obstacle.resource}`;
    case "quota":
      return `quota/${obstacle.tree}/${obstacle.node}/${obstacle.resource}`;
    case "tree":
      return `quota/${obstacle.tree}: ${obstacle.why}`;
    case "never":
      return `never/${causeOf(obstacle.because)}`;
    default:
      return obstacle.type;
  }
}

export function isAboutQuota(obstacle: Obstacle): boolean {
  return obstacle.type === "never"
    ? isAboutQuota(obstacle.because)
    : obstacle.type === "quota" || obstacle.type === "tree";
}

export function explain(obstacle: Obstacle, left = "free"): string {
  const amounts = ({ resource, needed, free }: Shortfall): string =>
    `${formatAmount(resource, needed)} needed, ${formatAmount(resource, Math.max(free, 0))} ${left}`;
  switch (obstacle.type) {
    case "capacity":
      return `not enough ${obstacle.resource}: ${amounts(obstacle)}`;
    case "nodes": {
      const { pods: _, ...request } = obstacle.shape.request;
      const size = listAmounts(request) || "no requests";
      return `there is enough in total, but eligible nodes have no room for ${obstacle.shape.count} x (${size})`;
    }
    case "quota":
      return `not enough ${obstacle.resource} in quota ${obstacle.tree}/${obstacle.node}: ${amounts(obstacle)}`;
    case "tree":
      return `quota tree ${obstacle.tree}: ${obstacle.why}`;
    case "never":
      return `can never fit as things are: ${explain(obstacle.because, "in all")}`;
    case "behind":
      return `room is kept for ${formatKey(obstacle.head)}, which is ahead in the queue`;
    case "held":
      return obstacle.node ? `quota ${obstacle.node} is on hold` : "on hold";
    case "invalid":
      return obstacle.problem;
    case "backoff":
      return `backing off until ${new Date(obstacle.until).toISOString()}`;
    case "victims":
      return `waiting for ${obstacle.count} of the running workloads to stop`;
    case "members":
      return "none of the member clusters that it may use can be reached";
  }
}
