import { decide } from "../../functions/batch/decision/decide.ts";
import { settle } from "../../functions/batch/queue/holders.ts";
import { MOST_GRANTS, ordersFor } from "../../functions/batch/queue/orders.ts";
import { oneJob } from "../batch/fixtures.ts";
import { nodeObject, podObject, snapshotOf, wrapperObject, type World } from "../batch/snapshots.ts";
import { median, type Figure } from "./rig.ts";

const GPU = "nvidia.com/gpu";
const PASSES = 31;

export const NODE_ROOM = { cpu: 64, memory: "256Gi", [GPU]: 8 };

/** Of each node's 30 pods, six have a GPU, so two of its eight are free. */
export function podRequests(index: number, nodes: number) {
  return { cpu: "500m", memory: "1Gi", ...(index < 6 * nodes && { [GPU]: 1 }) };
}

/** No two are alike. A third each lack GPUs in total, lack them on any one node, and could never fit. */
export function waitingSpec(index: number, nodes: number) {
  const [pods, gpus] = [
    [3 * nodes, 1],
    [1 + (index % 7), 4],
    [1, 16],
  ][index % 3]!;
  return oneJob(
    `waiting-${index}`,
    pods!,
    { cpu: 1, memory: `${100 + index}Mi`, [GPU]: gpus },
    { priority: index % 10 },
  );
}

function worldOf(nodes: number): World {
  const many = <T>(count: number, make: (index: number) => T) =>
    Array.from({ length: count }, (_, index) => make(index));
  // Through JSON, so that the objects are laid out as those from NATS are.
  return JSON.parse(
    JSON.stringify({
      nodes: many(nodes, (index) => nodeObject(`node-${index}`, NODE_ROOM)),
      pods: many(30 * nodes, (index) => podObject(`pod-${index}`, `node-${index % nodes}`, podRequests(index, nodes))),
      wrappers: many(10 * nodes, (index) =>
        wrapperObject(`waiting-${index}`, waitingSpec(index, nodes), { age: 10 * nodes - index }),
      ),
    }),
  );
}

/** All of a pass but its reads and its write. */
async function timePass(world: World) {
  const started = performance.now();
  const snapshot = await snapshotOf(world, {}, { mostGrants: MOST_GRANTS });
  const decision = decide({ ...snapshot, entries: settle([], snapshot, snapshot.now) });
  ordersFor(snapshot, decision, []);
  if (decision.waits.length !== world.wrappers.length) throw new Error("every wrapper was meant to wait");
  return performance.now() - started;
}

export async function batchPass(): Promise<Figure[]> {
  const [small, large] = [worldOf(100), worldOf(1000)];
  await timePass(worldOf(100));
  const first = { small: await timePass(small), large: await timePass(large) };
  const later = { small: [] as number[], large: [] as number[] };
  while (later.large.length < PASSES) {
    later.small.push(await timePass(small));
    later.large.push(await timePass(large));
  }
  const ratio = median(later.large) / median(later.small);
  const times = (a: number, b: number) => `${(a / b).toFixed(1)} times; ${a.toFixed(1)} against ${b.toFixed(1)} ms`;
  return [
    {
      measure: "Batch: a pass over 10,000 wrappers, 1,000 nodes and 30,000 pods, against a tenth",
      result: `${times(median(later.large), median(later.small))}. A process's first pass: ${times(first.large, first.small)}`,
      target: "at most 15",
      met: ratio <= 15,
    },
  ];
}
