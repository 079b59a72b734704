import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import {
  NodeContribution,
  Slice,
  SliceClaim,
  SubNamespace,
  Tenant,
  TenantResourceQuota,
} from "../../../functions/tenancy/kinds.ts";
import { ClusterNetworkPolicy } from "../../../functions/tenancy/optional-kinds.ts";
import {
  ClusterRole,
  ConfigMap,
  formatKey,
  Namespace,
  nativeOwnership,
  NetworkPolicy,
  Node,
  Pod,
  ResourceQuota,
  Role,
  RoleBinding,
  Secret,
  type Kind,
} from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { readRuns } from "../../support/streams.ts";
import { contribute, newMachine, tokensOf } from "../contributions.ts";
import { eventually } from "../eventually.ts";
import { follow } from "../follow.ts";
import {
  at,
  baseline,
  inSeconds,
  nodesIn,
  pod,
  PORTS,
  PRIVATE_RANGES,
  tenantSpec,
  units,
  workspace,
} from "../manifests.ts";
import { condition, pack, SETTINGS } from "../pack.ts";

/** EdgeNet's own manifests, where they lie beside this repository. */
const SAMPLES = join(import.meta.dirname, "../../../../shared/samples/edgenet");

test("drift of the shared roles is repaired, and they have no owner", async () => {
  await pack.establish("roles");
  const { rules } = (await pack.kube.get(ClusterRole, "edgenet:tenant-owner"))!;
  await pack.kube.patch(ClusterRole, "edgenet:tenant-owner", { rules: [] });
  await pack.kube.delete(ClusterRole, "edgenet:tenant-admin");
  for (const name of ["edgenet:tenant-owner", "edgenet:tenant-admin"]) {
    await eventually(async () => (await pack.kube.get(ClusterRole, name))?.rules).toEqual(rules);
    const { labels, ownerReferences } = (await pack.kube.get(ClusterRole, name))!.metadata;
    expect({ labels, ownerReferences }).toEqual({ labels: { "edge-net.io/generated": "true" } });
  }
});

test.runIf(existsSync(SAMPLES))("24: EdgeNet's manifests apply unchanged", async () => {
  const apply = (files: string[], ...flags: string[]) =>
    pack.cluster.kubectl(["apply", ...flags, ...files.map((file) => `--filename=${join(SAMPLES, file)}.yaml`)]);
  await apply(["derived/tenant-lip6-lab", "derived/tenantresourcequota-lip6-lab"]);
  await pack.reaches(Tenant, "lip6-lab", { state: "Established" });
  await eventually(() => pack.limits("lip6-lab")).toEqual(units(12));
  await apply(["derived/slice-lip6-lab-netmet", "sliceclaim-netmet", "subnamespace-workspace-netmet"]);
  // Its address is not that of a server of ours, so it is admitted and not stored.
  await apply(["derived/nodecontribution-ple-1"], "--dry-run=server");
  await eventually(() => pack.kube.list(SubNamespace, "lip6-lab")).toEqual([]);
  expect(await pack.kube.get(Namespace, "netmet-2b160592")).toBeUndefined();
});

test("the Antrea policy is skipped until its CRD arrives, then follows the flag and the tenant", async () => {
  const policyCondition = async () => condition((await pack.kube.get(Tenant, "walled"))!, "ClusterNetworkPolicy");
  const tenant = await pack.establish("walled", { clusternetworkpolicy: true });
  expect(await policyCondition()).toMatchObject({ status: "False", reason: "Skipped" });

  await pack.kube.define(ClusterNetworkPolicy, "Cluster");
  await eventually(policyCondition, { timeout: 70_000 }).toMatchObject({ status: "True" });
  const policy = (await pack.kube.get(ClusterNetworkPolicy, "walled"))!;
  const own = (await pack.kube.get(NetworkPolicy, baseline("walled")))!.spec!.ingress![0]!.from!.slice(0, 1);
  expect(nativeOwnership.isController(tenant, policy)).toBe(true);
  expect(policy.spec).toEqual({
    tier: "tenant",
    priority: 5,
    appliedTo: own,
    ingress: [
      { action: "Allow", from: own, ports: PORTS },
      { action: "Drop", from: PRIVATE_RANGES.map((cidr) => ({ ipBlock: { cidr } })), ports: PORTS },
      { action: "Allow", from: [{ ipBlock: { cidr: "0.0.0.0/0" } }], ports: PORTS },
    ],
  });

  await pack.kube.patch(Tenant, "walled", { spec: { clusternetworkpolicy: false } });
  await eventually(policyCondition).toMatchObject({ reason: "NotRequested" });
  expect(await pack.kube.get(ClusterNetworkPolicy, "walled")).toBeUndefined();

  const foreign = await pack.kube.create(ClusterNetworkPolicy, "walled", { spec: { priority: 1 } });
  await pack.kube.patch(Tenant, "walled", { spec: { clusternetworkpolicy: true } });
  await pack.reaches(Tenant, "walled", { state: "Failure" });
  expect(await pack.kube.get(ClusterNetworkPolicy, "walled")).toEqual(foreign);
  await pack.kube.delete(ClusterNetworkPolicy, "walled");
  await pack.reaches(Tenant, "walled", { state: "Established" });

  await pack.kube.delete(Tenant, "walled");
  await eventually(() => pack.kube.get(ClusterNetworkPolicy, "walled")).toBeUndefined();
});

