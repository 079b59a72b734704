import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { oneJob } from "../../../test/batch/fixtures.ts";
import { nodeObject, NOW, podObject, snapshotOf, subtreeObject, wrapperObject } from "../../../test/batch/snapshots.ts";
import { decide, type Decision } from "./decide.ts";
import { causeOf } from "./obstacle.ts";
import type { Entry, Snapshot } from "./snapshot.ts";

const GPU = "nvidia.com/gpu";
const RUNS = { seed: 6, numRuns: 400 };
/** root > (a, team > (b, c), default) */
const PARENTS: Record<string, string> = { root: "", a: "root", team: "root", b: "team", c: "team", default: "root" };

const upTo = (max: number, min = 0) => fc.integer({ min, max });
const arrivals = fc.array(
  fc.record({
    pods: upTo(3, 1),
    cpu: upTo(4, 1),
    gpu: upTo(2),
    priority: upTo(3),
    age: upTo(600),
    leaf: fc.constantFrom("a", "b", "c", "default"),
  }),
  { minLength: 2, maxLength: 8 },
);
const worlds = fc.record({
  nodes: fc.array(fc.record({ cpu: upTo(10, 3), gpu: upTo(4), foreign: upTo(2) }), { minLength: 1, maxLength: 4 }),
  tree: fc.option(fc.array(fc.record({ cpu: upTo(10), hard: fc.boolean() }), { minLength: 6, maxLength: 6 }), {
    freq: 3,
  }),
  policy: fc.record({
    preemption: fc.boolean(),
    nodeFit: fc.boolean(),
    headOfLineHoldingTime: fc.constantFrom(0, 0, 10),
  }),
  waves: fc.array(arrivals, { minLength: 2, maxLength: 3 }),
});
type World = typeof worlds extends fc.Arbitrary<infer T> ? T : never;

const quotaOf = (world: World, name: string) => {
  const { cpu, hard } = world.tree![Object.keys(PARENTS).indexOf(name)]!;
  return name === "root" ? { cpu: cpu + 6, hard: true } : { cpu, hard };
};

/** Lets waves of wrappers arrive. Each pass starts from the ledger of the last; after it, the evicted leave. */
async function play(world: World, check: (snapshot: Snapshot, decision: Decision) => void) {
  const nodes = world.nodes.map(({ cpu, gpu }, at) => nodeObject(`n${at}`, { cpu, [GPU]: gpu }));
  const pods = world.nodes.map(({ foreign }, at) => podObject(`p${at}`, `n${at}`, { cpu: foreign }));
  const subtrees = Object.entries(world.tree ? PARENTS : {}).map(([name, parent]) => {
    const { cpu, hard } = quotaOf(world, name);
    return subtreeObject(name, parent, { cpu }, hard);
  });
  let wrappers: ReturnType<typeof wrapperObject>[] = [];
  let entries: Entry[] = [];
  for (const [round, wave] of [...world.waves, []].entries()) {
    for (const [at, { pods, cpu, gpu, priority, age, leaf }] of wave.entries()) {
      wrappers.push(
        wrapperObject(`w${round}-${at}`, oneJob("j", pods, { cpu, [GPU]: gpu }, { priority }), {
          age,
          labels: { t: leaf },
        }),
      );
    }
    const snapshot = await snapshotOf({ nodes, pods, wrappers }, world.policy, {
      entries,
      subtrees,
      now: NOW + round * 1000,
    });
    const decision = decide(snapshot);
    check(snapshot, decision);
    entries = decision.entries.filter(({ evicted }) => !evicted);
    wrappers = wrappers.filter(
      ({ metadata }) => !decision.entries.some(({ uid, evicted }) => evicted && uid === metadata.uid),
    );
  }
}

const sum = (amounts: (number | undefined)[]) => amounts.reduce<number>((total, amount) => total + (amount ?? 0), 0);
const isBelow = (name: string, ancestor: string): boolean =>
  name === ancestor || (!!name && isBelow(PARENTS[name]!, ancestor));

