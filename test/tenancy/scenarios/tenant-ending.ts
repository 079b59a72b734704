import { describe, expect, test } from "vitest";
import { SubNamespace, Tenant, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  defineKind,
  Namespace,
  NetworkPolicy,
  Role,
  RoleBinding,
} from "../../../shared/index.ts";
import { eventually } from "../eventually.ts";
import { at, baseline, binding, OWNER, ownerBinding, user, workspace } from "../manifests.ts";
import { condition, pack } from "../pack.ts";

describe("a tenant that cannot be established", () => {
  test("4: never touches a namespace that is not its own, whether enabled, disabled or deleted", async () => {
    const namespace = await pack.kube.create(Namespace, "legacy");
    const readers = await pack.kube.create(
      RoleBinding,
      { namespace: "legacy", name: "readers" },
      binding("view", OWNER),
    );
    await pack.createTenant("legacy");
    const tenant = await pack.reaches(Tenant, "legacy", { state: "Failure", failed: 1 });
    expect(tenant.status?.message).toContain("Namespace legacy already exists");
    expect(condition(tenant, "Ready")).toMatchObject({ status: "False", reason: "NameTaken" });
    expect(await pack.events(Tenant, "legacy")).toEqual(["Warning NameTaken"]);
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:legacy-owner")).toBeUndefined();

    await pack.kube.patch(Tenant, "legacy", { spec: { enabled: false } });
    await pack.reaches(Tenant, "legacy", { state: "Disabled" });
    await pack.kube.delete(Tenant, "legacy");
    await eventually(() => pack.kube.get(Tenant, "legacy")).toBeUndefined();
    expect(await pack.kube.get(Namespace, "legacy")).toEqual(namespace);
    expect(await pack.kube.list(RoleBinding, "legacy")).toEqual([readers]);
  });

  test("waits for the namespace of an earlier tenant of its name to go", async () => {
    await pack.establish("again");
    await pack.kube.delete(Tenant, "again");
    await eventually(() => pack.kube.get(Tenant, "again")).toBeUndefined();
    const { metadata } = await pack.createTenant("again");
    await pack.reaches(Tenant, "again", { state: "Failure" });
    await pack.finishDeleting("again");
    await pack.reaches(Tenant, "again", { state: "Established", failed: 0 });
    expect((await pack.kube.get(Namespace, "again"))?.metadata.labels?.["edge-net.io/tenant-uid"]).toBe(metadata.uid);
  });

  test("counts errors, deletes nothing however many there are, and recovers by itself", async () => {
    await pack.establishWithQuota("blocked");
    const apiVersion = "admissionregistration.k8s.io/v1";
    const PolicyBinding = defineKind({ apiVersion, kind: "ValidatingAdmissionPolicyBinding" });
    const rule = { apiGroups: ["networking.k8s.io"], apiVersions: ["*"], operations: ["*"], resources: ["*"] };
    await pack.kube.create(defineKind({ apiVersion, kind: "ValidatingAdmissionPolicy" }), "freeze", {
      spec: {
        matchConstraints: { resourceRules: [rule] },
        validations: [
          { expression: "request.namespace != 'blocked' || request.operation == 'DELETE'", message: "frozen" },
        ],
      },
    });
    await pack.kube.create(PolicyBinding, "freeze", { spec: { policyName: "freeze", validationActions: ["Deny"] } });
    const edit = () =>
      pack.kube.patch(NetworkPolicy, baseline("blocked"), { metadata: { labels: { at: `${Date.now()}` } } });
    await eventually(() => edit().catch(String)).toContain("frozen");

    await pack.kube.delete(NetworkPolicy, baseline("blocked"));
    await eventually(async () => (await pack.kube.get(Tenant, "blocked"))?.status?.failed).toBeGreaterThan(3);
    await pack.reaches(Tenant, "blocked", { state: "Failure", message: expect.stringContaining("frozen") });
    expect(await pack.phaseOf("blocked")).toBe("Active");
    expect(await pack.kube.get(RoleBinding, ownerBinding("blocked"))).toBeDefined();
    expect(await pack.limits("blocked")).toBeDefined();

    await pack.kube.delete(PolicyBinding, "freeze");
    await pack.reaches(Tenant, "blocked", { state: "Established", failed: 0 });
  });
});

