import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { oneJob } from "../../../test/batch/fixtures.ts";
import { nodeObject, NOW, podObject, snapshotOf, subtreeObject, wrapperObject } from "../../../test/batch/snapshots.ts";
import { decide, type Decision } from "./decide.ts";
import { causeOf } from "./obstacle.ts";
import type { Entry, Snapshot } from "./snapshot.ts";

const GPU = "nvidia.com/gpu";
const RUNS = { seed: 6, numRuns: 400 };

describe("a decision", { timeout: 60_000 }, () => {
  const two = ["n1", "n2"].map((name) => nodeObject(name, { cpu: 4, [GPU]: 4 }));
  const granted = ({ entries }: Decision) =>
    entries.filter(({ awaits, evicted }) => !awaits && !evicted).map(({ uid }) => uid);
  const causes = ({ waits }: Decision) =>
    Object.fromEntries(waits.map(({ workload, obstacle }) => [workload.uid, causeOf(obstacle)]));

  async function after(
    holders: object[],
    newcomers: object[],
    policy = {},
    rest: Partial<Snapshot> = {},
    pods: object[] = [],
  ) {
    const { entries } = decide(await snapshotOf({ nodes: two, wrappers: holders }, policy, rest));
    return decide(
      await snapshotOf({ nodes: two, pods, wrappers: [...holders, ...newcomers] }, policy, { ...rest, entries }),
    );
  }

  test("by default, an endless stream of small jobs does not starve a large one", async () => {
    const big = wrapperObject("big", oneJob("j", 2, 4));
    let entries: Entry[] = [];
    let wrappers = [wrapperObject("first", oneJob("j", 1, 1), { age: 1 }), big];
    let second = 0;
    for (; !entries.some(({ uid }) => uid === "big") && second < 1000; second += 10) {
      wrappers.push(wrapperObject(`small-${second}`, oneJob("j", 1, 1), { age: -second }));
      const now = NOW + second * 1000;
      const ended = entries.filter(({ grantedAt }) => now - grantedAt > 30_000).map(({ uid }) => uid);
      wrappers = wrappers.filter(({ metadata }) => !ended.includes(metadata.uid));
      entries = decide(
        await snapshotOf(
          { nodes: two, wrappers },
          {},
          { now, entries: entries.filter(({ uid }) => !ended.includes(uid)) },
        ),
      ).entries;
    }
    expect(second).toSatisfy((waited: number) => waited > 300 && waited < 360);
  });

  test("a reservation closes only what is short, and not to a job whose limit ends in time", async () => {
    const limited = (limit: number) => ({ schedulingSpec: { dispatchDuration: { limit } } });
    const status = { controllerfirstdispatchtimestamp: new Date(NOW).toISOString() };
    const decision = await after(
      [wrapperObject("holder", oneJob("j", 1, { [GPU]: 4 }, limited(100)), { status })],
      [
        wrapperObject("head", oneJob("j", 2, { cpu: 1, [GPU]: 4 }), { age: 400 }),
        wrapperObject("open-ended", oneJob("j", 1, { [GPU]: 1 })),
        wrapperObject("long", oneJob("j", 1, { [GPU]: 1 }, limited(101))),
        wrapperObject("short", oneJob("j", 1, { [GPU]: 1 }, limited(99))),
        wrapperObject("cpu-only", oneJob("j", 1, 1)),
      ],
    );
    expect(granted(decision)).toEqual(["holder", "cpu-only", "short"]);
    expect(causes(decision)).toEqual({ head: `capacity/${GPU}`, "open-ended": "behind", long: "behind" });
  });

  test("a head that needs two resources does not lose one while it waits for the other", async () => {
    const decision = await after(
      [wrapperObject("holder", oneJob("j", 1, { [GPU]: 1 }))],
      [
        wrapperObject("head", oneJob("j", 2, { cpu: 3, [GPU]: 4 }), { age: 400 }),
        ...[3, 2, 1].map((age) => wrapperObject(`cpu-${age}`, oneJob("j", 1, 1), { age })),
      ],
    );
    expect(granted(decision)).toEqual(["holder", "cpu-3", "cpu-2"]);
    expect(causes(decision)).toEqual({ head: `capacity/${GPU}`, "cpu-1": "behind" });
  });

  test("a head does not lose its quota while it waits for room", async () => {
    const subtrees = [subtreeObject("root", "", { cpu: 3 }), subtreeObject("default", "root", { cpu: 3 })];
    const newcomers = [
      wrapperObject("head", oneJob("j", 2, { cpu: 1, [GPU]: 4 }), { age: 400 }),
      ...[2, 1].map((age) => wrapperObject(`cpu-${age}`, oneJob("j", 1, 1), { age })),
    ];
    const decision = await after([wrapperObject("holder", oneJob("j", 1, { [GPU]: 1 }))], newcomers, {}, { subtrees });
    expect(causes(decision)).toEqual({ head: `capacity/${GPU}`, "cpu-1": "behind" });
  });

  test("a head that is pinned to a node closes that node alone", async () => {
    const nodes = ["n1", "n2"].map((name) => nodeObject(name, { cpu: 4, [GPU]: 4 }, { name }));
    const pinned = { schedulingSpec: { nodeSelector: { name: "n1" } } };
    const wrappers = [
      wrapperObject("holder", oneJob("j", 1, 3, pinned), { age: 500 }),
      wrapperObject("head", oneJob("j", 1, { cpu: 4, [GPU]: 4 }, pinned), { age: 400 }),
      wrapperObject("anywhere", oneJob("j", 1, 1), { age: 3 }),
      wrapperObject("same-node", oneJob("j", 1, 1, pinned), { age: 2 }),
      wrapperObject("its-gpu", oneJob("j", 1, { [GPU]: 1 }, pinned), { age: 1 }),
    ];
    const decision = decide(await snapshotOf({ nodes, wrappers }));
    expect(causes(decision)).toEqual({ head: "nodes", "same-node": "behind", "its-gpu": "behind" });
    expect(decision.entries[1]).toMatchObject({ uid: "anywhere", slots: [{ nodes: [["n2", 1]] }] });
  });

  test("quota is not reclaimed from a member that cannot be reached", async () => {
    const subtrees = [
      subtreeObject("root", "", { cpu: 4 }),
      subtreeObject("a", "root", { cpu: 4 }),
      subtreeObject("b", "root", { cpu: 0 }),
    ];
    const inLeaf = (name: string, t: string) => wrapperObject(name, oneJob("j", 1, 2), { labels: { t } });
    const holders = [inLeaf("near", "b"), inLeaf("remote", "b")];
    const entries = (await after([], holders, {}, { subtrees })).entries.map((entry) =>
      entry.uid === "remote" ? { ...entry, cluster: "down" } : entry,
    );
    const world = { nodes: two, wrappers: [...holders, inLeaf("owner", "a")] };
    const decision = decide(await snapshotOf(world, { preemption: true }, { subtrees, entries }));
    expect(decision.entries.find(({ uid }) => uid === "owner")?.awaits).toEqual(["near"]);
  });

  test("one that only foreign pods keep out, or its own hard quota, holds nobody else up", async () => {
    const subtrees = [
      subtreeObject("root", "", { cpu: 20 }),
      subtreeObject("a", "root", { cpu: 2 }, true),
      subtreeObject("default", "root", {}),
    ];
    const inA = (name: string, cpu: number, age: number) =>
      wrapperObject(name, oneJob("j", 1, cpu), { age, labels: { t: "a" } });
    const newcomers = [
      wrapperObject("big", oneJob("j", 2, 4), { age: 900 }),
      inA("head", 2, 800),
      inA("mate", 1, 0),
      wrapperObject("other", oneJob("j", 1, 1)),
    ];
    const decision = await after([inA("holder", 1, 0)], newcomers, {}, { subtrees }, [
      podObject("agent", "n1", { cpu: "100m" }),
    ]);
    expect(causes(decision)).toEqual({ big: "capacity/cpu", head: "quota/t/a/cpu", mate: "behind" });
  });

  test("a holder is charged for its pods if they ask for more, and a pod bound elsewhere frees its slot", async () => {
    const holder = wrapperObject("holder", oneJob("j", 1, 3));
    const pod = (cpu: number) => [podObject("p", "n2", { cpu }, { "batch.watchbill.dev/uid": "holder" })];
    const next = [wrapperObject("next", oneJob("j", 1, 4)), wrapperObject("then", oneJob("j", 1, 1))];
    expect(granted(await after([holder], next, {}, {}, pod(3)))).toEqual(["holder", "next", "then"]);
    expect(causes(await after([holder], next, {}, {}, pod(4)))).toEqual({ then: "capacity/cpu" });
  });

  test("a broken tree blocks only those who need the broken part", async () => {
    const node = (name: string, parent: string, cpu: unknown = 4) => subtreeObject(name, parent, { cpu });
    const subtrees = [
      node("root", ""),
      node("good", "root"),
      node("orphan", "gone"),
      node("x", "y"),
      node("y", "x"),
      node("loop", "x"),
      node("odd", "root", "many"),
    ];
    const wrappers = ["good", "orphan", "loop", "odd", "root"].map((t) =>
      wrapperObject(t, oneJob("j", 1, 1), { labels: { t } }),
    );
    expect(causes(await after([], wrappers, {}, { subtrees }))).toEqual({
      orphan: "quota/t: the node gone is missing",
      loop: "quota/t: the node x is its own ancestor",
      odd: expect.stringContaining("the node odd has a bad quota"),
      root: "quota/t: it has no leaf root",
    });
    const twoRoots = await after([], wrappers.slice(0, 1), {}, { subtrees: [...subtrees, node("second", "")] });
    expect(causes(twoRoots)).toEqual({ good: expect.stringContaining("more than one root") });
  });

  test("a borrower that was evicted cannot take the owner's quota back, whatever its priority", async () => {
    const subtrees = [
      subtreeObject("root", "", { cpu: 6 }),
      subtreeObject("a", "root", { cpu: 2 }),
      subtreeObject("b", "root", { cpu: 4 }),
    ];
    const owner = wrapperObject("owner", oneJob("j", 1, 1), { labels: { t: "a" } });
    const borrower = wrapperObject("borrower", oneJob("j", 2, 3, { priority: 100 }), { labels: { t: "b" } });
    expect(causes(await after([borrower], [owner], { preemption: true }, { subtrees }))).toEqual({ owner: "victims" });
    expect(causes(await after([owner], [borrower], { preemption: true }, { subtrees }))).toEqual({
      borrower: "quota/t/root/cpu",
    });
  });

  test("a malformed wrapper harms no other", () =>
    fc.assert(
      fc.asyncProperty(
        fc.constantFrom(
          "containers",
          "initContainers",
          "tolerations",
          "affinity",
          "nodeSelector",
          "overhead",
          "resources",
        ),
        fc.jsonValue(),
        async (field, value) => {
          const spec: any = oneJob("j", 1, 1);
          spec.resources.GenericItems[0].generictemplate.spec.template.spec[field] = value;
          expect(
            granted(
              await after([], [wrapperObject("odd", spec), wrapperObject("good", oneJob("j", 1, 1), { age: 1 })]),
            ),
          ).toContain("good");
        },
      ),
      RUNS,
    ));
});