/** Worked out from the world itself, with none of the decision's own arithmetic. */
function excesses(world: World, entries: Entry[]) {
  const found: string[] = [];
  for (const [resource, roomOf] of [
    ["cpu", ({ cpu, foreign }) => (cpu - foreign) * 1000],
    [GPU, ({ gpu }) => gpu],
  ] as [string, (node: World["nodes"][0]) => number][]) {
    if (sum(entries.map(({ demand }) => demand[resource])) > sum(world.nodes.map(roomOf))) found.push(resource);
    for (const [at, node] of world.nodes.entries()) {
      const here = entries
        .flatMap(({ slots }) => slots)
        .flatMap(({ request, nodes }) =>
          nodes.map(([name, count]) => (name === `n${at}` ? count * (request[resource] ?? 0) : 0)),
        );
      if (sum(here) > roomOf(node)) found.push(`${resource} on n${at}`);
    }
  }
  for (const name of world.tree ? Object.keys(PARENTS) : []) {
    const { cpu, hard } = quotaOf(world, name);
    const used = sum(entries.map(({ leaves, demand }) => (isBelow(leaves.t!, name) ? demand.cpu : 0)));
    if (hard && used > cpu * 1000) found.push(`quota ${name}`);
  }
  return found;
}

const outline = ({ entries, waits, head, reviewAt }: Decision) => ({
  entries: entries.toSorted((a, b) => a.uid.localeCompare(b.uid)),
  waits: waits.map(({ workload, obstacle, holdsLine }) => [workload.uid, causeOf(obstacle), holdsLine]),
  head,
  reviewAt,
});

describe("whatever the cluster and the queue", { timeout: 60_000 }, () => {
  test("grants never pass capacity, a node's room or a hard quota, now or once victims have left", async () => {
    let grants = 0;
    await fc.assert(
      fc.asyncProperty(worlds, (world) =>
        play(world, (snapshot, { entries }) => {
          expect(
            excesses(
              world,
              entries.filter(({ awaits }) => !awaits),
            ),
          ).toEqual([]);
          expect(
            excesses(
              world,
              entries.filter(({ evicted }) => !evicted),
            ),
          ).toEqual([]);
          for (const { uid, slots } of world.policy.nodeFit ? entries : []) {
            expect(sum(slots.flatMap(({ nodes }) => nodes.map(([, count]) => count)))).toBe(
              snapshot.workloads.get(uid)!.ask.shapes[0]!.count,
            );
          }
          grants += entries.length;
        }),
      ),
      RUNS,
    );
    expect(grants).toBeGreaterThan(1000);
  });

  test("nobody is evicted in vain: each victim is awaited, and whoever awaits it is granted next", async () => {
    let evictions = 0;
    await fc.assert(
      fc.asyncProperty(worlds, (world) => {
        let promised: string[] = [];
        return play({ ...world, policy: { ...world.policy, preemption: true } }, (_, { entries }) => {
          for (const uid of promised) expect(entries.find((entry) => entry.uid === uid && !entry.awaits)).toBeDefined();
          const awaiting = entries.filter(({ awaits }) => awaits);
          promised = awaiting.map(({ uid }) => uid);
          for (const victim of entries.filter(({ evicted }) => evicted)) {
            const evictors = awaiting.filter(({ awaits }) => awaits!.includes(victim.uid));
            expect(evictors).not.toEqual([]);
            if (!world.tree)
              expect(Math.max(...evictors.map(({ priority }) => priority))).toBeGreaterThan(victim.priority);
            // With sums alone, it is plain whether a victim could have been spared.
            if (!world.tree && !world.policy.nodeFit && awaiting.length === 1) {
              expect(excesses(world, [victim, ...entries.filter(({ evicted }) => !evicted)])).not.toEqual([]);
            }
            evictions++;
          }
        });
      }),
      RUNS,
    );
    expect(evictions).toBeGreaterThan(100);
  });

  test("the same input gives the same answer, in any order, and is left as it was", () =>
    fc.assert(
      fc.asyncProperty(worlds, (world) =>
        play(world, (snapshot, decision) => {
          const { workloads, entries, subtrees, clusters } = snapshot;
          const before = JSON.stringify([snapshot, [...workloads]]);
          const reversed = {
            ...snapshot,
            workloads: new Map([...workloads].reverse()),
            entries: entries.toReversed(),
            subtrees: subtrees.toReversed(),
            clusters: clusters.map((view) => ({
              ...view,
              nodes: view.nodes.toReversed(),
              pods: view.pods.toReversed(),
            })),
          };
          expect(outline(decide(reversed))).toEqual(outline(decision));
          expect(JSON.stringify([snapshot, [...workloads]])).toBe(before);
        }),
      ),
      RUNS,
    ));

  test("without preemption, a second pass grants nothing more", () =>
    fc.assert(
      fc.asyncProperty(worlds, (world) =>
        play({ ...world, policy: { ...world.policy, preemption: false } }, (snapshot, { entries, head }) => {
          expect(decide({ ...snapshot, entries, head }).entries).toEqual(entries);
        }),
      ),
      RUNS,
    ));
});
