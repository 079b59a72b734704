import type { Policy, Snapshot } from "../../functions/batch/decision/snapshot.ts";
import { AppWrapper } from "../../functions/batch/kinds.ts";
import { survey } from "../../functions/batch/queue/survey.ts";
import { settings } from "../../functions/batch/settings.ts";
import { microTime } from "../../functions/batch/time.ts";
import { formatKind, Node, Pod, type Kind } from "../../shared/index.ts";
import { podSpec } from "./fixtures.ts";

export const NOW = Date.parse("2030-01-01T00:00:00Z");

const metadata = (name: string, rest: object = {}) => ({
  name,
  namespace: "default",
  uid: name,
  generation: 1,
  ...rest,
});

export function nodeObject(name: string, room: object, labels: object = {}) {
  const status = { allocatable: { pods: 110, ...room }, conditions: [{ type: "Ready", status: "True" }] };
  return { metadata: metadata(name, { labels }), status };
}

export function podObject(name: string, nodeName: string | undefined, requests: object, labels: object = {}) {
  return { metadata: metadata(name, { labels }), spec: podSpec(requests, { nodeName }), status: { phase: "Running" } };
}

export function wrapperObject(name: string, spec: object, { age = 0, labels = {}, status = {} } = {}) {
  const creationTimestamp = new Date(NOW - age * 1000).toISOString();
  const controllerfirsttimestamp = microTime((NOW - age * 1000) * 1000);
  return {
    metadata: metadata(name, { labels, creationTimestamp }),
    spec,
    status: { controllerfirsttimestamp, ...status },
  };
}

/** One node of the tree `t`. */
export function subtreeObject(name: string, parent: string, requests: object, hardLimit = false) {
  const spec = { parent, children: [{ name, quotas: { requests, hardLimit } }] };
  return { metadata: metadata(name, { labels: { tree: "t" } }), spec } as any;
}

export interface World {
  nodes: object[];
  pods?: object[];
  wrappers: object[];
}

/** Reads objects as a pass reads them from its informers. */
export async function snapshotOf(
  { nodes, pods = [], wrappers }: World,
  policy: Partial<Policy> = {},
  rest: Partial<Snapshot> = {},
): Promise<Snapshot> {
  const objects = { [formatKind(Node)]: nodes, [formatKind(Pod)]: pods, [formatKind(AppWrapper)]: wrappers };
  const chosen = settings.parse(policy);
  const seen = await survey(async (kind: Kind) => (objects[formatKind(kind)] ?? []) as any, chosen);
  return { ...seen, now: NOW, policy: chosen, entries: [], head: undefined, mostGrants: Infinity, ...rest };
}
