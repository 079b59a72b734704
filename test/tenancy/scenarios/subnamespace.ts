import { describe, expect, test } from "vitest";
import { SubNamespace, Tenant, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import { childNameOf } from "../../../functions/tenancy/subnamespace/spec.ts";
import { Namespace, Pod, ResourceQuota } from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { watchbill } from "../../support/replica.ts";
import { eventually } from "../eventually.ts";
import { at, OWNER, pod, SELECTOR, SHARED_NODES, subtenant, units, workspace } from "../manifests.ts";
import { pack, refused } from "../pack.ts";

const INSUFFICIENT = { state: "Failure", message: "Insufficient quota at the parent" };
const NAME_TAKEN = { state: "Failure", message: "Name is not available. Please choose another one." };
const limitsOf = (...namespaces: string[]) => Promise.all(namespaces.map(pack.limits));
const resize = (namespace: string, name: string, size: number) =>
  pack.kube.patch(SubNamespace, at(namespace, name), { spec: workspace(size) });

describe("a workspace", () => {
  test("7: takes its budget from its parent's, and shows where that has gone", async () => {
    await pack.establishWithQuota("lab");
    await pack.carve("lab", "team", workspace(6), { state: "Established", child: "team-d6a0304" });
    await pack.carve("team-d6a0304", "dev", workspace(1), { state: "Established", child: "dev-2c280503" });
    expect(await limitsOf("lab", "team-d6a0304", "dev-2c280503")).toEqual([2, 5, 1].map(units));

    const [lab, dev] = await Promise.all(
      ["lab", "dev-2c280503"].map(async (name) => (await pack.kube.get(Namespace, name))!),
    );
    expect(dev!.metadata.annotations?.[SELECTOR]).toBe(SHARED_NODES);
    expect(dev!.metadata.ownerReferences).toMatchObject([
      { kind: "Namespace", name: "team-d6a0304", controller: true },
    ]);
    expect(dev!.metadata.labels).toEqual({
      ...lab!.metadata.labels,
      "kubernetes.io/metadata.name": "dev-2c280503",
      "edge-net.io/generated": "true",
      "edge-net.io/kind": "sub",
      "edge-net.io/owner": "dev",
      "edge-net.io/parent-namespace": "team-d6a0304",
      "lab.tree.edge-net.io/depth": "2",
      "team-d6a0304.tree.edge-net.io/depth": "1",
      "dev-2c280503.tree.edge-net.io/depth": "0",
    });

    await pack.kube.patch(ResourceQuota, at("dev-2c280503", "sub-quota"), { status: { used: { cpu: "500m" } } });
    await pack.kube.patch(ResourceQuota, at("lab", "core-quota"), { status: { used: { cpu: "1" } } });
    const usage = { budget: units(8), granted: units(6), free: { cpu: "1" }, used: { cpu: "1500m" }, namespaces: 3 };
    await pack.reaches(TenantResourceQuota, "lab", { usage });
    await pack.reaches(Tenant, "lab", { workspaces: ["dev-2c280503", "team-d6a0304"] });
    const rows = (await watchbill(pack.cluster, "tree", "lab")).trimEnd().split("\n");
    expect(rows.map((row) => row.split(/(?<=\S) {2,}/))).toEqual([
      ["NAMESPACE", "TYPE", "STATE", "BUDGET", "GRANTED", "USED"],
      ["lab", "tenant", "Established", "cpu=8,memory=8Gi", "cpu=6,memory=6Gi", "cpu=1500m"],
      ["└─ team-d6a0304", "workspace", "Established", "cpu=6,memory=6Gi", "cpu=1,memory=1Gi", "cpu=500m"],
      ["   └─ dev-2c280503", "workspace", "Established", "cpu=1,memory=1Gi", "cpu=0,memory=0", "cpu=500m"],
    ]);
    await expect(watchbill(pack.cluster, "tree", "nobody")).rejects.toThrow('there is no Tenant "nobody"');
  });

  test("8: waits for room, which a sibling gives back only once its pods are gone", async () => {
    await pack.establishWithQuota("queue");
    const a = await pack.carve("queue", "a", workspace(6));
    const b = await pack.carve("queue", "b", workspace(6), { ...INSUFFICIENT, grant: { blockedBy: "cpu" } });
    expect(await pack.phaseOf(b)).toBeUndefined();

    await pack.kube.create(Pod, at(a, "work"), pod());
    await pack.kube.delete(SubNamespace, at("queue", "a"));
    await eventually(() => pack.limits(a)).toEqual(units(0));
    expect([await pack.phaseOf(a), await pack.limits("queue")]).toEqual(["Terminating", units(2)]);
    await pack.kube.delete(Pod, at(a, "work"));
    await pack.reaches(SubNamespace, at("queue", "b"), { state: "Established", failed: 0 });
  });

  test("10: the newest loses its grant in a shortage, with all below it, and gets it back", async () => {
    await pack.establishWithQuota("lean");
    const a = await pack.carve("lean", "a", workspace(3));
    const b = await pack.carve("lean", "b", workspace(3));
    const inner = await pack.carve(b, "inner", workspace(1));
    await pack.setBudget("lean", units(4));
    await pack.reaches(SubNamespace, at("lean", "b"), INSUFFICIENT);
    await eventually(() => limitsOf("lean", a, b, inner)).toEqual([1, 3, 0, 0].map(units));
    expect(await pack.phaseOf(b)).toBe("Active");
    await pack.setBudget("lean", units(8));
    await pack.reaches(SubNamespace, at("lean", "b"), { state: "Established" });
    await eventually(() => limitsOf("lean", a, b, inner)).toEqual([2, 3, 2, 1].map(units));
  });

  test("11: gets 0 of what it leaves out, and must ask for something", async () => {
    await pack.establishWithQuota("partial");
    const a = await pack.carve("partial", "a", { workspace: { resourceallocation: { cpu: 1, pods: 5 } } });
    expect(await pack.limits(a)).toEqual({ cpu: "1", memory: "0", pods: "5" });
    await pack.carve("partial", "b", workspace(), INSUFFICIENT);
    const negative = { spec: { workspace: { resourceallocation: { cpu: -1 } } } };
    expect(await pack.admin().create(SubNamespace, at("partial", "c"), negative)).toMatchObject(
      refused("spec.workspace.resourceallocation.cpu: expected a quantity of 0 or more"),
    );
  });

  test("keeps its grant when an increase is refused, and cannot take what pods use", async () => {
    await pack.establishWithQuota("busy");
    const a = await pack.carve("busy", "a", workspace(2));
    const use = (cpu: string) =>
      pack.kube.patch(ResourceQuota, at("busy", "core-quota"), { status: { used: { cpu } } });
    await use("5");
    await resize("busy", "a", 4);
    await pack.reaches(SubNamespace, at("busy", "a"), INSUFFICIENT);
    expect(await limitsOf("busy", a)).toEqual([6, 2].map(units));
    await use("4");
    await eventually(() => limitsOf("busy", a)).toEqual([4, 4].map(units));

    // What its own pods use cannot be spent again.
    const inChild = (status: object) => pack.kube.patch(ResourceQuota, at(a, "sub-quota"), { status });
    await inChild({ used: { cpu: "3" } });
    await resize("busy", "a", 1);
    await eventually(() => limitsOf("busy", a)).toEqual([{ ...units(7), cpu: "5" }, units(1)]);
    await inChild({ used: { cpu: "1" } });
    await eventually(() => limitsOf("busy", a)).toEqual([7, 1].map(units));
  });

  test("is counted when a budget comes later, and when the ledger is lost, and keeps its finalizer", async () => {
    await pack.establish("late");
    const [a, open] = [await pack.carve("late", "a", workspace(3)), await pack.carve("late", "open", workspace())];
    expect(await limitsOf(a, open)).toEqual([units(3), undefined]);
    await pack.createQuota("late");
    await eventually(() => limitsOf("late", a, open)).toEqual([5, 3, 0].map(units));
    await pack.kube.delete(ResourceQuota, at("late", "core-quota"));
    await eventually(() => pack.limits("late")).toEqual(units(5));

    await pack.as(OWNER).patch(SubNamespace, at("late", "a"), { metadata: { finalizers: null } });
    expect((await pack.kube.get(SubNamespace, at("late", "a")))!.metadata.finalizers).toEqual(["edge-net.io/cleanup"]);
    await pack.kube.delete(TenantResourceQuota, "late");
    await eventually(() => limitsOf("late", a, open)).toEqual([undefined, units(3), undefined]);
  });

  test("16: whose name collides with another tenant's never touches that namespace", async () => {
    await Promise.all([pack.establish("aca"), pack.establish("bab")]);
    await Promise.all(
      ["aca", "bab"].map((name) => pack.kube.create(SubNamespace, at(name, "x"), { spec: workspace() })),
    );
    await eventually(() => pack.phaseOf("x-56b01cb")).toBe("Active");
    const namespace = (await pack.kube.get(Namespace, "x-56b01cb"))!;
    const [winner, loser] =
      namespace.metadata.labels!["edge-net.io/tenant"] === "aca" ? ["aca", "bab"] : ["bab", "aca"];
    await pack.reaches(SubNamespace, at(winner!, "x"), { state: "Established" });
    await pack.reaches(SubNamespace, at(loser!, "x"), NAME_TAKEN);
    await pack.kube.delete(SubNamespace, at(loser!, "x"));
    await eventually(() => pack.kube.list(SubNamespace, loser)).toEqual([]);
    expect(await pack.kube.get(Namespace, "x-56b01cb")).toEqual(namespace);
  });

  test("in a federation is named after the cluster, and is made again if deleted by hand", async () => {
    await pack.establish("union");
    await pack.carve("union", "f", workspace(1, { scope: "federation" }));
    const child = (await pack.kube.get(SubNamespace, at("union", "f")))!.status!.child!;
    expect(child).toMatch(`${(await pack.kube.get(Namespace, "kube-system"))!.metadata.uid}-f-`);
    await pack.kube.delete(Namespace, child);
    await pack.reaches(SubNamespace, at("union", "f"), { state: "Reconciliation" });
    await pack.finishDeleting(child);
    await pack.reaches(SubNamespace, at("union", "f"), { state: "Established" });
    expect(await pack.limits(child)).toEqual(units(1));
  });
});

describe("a subtenant", () => {
  test("14: is closed to its parent's users, divides its own budget, and gives it back", async () => {
    await pack.establishWithQuota("seller");
    const carol = "carol@example.org";
    const resale = await pack.carve("seller", "resale", subtenant(4, carol));
    expect(await limitsOf("seller", resale)).toEqual([4, 4].map(units));
    const mayList = (name: string) => pack.can(name, { verb: "list", resource: "pods", namespace: resale });
    await eventually(() => Promise.all([carol, OWNER].map(mayList))).toEqual([true, false]);

    expect(await pack.as(carol).create(SubNamespace, at(resale, "w"), { spec: workspace(1) })).toMatchObject(ALLOWED);
    const inner = (await pack.reaches(SubNamespace, at(resale, "w"), { state: "Established" })).status!.child!;
    expect(await pack.limits(resale)).toEqual(units(3));
    expect((await pack.kube.get(TenantResourceQuota, resale))!.spec.claim).toEqual({
      initial: { resourcelist: units(4) },
    });

    await pack.kube.patch(SubNamespace, at("seller", "resale"), { spec: subtenant(2, carol) });
    await eventually(() => limitsOf("seller", resale, inner)).toEqual([6, 1, 1].map(units));
    await pack.kube.delete(SubNamespace, at("seller", "resale"));
    await eventually(() => pack.limits("seller")).toEqual(units(8));
    expect(await Promise.all([resale, inner].map(pack.phaseOf))).toEqual(["Terminating", "Terminating"]);
    expect(await pack.kube.get(Tenant, resale)).toBeUndefined();
  });

  test("never gets a budget that was prepared for another Tenant of its name", async () => {
    const name = childNameOf({ metadata: at("grabby", "s"), spec: {} } as SubNamespace, "");
    await Promise.all([pack.establishWithQuota("grabby"), pack.createQuota(name)]);
    await pack.carve("grabby", "s", subtenant(6, OWNER), NAME_TAKEN);
    // Nor does it keep its parent's.
    await eventually(() => pack.limits("grabby")).toEqual(units(2));
    await pack.setBudget("grabby", units(4));
    await eventually(() => pack.limits("grabby")).toEqual(units(4));
    await pack.kube.delete(SubNamespace, at("grabby", "s"));
    await eventually(() => pack.kube.list(SubNamespace, "grabby")).toEqual([]);
    expect([await pack.kube.get(Tenant, name), await pack.kube.get(TenantResourceQuota, name)]).toEqual([
      undefined,
      expect.anything(),
    ]);
  });
});