test("9: twenty workspaces at once, while a replica is killed, never overdraw the budget", async () => {
  await pack.establishWithQuota("rush");
  const names = Array.from({ length: 20 }, (_, index) => `rush${index}`);
  const sums: number[] = [];
  const quotas = await follow(pack.kube, ResourceQuota, (all) => {
    const ours = all.filter(({ metadata }) => metadata.namespace!.startsWith("rush"));
    sums.push(ours.reduce((sum, { spec }) => sum + Number(spec!.hard!.cpu), 0));
  });
  await Promise.all(names.map((name) => pack.kube.create(SubNamespace, at("rush", name), { spec: workspace(1) })));
  await pack.replicas.shift()!.kill();

  const states = async () => (await pack.kube.list(SubNamespace, "rush")).map(({ status }) => status?.state).sort();
  await eventually(states).toEqual([...Array(8).fill("Established"), ...Array(12).fill("Failure")]);
  expect(await pack.limits("rush")).toEqual(units(0));
  await eventually(() => sums.at(-1)).toBe(8);
  await quotas.stop();
  expect(Math.max(...sums)).toBe(8);
  await pack.untilAdmitting();
});

test("6, 15, 23: what expires, is deleted or slips in while the pack is down is dealt with when it returns", async () => {
  await Promise.all(["burst", "away", "unseen", "spoilt"].map((name) => pack.establishWithQuota(name)));
  const children = await Promise.all(["tmp", "a"].map((name) => pack.carve("away", name, workspace(1))));
  const burst = { claim: { burst: { resourcelist: units(4) } }, drop: { fee: { resourcelist: { cpu: "500m" } } } };
  await pack.kube.patch(TenantResourceQuota, "burst", { spec: burst });
  await eventually(() => pack.limits("burst")).toEqual({ cpu: "11500m", memory: "12Gi" });
  const expiry = inSeconds(4);
  await pack.kube.patch(TenantResourceQuota, "burst", { spec: { claim: { burst: { expiry } } } });
  await pack.kube.patch(SubNamespace, at("away", "tmp"), { spec: { expiry } });

  // Killed replicas leave their webhooks behind, and those concern tenants only.
  await Promise.all(pack.replicas.splice(0).map((replica) => replica.kill()));
  await pack.kube.create(Namespace, "bystander");
  await pack.kube.create(Pod, "bystander", pod());
  await pack.addNode("bystander", "elsewhere");
  await expect(pack.kube.create(Pod, at("burst", "held"), pod())).rejects.toThrow("failed calling webhook");
  await pack.kube.delete(SubNamespace, at("away", "a"));
  await pack.kube.delete(Tenant, "unseen");

  await pack.cluster.kubectl([
    "delete",
    "validatingwebhookconfiguration,mutatingwebhookconfiguration",
    "watchbill-campus",
  ]);
  await eventually(() => pack.admin().create(Tenant, "kube-future", { spec: tenantSpec("") })).toMatchObject(ALLOWED);
  await pack.setBudget("spoilt", { cpu: "lots" });
  const negative = { spec: workspace(undefined, { resourceallocation: { cpu: -1 } }) };
  await eventually(() => pack.admin().create(SubNamespace, at("away", "minus"), negative)).toMatchObject(ALLOWED);
  await pack.start();

  await eventually(() => pack.limits("burst")).toEqual({ cpu: "7500m", memory: "8Gi" });
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(expiry));
  await eventually(async () => (await pack.kube.get(TenantResourceQuota, "burst"))!.spec.claim).toEqual({
    initial: expect.anything(),
  });
  await pack.reaches(TenantResourceQuota, "burst", { state: "Applied" });
  await eventually(() => pack.kube.list(SubNamespace, "away")).toMatchObject([{ metadata: { name: "minus" } }]);
  await eventually(() => pack.limits("away")).toEqual(units(8));
  await eventually(() => Promise.all([...children, "unseen"].map(pack.phaseOf))).toEqual(Array(3).fill("Terminating"));

  const fails = (text: string) => ({ state: "Failure", failed: 1, message: expect.stringContaining(text) });
  await pack.reaches(Tenant, "kube-future", fails("metadata.name: kube-future is reserved"));
  await pack.reaches(TenantResourceQuota, "spoilt", fails("spec.claim.initial.resourcelist.cpu"));
  await pack.reaches(SubNamespace, at("away", "minus"), fails("spec.workspace.resourceallocation.cpu"));
  expect(await pack.limits("spoilt")).toEqual(units(8));
});

