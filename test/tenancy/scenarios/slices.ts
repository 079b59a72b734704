import { describe, expect, test } from "vitest";
import { Slice, SliceClaim, SubNamespace, Tenant } from "../../../functions/tenancy/kinds.ts";
import { Namespace, Node, Pod, type Key } from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { eventually } from "../eventually.ts";
import { at, FREE, inSeconds, nodesIn, OWNER, pod, SELECTOR, SHARED_NODES, units, workspace } from "../manifests.ts";
import { pack, refused } from "../pack.ts";

const addNodes = (zone: string) => Promise.all([1, 2, 3].map((n) => pack.addNode(`${zone}-n${n}`, zone)));
const claim = (tenant: string, name: string, slicename: string, count: number, more: object = {}) =>
  pack.kube.create(SliceClaim, at(tenant, name), { spec: { slicename, ...nodesIn(tenant, count), ...more } });
const isTerminating = async (key: Key) => !!(await pack.kube.get(Pod, key))!.metadata.deletionTimestamp;
const selectorOf = async (name: string) => (await pack.kube.get(Namespace, name))!.metadata.annotations![SELECTOR];

/** Each node of a zone as `access slice reservation`. */
async function nodesOf(zone: string) {
  const nodes = (await pack.kube.list(Node)).filter(({ metadata }) => metadata.labels?.zone === zone);
  return nodes.map(({ metadata }) =>
    Object.keys(FREE)
      .map((key) => metadata.labels![key])
      .join(" "),
  );
}
const UNHELD = "public none none";