describe("disabling", () => {
  test("takes away every right and keeps the workloads; enabling restores the owner alone", async () => {
    await pack.establishWithQuota("paused");
    const inPaused = (name: string) => ({ namespace: "paused", name });
    await pack.kube.create(ConfigMap, inPaused("work"));
    await pack.kube.create(RoleBinding, inPaused("team"), binding("edgenet:tenant-admin", "team@example.org"));

    await pack.kube.patch(Tenant, "paused", { spec: { enabled: false } });
    expect(condition(await pack.reaches(Tenant, "paused", { state: "Disabled" }), "Ready")?.status).toBe("False");
    await eventually(() => pack.kube.list(RoleBinding, "paused")).toEqual([]);
    expect(await pack.kube.get(ClusterRole, "edgenet:tenants:paused-owner")).toBeUndefined();
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:paused-owner")).toBeUndefined();
    expect(await pack.phaseOf("paused")).toBe("Active");
    expect(await pack.kube.get(ConfigMap, inPaused("work"))).toBeDefined();
    expect(await pack.limits("paused")).toEqual({ cpu: "8", memory: "8Gi" });

    await pack.kube.create(RoleBinding, inPaused("late"), binding("edgenet:tenant-admin", "team@example.org"));
    await eventually(() => pack.kube.list(RoleBinding, "paused")).toEqual([]);

    await pack.kube.patch(Tenant, "paused", { spec: { enabled: true } });
    await pack.reaches(Tenant, "paused", { state: "Established" });
    expect(await pack.kube.list(RoleBinding, "paused")).toMatchObject([{ metadata: ownerBinding("paused") }]);
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:paused-owner")).toBeDefined();
  });

  test("removes a binding that a finalizer holds back", async () => {
    await pack.establish("clinging");
    const may = () => pack.can("team@example.org", { verb: "create", resource: "pods", namespace: "clinging" });
    const held = at("clinging", "held");
    await pack.kube.create(Role, held, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["create"] }] });
    await pack.kube.create(RoleBinding, held, {
      metadata: { finalizers: ["example.org/hold"] },
      roleRef: { kind: "Role", name: "held" },
      subjects: [user("team@example.org")],
    });
    await eventually(may).toBe(true);
    await pack.kube.patch(Tenant, "clinging", { spec: { enabled: false } });
    await eventually(may).toBe(false);
    await eventually(() => pack.kube.get(RoleBinding, held)).toBeUndefined();
  });

  test("from the start creates nothing", async () => {
    await pack.createTenant("dormant", { enabled: false });
    await pack.reaches(Tenant, "dormant", { state: "Disabled" });
    expect(await pack.kube.get(Namespace, "dormant")).toBeUndefined();
  });
});

describe("deletion", () => {
  async function expectRemoved(name: string) {
    await eventually(() => pack.kube.get(Tenant, name)).toBeUndefined();
    await eventually(() => pack.kube.get(TenantResourceQuota, name)).toBeUndefined();
    expect(await pack.phaseOf(name)).toBe("Terminating");
    expect(await pack.kube.get(ClusterRole, `edgenet:tenants:${name}-owner`)).toBeUndefined();
    expect(await pack.kube.get(ClusterRoleBinding, `edgenet:tenants:${name}-owner`)).toBeUndefined();
    expect(await pack.kube.get(ClusterRole, "edgenet:tenant-owner")).toBeDefined();
  }

  test("takes the namespace, the rights and the quota along", async () => {
    await pack.establishWithQuota("leaving");
    await pack.kube.delete(Tenant, "leaving");
    await expectRemoved("leaving");
  });

  test("with --cascade=orphan leaves the namespace", async () => {
    await pack.establish("parent");
    await pack.cluster.kubectl(["delete", "tenant", "parent", "--cascade=orphan", "--wait=false"]);
    await eventually(async () => (await pack.kube.get(Tenant, "parent"))?.metadata.finalizers).toEqual(["orphan"]);
    expect(await pack.phaseOf("parent")).toBe("Active");
  });

  test("with --cascade=orphan keeps the quota, even if the garbage collector has already done its part", async () => {
    await pack.establish("early");
    await pack.createQuota("early");
    await pack.reaches(TenantResourceQuota, "early", { state: "Applied" });
    // A disabled tenant does not repair its namespace, so the collector's work can be done here by hand.
    await pack.kube.patch(Tenant, "early", { spec: { enabled: false } });
    await pack.reaches(Tenant, "early", { state: "Disabled" });
    await pack.kube.patch(Namespace, "early", { metadata: { ownerReferences: null } });
    await pack.kube.delete(Tenant, "early");
    await eventually(() => pack.kube.get(Tenant, "early")).toBeUndefined();
    expect((await pack.kube.get(TenantResourceQuota, "early"))?.metadata).not.toHaveProperty("deletionTimestamp");
  });
});

test("5: disabling takes the workspaces along, protected or not, and deleting takes the rest", async () => {
  await pack.establishWithQuota("closing");
  const team = await pack.carve("closing", "team", { ...workspace(2), preventdeletion: true });
  const dev = await pack.carve(team, "dev", workspace(1));
  await pack.kube.patch(Tenant, "closing", { spec: { enabled: false } });
  await eventually(() => pack.kube.list(SubNamespace, "closing")).toEqual([]);
  expect(await Promise.all(["closing", team, dev].map(pack.phaseOf))).toEqual(["Active", "Terminating", "Terminating"]);
  expect(await pack.kube.list(RoleBinding, "closing")).toEqual([]);
  expect(await pack.kube.get(ClusterRole, "edgenet:tenants:closing-owner")).toBeUndefined();

  await pack.kube.delete(Tenant, "closing");
  await eventually(() => pack.kube.get(TenantResourceQuota, "closing")).toBeUndefined();
  expect(await pack.phaseOf("closing")).toBe("Terminating");
});