test("25: after a restart in which every key runs again, nothing is written", async () => {
  const runs = () => readRuns(pack.cluster.natsUrl, "campus");
  /** Stillness can only be seen by waiting. */
  async function untilStill() {
    for (let before = -1, now = 0; now !== before; await sleep(1000)) [before, now] = [now, (await runs()).length];
  }
  const own: Kind[] = [Tenant, TenantResourceQuota, SubNamespace, Slice, SliceClaim, NodeContribution];
  const kinds: Kind[] = [
    ...own,
    Namespace,
    Node,
    ResourceQuota,
    NetworkPolicy,
    Role,
    RoleBinding,
    ClusterRole,
    ConfigMap,
  ];
  const all = async (some: Kind[]) => (await Promise.all(some.map((kind) => pack.kube.list(kind)))).flat();
  const versions = async () =>
    (await all(kinds)).map(({ metadata }) => `${formatKey(metadata)} ${metadata.resourceVersion}`);

  await untilStill();
  const [before, old] = [await versions(), new Set((await runs()).map(({ version }) => version))];
  await pack.stop();
  const nodes = { ...SETTINGS.nodes, join: "Manual", joinTimeoutSeconds: 4 };
  await pack.configure({ ...SETTINGS, nodes, evictOnShortage: true, sliceProvisioning: "Manual" });
  await pack.start();
  const reruns = async () => (await runs()).filter(({ version }) => !old.has(version));
  await eventually(async () => (await reruns()).length).toBeGreaterThanOrEqual((await all(own)).length);
  await untilStill();
  expect((await reruns()).flatMap(({ writes }) => writes)).toEqual([]);
  expect(await versions()).toEqual(before);
});

describe.concurrent("with the other settings", () => {
  test("10: evictOnShortage deletes the newest workspace", async () => {
    await pack.establishWithQuota("strict");
    await pack.carve("strict", "a", workspace(3));
    const b = await pack.carve("strict", "b", workspace(3));
    await pack.setBudget("strict", units(4));
    await eventually(() => pack.kube.list(SubNamespace, "strict")).toMatchObject([{ metadata: { name: "a" } }]);
    expect(await pack.phaseOf(b)).toBe("Terminating");
    await eventually(() => pack.limits("strict")).toEqual(units(1));
  });

  test("manual provisioning waits for an administrator's Slice", async () => {
    await Promise.all([pack.establish("manual"), pack.addNode("manual-1", "manual")]);
    await pack.kube.create(SliceClaim, at("manual", "c"), { spec: { slicename: "manual", ...nodesIn("manual", 1) } });
    await pack.reaches(SliceClaim, at("manual", "c"), {
      state: "Pending",
      message: expect.stringContaining("administrator"),
    });
    await pack.kube.create(Slice, "manual", { spec: nodesIn("manual", 1) });
    await pack.reaches(SliceClaim, at("manual", "c"), { state: "Bound" });
  });

  test("a manual join leaves the details in a Secret, until it times out", async () => {
    const machine = await newMachine();
    await contribute("by-hand", machine);
    await eventually(() => pack.kube.get(Secret, "node-join-by-hand")).toHaveProperty(["data", "join.yaml"]);
    await pack.reaches(NodeContribution, "by-hand", { state: "Failure", message: "The Node did not appear in time" });
    expect([await tokensOf("by-hand"), await pack.kube.get(Secret, "node-join-by-hand")]).toEqual([[], undefined]);
    expect(machine.seen.connections).toBe(0);
  });
});