describe("a slice", () => {
  test("18: is reserved for its claim, private while a workspace pays for it, and taken away cleanly", async () => {
    await Promise.all([pack.establishWithQuota("farm"), addNodes("farm"), pack.kube.create(Namespace, "outsider")]);
    const c1 = at("farm", "c1");
    await claim("farm", "c1", "s1", 2);
    await pack.reaches(SliceClaim, c1, { state: "Bound" });
    await pack.reaches(Slice, "s1", { state: "Bound" });
    expect(await nodesOf("farm")).toEqual(["public none s1", "public none s1", UNHELD]);
    const pods = [at("outsider", "on"), at("outsider", "off"), at("kube-system", "agent")];
    for (const key of pods)
      await pack.kube.create(Pod, key, pod({ nodeName: key.name === "off" ? "farm-n3" : "farm-n1" }));

    // The allocation that a tenant gives is not the price.
    const gpu = await pack.carve("farm", "gpu", workspace(0, { sliceclaim: "c1" }));
    await pack.reaches(SliceClaim, c1, { state: "Employed" });
    await pack.reaches(Slice, "s1", { state: "Provisioned" });
    const allocation = async () =>
      (await pack.kube.get(SubNamespace, at("farm", "gpu")))!.spec.workspace!.resourceallocation;
    expect([await allocation(), await pack.limits("farm"), await pack.limits(gpu)]).toEqual([4, 4, 4].map(units));
    expect(await nodesOf("farm")).toEqual(["private s1 s1", "private s1 s1", UNHELD]);
    expect(await Promise.all(pods.map(isTerminating))).toEqual([true, false, false]);
    expect((await pack.kube.get(Pod, pods[0]!))!.metadata).toMatchObject({ deletionGracePeriodSeconds: 60 });
    expect(await selectorOf(gpu)).toBe("edge-net.io/access=private,edge-net.io/slice=s1");
    await pack.carve("farm", "second", workspace(undefined, { sliceclaim: "c1" }), { state: "Failure" });
    await pack.kube.delete(SubNamespace, at("farm", "second"));
    const again = await pack.as(OWNER).patch(SubNamespace, at("farm", "gpu"), { spec: workspace(0) });
    expect(again.object.spec.workspace.resourceallocation).toEqual(units(4));

    const inner = await pack.carve(gpu, "inner", workspace(1));
    const { spec } = await pack.kube.create(Pod, at(inner, "job"), pod());
    expect([spec!.nodeSelector!["edge-net.io/slice"], spec!.runtimeClassName]).toEqual(["s1", undefined]);
    await pack.kube.delete(Slice, "s1");
    await eventually(() => pack.kube.get(Slice, "s1")).toBeUndefined();
    // The name is free again, so no namespace may still select it.
    expect(await Promise.all([gpu, inner].map(selectorOf))).toEqual([SHARED_NODES, SHARED_NODES]);
    expect([await nodesOf("farm"), await pack.kube.list(Pod, inner)]).toEqual([Array(3).fill(UNHELD), []]);
    await pack.reaches(SliceClaim, c1, { state: "Failure" });
    await pack.reaches(SubNamespace, at("farm", "gpu"), { state: "Failure", message: "Slice Unready" });
    await eventually(() => Promise.all(["farm", gpu, inner].map(pack.limits))).toEqual([8, 0, 0].map(units));
    expect(await pack.phaseOf(gpu)).toBe("Active");
  });

  test("19: holds all its nodes or none, and gets them when they come free", async () => {
    await addNodes("pool");
    await Promise.all(["pool-a", "pool-b"].map((name) => pack.kube.create(Slice, name, { spec: nodesIn("pool", 2) })));
    await eventually(async () => (await nodesOf("pool"))[0]).toMatch("pool-");
    const [first, second] = (await nodesOf("pool"))[0]!.endsWith("a") ? ["pool-a", "pool-b"] : ["pool-b", "pool-a"];
    await pack.reaches(Slice, first!, { state: "Reserved" });
    await pack.reaches(Slice, second!, { state: "Failure", message: "There are no adequate resources to slice" });
    expect(await nodesOf("pool")).toEqual([`public none ${first}`, `public none ${first}`, UNHELD]);
    await pack.kube.delete(Slice, first!);
    await pack.reaches(Slice, second!, { state: "Reserved" });
  });

  test("20: takes nodes of the right size, within the namespace's limits, until it expires", async () => {
    await Promise.all([
      pack.establishWithQuota("sized"),
      pack.addNode("sized-n1", "sized", { ...units(2), cpu: "16" }),
      pack.addNode("sized-n2", "sized", { ...units(2), memory: "512Mi" }),
      pack.addNode("sized-n3", "sized"),
    ]);
    await claim("sized", "a", "small", 1);
    await pack.reaches(SliceClaim, at("sized", "a"), { state: "Bound" });
    expect(await nodesOf("sized")).toEqual([UNHELD, UNHELD, "public none small"]);
    // Four would fit alone, but not beside the first.
    for (const count of [5, 4]) {
      await claim("sized", `b${count}`, `large${count}`, count);
      await pack.reaches(SliceClaim, at("sized", `b${count}`), {
        state: "Failure",
        message: "Insufficient quota at the parent",
      });
      expect(await pack.kube.get(Slice, `large${count}`)).toBeUndefined();
    }
    await pack.kube.patch(SliceClaim, at("sized", "a"), { spec: { expiry: inSeconds(1) } });
    await eventually(async () => [
      await pack.kube.get(Slice, "small"),
      await pack.kube.get(SliceClaim, at("sized", "a")),
    ]).toEqual([undefined, undefined]);
    expect(await nodesOf("sized")).toEqual(Array(3).fill(UNHELD));
    await pack.reaches(SliceClaim, at("sized", "b4"), { state: "Requested" });
    await pack.kube.delete(Tenant, "sized");
    await eventually(() => pack.kube.get(Slice, "large4")).toBeUndefined();
  });

  test("costs what its nodes have, and is given up with its pods when it loses a node", async () => {
    const budget = (cpus: number) => ({ "requests.cpu": cpus });
    await Promise.all([
      pack.establish("thin"),
      pack.createQuota("thin", { claim: { initial: { resourcelist: budget(3) } } }),
      addNodes("thin"),
    ]);
    const key = at("thin", "c");
    await claim("thin", "c", "thin", 2, { nodeselector: { ...nodesIn("thin", 2).nodeselector, resources: {} } });
    await pack.reaches(SliceClaim, key, { state: "Failure", needs: units(4) });
    await eventually(() => pack.kube.get(Slice, "thin")).toBeUndefined();
    expect(await nodesOf("thin")).toEqual(Array(3).fill(UNHELD));
    expect((await pack.kube.get(SliceClaim, key))!.metadata.ownerReferences).toBeUndefined();

    await pack.setBudget("thin", budget(5));
    const child = await pack.carve("thin", "w", workspace(undefined, { sliceclaim: "c" }));
    await pack.reaches(Slice, "thin", { state: "Provisioned" });
    expect(await pack.limits("thin")).toEqual({ "requests.cpu": "1" });

    const pods = ["thin-n1", "thin-n2"].map((name) => at(child, name));
    for (const { name } of pods) {
      await pack.kube.create(Pod, at(child, name), pod());
      const body = JSON.stringify({ metadata: { name }, target: { name } });
      await pack.kube.api.json({ method: "POST", path: `/api/v1/namespaces/${child}/pods/${name}/binding`, body });
    }
    await pack.kube.patch(Node, "thin-n1", { metadata: { labels: { zone: "moved" } } });
    await pack.reaches(Slice, "thin", { cleared: ["thin-n2", "thin-n3"] });
    expect(await Promise.all(pods.map(isTerminating))).toEqual([true, false]);
    await pack.kube.delete(Node, "thin-n3");
    await eventually(() => isTerminating(pods[1]!)).toBe(true);
  });

  test("17: that was made by hand is frozen, serves one claim, and outlives it", async () => {
    await Promise.all([pack.establish("hand"), addNodes("hand")]);
    const patch = (change: object) => pack.admin().patch(Slice, "made", change);
    await pack.kube.create(Slice, "made", { spec: nodesIn("hand", 1) });
    await pack.reaches(Slice, "made", { state: "Reserved" });
    expect(await patch({ spec: { nodeselector: { nodecount: 2 } } })).toMatchObject(
      refused("spec.nodeselector.nodecount"),
    );
    await claim("hand", "unlike", "made", 2);
    await claim("hand", "c", "made", 1);
    await pack.reaches(SliceClaim, at("hand", "c"), { state: "Bound" });
    await claim("hand", "late", "made", 1);
    for (const name of ["unlike", "late"]) {
      await pack.reaches(SliceClaim, at("hand", name), { state: "Failure", message: "Slice binding failed" });
      await pack.kube.delete(SliceClaim, at("hand", name));
    }
    expect(await patch({ metadata: { labels: { team: "x" } } })).toMatchObject(ALLOWED);
    expect(await patch({ spec: { claimref: null } })).toMatchObject(refused("spec.claimref"));
    expect(await pack.admin().patch(SliceClaim, at("hand", "c"), { spec: { slicename: "s1" } })).toMatchObject(
      refused("spec.slicename"),
    );

    const child = await pack.carve("hand", "s", { subtenant: { owner: { email: OWNER }, sliceclaim: "c" } });
    await pack.reaches(Slice, "made", { state: "Provisioned" });
    expect(await selectorOf(child)).toMatch("slice=made");
    await pack.kube.delete(SubNamespace, at("hand", "s"));
    await pack.reaches(Slice, "made", { state: "Bound" });
    expect(await nodesOf("hand")).toEqual(["public none made", UNHELD, UNHELD]);
    await pack.createQuota("hand", { claim: { initial: { resourcelist: units(1) } } });
    await pack.reaches(SliceClaim, at("hand", "c"), { state: "Failure" });
    await pack.reaches(Slice, "made", { state: "Reserved" });
    await pack.setBudget("hand", units(2));
    await pack.reaches(Slice, "made", { state: "Bound" });
    await pack.kube.delete(SliceClaim, at("hand", "c"));
    expect((await pack.reaches(Slice, "made", { state: "Reserved" })).spec.claimref).toBeUndefined();
  });
});
