import { expect, test } from "vitest";
import { ConfigMap, Namespace, Node, ResourceQuota, RoleBinding } from "watchbill";
import { checkConvergence, fixture } from "watchbill/testing";
import { Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "./kinds.ts";
import { LABELS } from "./labels.ts";
import { ClusterNetworkPolicy } from "./optional-kinds.ts";
import allocator from "./slices/allocator.ts";
import claim from "./slices/claim.ts";
import slice from "./slices/slice.ts";
import subnamespace from "./subnamespace/index.ts";
import quota from "./tenant-resource-quota/index.ts";
import tenant from "./tenant/index.ts";
import workspaces from "./tenant/workspaces.ts";

const SLOW = { timeout: 120_000 };
const cluster = { crds: [new URL("crds", import.meta.url)], clusterScoped: [ClusterNetworkPolicy] };
const contact = { email: "owner@example.org" };
const units = (count: number) => ({ cpu: `${count}`, memory: `${count}Gi` });
const survey = { namespace: "lab", name: "survey" };

const spec = { fullname: "Lab", shortname: "lab", url: "", contact, enabled: true };
const budget = fixture(TenantResourceQuota, {
  metadata: { name: "lab" },
  spec: { claim: { initial: { resourcelist: units(8) } } },
});
/** As the tenant function leaves it, so that its writes are not crashed again in each test. */
const established = [
  fixture(Tenant, { metadata: { name: "lab", uid: "t" }, spec, status: { state: "Established" } }),
  fixture(Namespace, { metadata: { name: "kube-system", uid: "c" } }),
  fixture(Namespace, {
    metadata: { name: "lab", labels: { [LABELS.tenant]: "lab", [LABELS.tenantUid]: "t", [LABELS.clusterUid]: "c" } },
  }),
];

test("a tenant with a budget is established, disabled and deleted", SLOW, async () => {
  const ended = await checkConvergence(
    { tenant, quota, workspaces },
    {
      ...cluster,
      objects: [fixture(Tenant, { metadata: { name: "lab" }, spec }), budget],
      async scenario(simulation) {
        await simulation.settle();
        expect((await simulation.get(Tenant, "lab"))?.status?.state).toBe("Established");
        await simulation.patch(Tenant, "lab", { spec: { enabled: false } });
        await simulation.settle();
        expect(await simulation.list(RoleBinding)).toEqual([]);
        await simulation.delete(Tenant, "lab");
      },
    },
  );
  expect([await ended.list(Tenant), await ended.get(Namespace, "lab")]).toEqual([[], undefined]);
});

test("a workspace inherits, grows and expires", SLOW, async () => {
  const workspace = { resourceallocation: units(2), inheritance: { configmap: true }, owner: contact };
  await checkConvergence(
    { quota, subnamespace },
    {
      ...cluster,
      objects: [
        ...established,
        budget,
        fixture(ConfigMap, { metadata: { namespace: "lab", name: "shared" }, data: { a: "b" } }),
        fixture(SubNamespace, { metadata: survey, spec: { workspace, expiry: "2030-01-02T00:00:00Z" } }),
      ],
      async scenario(simulation) {
        const left = async () => (await simulation.get(ResourceQuota, "lab/core-quota"))?.spec?.hard?.cpu;
        await simulation.settle();
        expect([await left(), (await simulation.list(ConfigMap)).length]).toEqual(["6", 2]);
        await simulation.patch(SubNamespace, survey, { spec: { workspace: { resourceallocation: units(3) } } });
        await simulation.settle();
        expect(await left()).toBe("5");
        await simulation.advance(25 * 3_600_000);
        expect([await left(), await simulation.list(SubNamespace)]).toEqual(["8", []]);
      },
    },
  );
});

test("a claim gets a slice, and gives it back", SLOW, async () => {
  const free = { "edge-net.io/access": "public", "edge-net.io/slice": "none", "edge-net.io/pre-reservation": "none" };
  const status = { capacity: units(2), conditions: [{ type: "Ready", status: "True" }] };
  const nodes = ["n1", "n2"].map((name) =>
    fixture(Node, { metadata: { name, labels: { ...free, zone: "a" } }, status }),
  );
  const nodeselector = {
    selector: { nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "Exists" }] }] },
    nodecount: 2,
    resources: { requests: units(1), limits: units(2) },
  };
  const ended = await checkConvergence(
    { slice, claim, allocator, quota },
    {
      ...cluster,
      objects: [
        ...established,
        budget,
        ...nodes,
        fixture(SliceClaim, { metadata: survey, spec: { slicename: "s", nodeselector } }),
      ],
      async scenario(simulation) {
        await simulation.settle();
        expect((await simulation.get(Slice, "s"))?.status?.state).toBe("Bound");
        await simulation.delete(SliceClaim, survey);
      },
    },
  );
  expect(await ended.list(Node)).toMatchObject(Array(2).fill({ metadata: { labels: free } }));
});
