import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { AppWrapper, McadQuotaSubtree, QuotaSubtree } from "../../../functions/batch/public.ts";
import { Job, Pod } from "../../../shared/index.ts";
import { oneJob, wrapping } from "../fixtures.ts";
import { eventually } from "../pack.ts";
import { annotate, conditionsOf, DRAIN, exists, pack } from "./scene.ts";

describe("with quota and a head of line", () => {
  const settings = {
    quotaEnabled: true,
    headOfLineHoldingTime: 2,
    namespaceLimits: { team: { maxPriority: 5, leaves: { t: ["a"] } } },
  };
  const leaves = { namespace: "kube-system", name: "leaves" };
  const inLeaf = (t: string) => ({ labels: { t } });
  const node = (name: string, cpu: number, hardLimit = false) => ({ name, quotas: { hardLimit, requests: { cpu } } });
  const children = (a: number) => [node("a", a, true), node("b", 4), node("default", 0)];

  async function plantTree() {
    const metadata = { labels: { tree: "t" } };
    await pack.kube.create(
      McadQuotaSubtree,
      { ...leaves, name: "root" },
      { metadata, spec: { children: [node("root", 6)] } },
    );
    await pack.kube.create(QuotaSubtree, leaves, { metadata, spec: { parent: "root", children: children(2) } });
    await eventually(() => pack.status(leaves, QuotaSubtree), { children: { length: 3 } });
  }

  beforeAll(async () => {
    await pack.reset();
    await pack.restart(settings);
  });
  afterEach(() => pack.reset());

  test("9. the head holds the line for its time", async () => {
    await pack.start("holder", oneJob("holder", 1, 4));
    const { metadata } = await pack.submit("big", oneJob("big", 2, 4));
    await pack.reaches("big", { queuejobstate: "HeadOfLine" });
    await pack.submit("small", oneJob("small", 1, 1));
    await pack.reaches("small", { queuejobstate: "Queueing" });
    await pack.runs("small");
    await pack.reaches(metadata, { queuejobstate: "Backoff" });
    const [big, small] = [await pack.status("big"), await pack.status("small")];
    const held = Date.parse(small!.controllerfirstdispatchtimestamp!) - Date.parse(big!.controllerfirsttimestamp!);
    expect(held).toSatisfy((ms: number) => ms >= 2000 && ms <= 4000);
  });

  test("17. a hard quota holds, across a restart, until it is raised", async () => {
    await plantTree();
    await pack.start("first", oneJob("first", 1, 2), inLeaf("a"));
    await pack.submit("second", oneJob("second", 1, 2), inLeaf("a"));
    await pack.submit("lost", oneJob("lost", 1, 1), inLeaf("nope"));
    await Promise.all([pack.waits("second", /quota t\/a: 2 needed, 0 free/), pack.waits("lost", /no leaf nope/)]);
    expect(await conditionsOf("second")).toContain("Backoff quota limit exceeded");
    await pack.start("bare", oneJob("bare", 1, 1));
    expect((await pack.kube.get(AppWrapper, "bare"))?.metadata.labels).toEqual({ t: "default" });
    const used = (name: string, cpu: string) => ({ name, path: `/root/${name}`, allocated: { requests: { cpu } } });
    await pack.reaches(
      leaves,
      {
        totalAllocation: { allocated: { requests: { cpu: "3" } } },
        children: [used("a", "2"), used("b", "0"), used("default", "1")],
      },
      QuotaSubtree,
    );
    await expect(pack.kube.patch(AppWrapper, "first", { metadata: inLeaf("b") })).rejects.toThrow(
      "the label t cannot change",
    );
    await expect(
      pack.submit({ namespace: "team", name: "w" }, wrapping([], { priority: 6 }), inLeaf("b")),
    ).rejects.toThrow(/at most 5.*must be one of a/);

    await pack.reaches("second", { waitingFor: "quota/t/a/cpu" });
    const before = await pack.kube.list(AppWrapper);
    await pack.restart({ quotaEnabled: true });
    await sleep(700);
    expect(await pack.kube.list(AppWrapper)).toEqual(before);
    await pack.kube.patch(QuotaSubtree, leaves, { spec: { children: children(4) } });
    await pack.runs("second");
    await pack.kube.patch(QuotaSubtree, leaves, { spec: { children: children(2) } });
  });

  test("18. a borrower keeps what it has, unless there is preemption", async () => {
    await pack.start("borrower", oneJob("borrower", 2, 3, { priority: 100 }), inLeaf("b"));
    await pack.submit("owner", oneJob("owner", 1, 1), inLeaf("a"));
    await pack.waits("owner", /quota t\/root: 1 needed, 0 free/);
    await pack.restart({ quotaEnabled: true, preemption: true });
    await pack.runs("owner");
    await pack.waits("borrower", /evicted for default\/owner/);

    await annotate(QuotaSubtree, leaves, { [DRAIN]: "a" });
    await pack.waits("owner", /quota t\/a is on hold/);
    await pack.kube.delete(QuotaSubtree, leaves);
    await pack.kube.delete(McadQuotaSubtree, { ...leaves, name: "root" });
  });

  test("16. preemption evicts the least, waits for its pods, and keeps the room", async () => {
    await pack.start("lo", oneJob("lo", 1, 4, { priority: 1 }));
    await pack.start("mid", oneJob("mid", 1, 4, { priority: 5 }));
    await pack.addPodOf("lo", "lo-0", "n1", { finalizers: ["example.com/slow"] });
    await pack.addPodOf("mid", "mid-0", "n2");
    await pack.submit("vain", oneJob("vain", 3, 4, { priority: 9 }));
    await pack.waits("vain", /can never fit/);
    await pack.runs("lo");

    await pack.submit("hi", oneJob("hi", 1, 4, { priority: 9 }));
    await pack.reaches("lo", { state: "Pending", queuejobstate: "Preempted", canrun: false });
    await eventually(() => exists(Job, "lo"), false);
    await pack.kube.delete(Pod, "lo-0");
    await pack.submit("small", oneJob("small", 1, 1));
    await Promise.all([pack.waits("hi", /waiting for 1 of/), pack.waits("small", /cpu/)]);

    await pack.kube.patch(Pod, "lo-0", { metadata: { finalizers: null } });
    await pack.runs("hi");
    await pack.waits("small", /cpu/);
    expect(await pack.status("lo")).toMatchObject({ queuejobstate: "Backoff", running: 0 });
    expect((await pack.status("lo"))?.numberOfRequeueings ?? 0).toBe(0);
    expect(await pack.status("mid")).toMatchObject({ state: "Running", attempt: 1 });
  });
});
