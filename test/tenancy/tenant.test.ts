import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ClusterNetworkPolicy, Tenant, TenantResourceQuota } from "../../functions/tenancy/kinds.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  compileSelector,
  ConfigMap,
  defineKind,
  Namespace,
  nativeOwnership,
  NetworkPolicy,
  RoleBinding,
} from "../../shared/index.ts";
import { condition, OWNER, usePack } from "./pack.ts";

const RBAC = "rbac.authorization.k8s.io";
const SELECTOR = "scheduler.alpha.kubernetes.io/node-selector";
const SAMPLES = join(import.meta.dirname, "../../../shared/samples/edgenet/derived");
const PORTS = [{ protocol: "TCP", port: 1, endPort: 32768 }];
const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];

// No controller manager runs, so whatever is deleted here was deleted by the pack and not by garbage collection.
const pack = usePack();

const user = (name: string) => ({ apiGroup: RBAC, kind: "User", name });
const binding = (role: string, name: string) => ({
  roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
  subjects: [user(name)],
});
const ownerBinding = (namespace: string) => ({ namespace, name: "edgenet:tenant-owner" });
const baseline = (namespace: string) => ({ namespace, name: "baseline" });
const phaseOf = async (name: string) => (await pack.kube.get(Namespace, name))?.status?.phase;

/** Does the last step of the namespace controller's job. */
async function finishDeleting(name: string) {
  const namespace = { ...(await pack.kube.get(Namespace, name)), spec: { finalizers: [] } };
  await pack.cluster.kubectl(["delete", "rolebindings,networkpolicies,resourcequotas", "--all", "-n", name]);
  await pack.cluster.kubectl(
    ["replace", "--raw", `/api/v1/namespaces/${name}/finalize`, "-f", "-"],
    JSON.stringify(namespace),
  );
}

describe("an enabled tenant", () => {
  test("gets its namespace, rights, policy and a quota that came before it", async () => {
    await pack.createQuota("lab");
    await pack.reaches(TenantResourceQuota, "lab", { state: "Pending" });
    const tenant = await pack.establish("lab");
    await pack.reaches(TenantResourceQuota, "lab", { state: "Applied" });

    expect(tenant.status).toMatchObject({ message: "Tenant established successfully", failed: 0 });
    expect(condition(tenant, "Ready")).toMatchObject({ status: "True", observedGeneration: 1 });
    expect(tenant.metadata.finalizers).toEqual(["edge-net.io/cleanup"]);
    expect(await pack.events(Tenant, "lab")).toEqual(["Normal Established"]);
    expect(await pack.limits("lab")).toEqual({ cpu: "8", memory: "8Gi" });

    const namespace = (await pack.kube.get(Namespace, "lab"))!;
    const matchLabels = {
      "edge-net.io/subtenant": "false",
      "edge-net.io/tenant": "lab",
      "edge-net.io/tenant-uid": tenant.metadata.uid,
      "edge-net.io/cluster-uid": (await pack.kube.get(Namespace, "kube-system"))!.metadata.uid,
    };
    expect(namespace.metadata.labels).toEqual({
      ...matchLabels,
      "edge-net.io/kind": "core",
      "kubernetes.io/metadata.name": "lab",
    });
    expect(namespace.metadata.annotations?.[SELECTOR]).toBe("edge-net.io/access=public,edge-net.io/slice=none");

    const role = (await pack.kube.get(ClusterRole, "edgenet:tenants:lab-owner"))!;
    const roleBinding = (await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:lab-owner"))!;
    expect(roleBinding).toMatchObject(binding("edgenet:tenants:lab-owner", OWNER));
    expect(roleBinding.metadata.labels).toEqual({ "edge-net.io/generated": "true" });
    for (const object of [namespace, role, roleBinding])
      expect(nativeOwnership.isController(tenant, object)).toBe(true);
    expect(await pack.kube.get(RoleBinding, ownerBinding("lab"))).toMatchObject({
      ...binding("edgenet:tenant-owner", OWNER),
      metadata: { labels: { "edge-net.io/generated": "true", "edge-net.io/notification": "true" } },
    });

    const from = [{ namespaceSelector: { matchLabels } }, { ipBlock: { cidr: "0.0.0.0/0", except: PRIVATE_RANGES } }];
    const { spec } = (await pack.kube.get(NetworkPolicy, baseline("lab")))!;
    expect(spec).toEqual({ podSelector: {}, policyTypes: ["Ingress"], ingress: [{ from, ports: PORTS }] });
    expect(compileSelector({ matchLabels })(namespace.metadata.labels)).toBe(true);
  });

  test("passes its own node selector on to its namespace, and has no quota unless given one", async () => {
    await pack.establish("pinned");
    await pack.kube.patch(Tenant, "pinned", { metadata: { annotations: { [SELECTOR]: "zone=a" } } });
    await expect
      .poll(async () => (await pack.kube.get(Namespace, "pinned"))?.metadata.annotations?.[SELECTOR])
      .toBe("zone=a");
    expect(await pack.limits("pinned")).toBeUndefined();
  });

  test("lets its owner work in its namespace and on its Tenant, and no further", async () => {
    await Promise.all([pack.establish("rights"), pack.establish("other", { contact: { email: "other@example.org" } })]);
    const namespace = "rights";
    const edgenet = "core.edgenet.io";
    const questions: [boolean, Record<string, string>][] = [
      [true, { verb: "create", group: "apps", resource: "deployments", namespace }],
      [true, { verb: "create", group: edgenet, resource: "subnamespaces", namespace }],
      [true, { verb: "create", group: edgenet, resource: "sliceclaims", namespace }],
      [true, { verb: "create", group: RBAC, resource: "roles", namespace }],
      [true, { verb: "list", resource: "resourcequotas", namespace }],
      [true, { verb: "patch", group: edgenet, resource: "tenants", name: "rights" }],
      [false, { verb: "create", resource: "pods", namespace: "default" }],
      [false, { verb: "list", resource: "pods", namespace: "other" }],
      [false, { verb: "update", resource: "resourcequotas", namespace }],
      [false, { verb: "escalate", group: RBAC, resource: "roles", namespace }],
      [false, { verb: "bind", group: RBAC, resource: "roles", namespace }],
      [false, { verb: "get", group: edgenet, resource: "tenants", name: "other" }],
      [false, { verb: "patch", group: edgenet, resource: "tenants", subresource: "status", name: "rights" }],
      [false, { verb: "patch", group: edgenet, resource: "tenantresourcequotas", name: "rights" }],
    ];
    const answers = () => Promise.all(questions.map(async ([, asked]) => [await pack.can(OWNER, asked), asked]));
    await expect.poll(answers).toEqual(questions);

    const asOwner = (...args: string[]) => pack.cluster.kubectl([`--as=${OWNER}`, "-n", namespace, ...args]);
    await asOwner("patch", "tenant", "rights", "--type=merge", "-p", '{"spec":{"url":"https://example.org"}}');
    await asOwner(
      "create",
      "rolebinding",
      "team",
      "--clusterrole=edgenet:tenant-collaborator",
      "--user=team@example.org",
    );
    await expect.poll(() => pack.can("team@example.org", { verb: "create", resource: "pods", namespace })).toBe(true);
    expect(await pack.can("team@example.org", { verb: "create", group: RBAC, resource: "roles", namespace })).toBe(
      false,
    );
  });
});

describe("drift", () => {
  test("is repaired, while other people's labels stay", async () => {
    await pack.establish("drift");
    const specOf = async () => (await pack.kube.get(NetworkPolicy, baseline("drift")))?.spec;
    const original = await specOf();
    await pack.kube.patch(Namespace, "drift", { metadata: { labels: { team: "x", "edge-net.io/kind": null } } });
    await pack.kube.delete(RoleBinding, ownerBinding("drift"));
    for (const spec of [
      { podSelector: { matchLabels: { app: "none" } } },
      { ingress: null },
      { ingress: [{}] },
      null,
    ]) {
      await pack.kube.patch(NetworkPolicy, baseline("drift"), { spec });
      await expect.poll(specOf).toEqual(original);
    }
    await expect
      .poll(() => pack.kube.get(RoleBinding, ownerBinding("drift")))
      .toMatchObject({ subjects: [user(OWNER)] });
    expect((await pack.kube.get(Namespace, "drift"))?.metadata.labels).toMatchObject({
      team: "x",
      "edge-net.io/kind": "core",
    });
  });

  test("of the shared roles is repaired, and they have no owner", async () => {
    await pack.establish("roles");
    const { rules } = (await pack.kube.get(ClusterRole, "edgenet:tenant-owner"))!;
    await pack.kube.patch(ClusterRole, "edgenet:tenant-owner", { rules: [] });
    await pack.kube.delete(ClusterRole, "edgenet:tenant-admin");
    for (const name of ["edgenet:tenant-owner", "edgenet:tenant-admin"]) {
      await expect.poll(async () => (await pack.kube.get(ClusterRole, name))?.rules).toEqual(rules);
      const { labels, ownerReferences } = (await pack.kube.get(ClusterRole, name))!.metadata;
      expect({ labels, ownerReferences }).toEqual({ labels: { "edge-net.io/generated": "true" } });
    }
  });

  test("a new contact replaces the old one in both bindings", async () => {
    await pack.establish("handover");
    await pack.kube.patch(Tenant, "handover", { spec: { contact: { email: "successor@example.org" } } });
    await pack.reaches(Tenant, "handover", { state: "Established", observedGeneration: 2 });
    const subjects = [user("successor@example.org")];
    expect((await pack.kube.get(RoleBinding, ownerBinding("handover")))?.subjects).toEqual(subjects);
    expect((await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:handover-owner"))?.subjects).toEqual(subjects);
  });

  test("a binding of our name to another role is replaced", async () => {
    await pack.kube.create(ClusterRoleBinding, "edgenet:tenants:rebound-owner", binding("view", "other@example.org"));
    await pack.establish("rebound");
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:rebound-owner")).toMatchObject(
      binding("edgenet:tenants:rebound-owner", OWNER),
    );
  });

  test("a namespace that was deleted by hand is made again, with its quota", async () => {
    await pack.establishWithQuota("phoenix");
    await pack.kube.delete(Namespace, "phoenix");
    await pack.reaches(Tenant, "phoenix", { state: "Reconciliation" });
    await pack.reaches(TenantResourceQuota, "phoenix", { state: "Pending" });
    await finishDeleting("phoenix");
    await pack.reaches(Tenant, "phoenix", { state: "Established" });
    await expect.poll(() => pack.limits("phoenix")).toEqual({ cpu: "8", memory: "8Gi" });
  });
});

describe("a tenant that cannot be established", () => {
  test("never touches a namespace that is not its own, whether enabled, disabled or deleted", async () => {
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
    await expect.poll(() => pack.kube.get(Tenant, "legacy")).toBeUndefined();
    expect(await pack.kube.get(Namespace, "legacy")).toEqual(namespace);
    expect(await pack.kube.list(RoleBinding, "legacy")).toEqual([readers]);
  });

  test("waits for the namespace of an earlier tenant of its name to go", async () => {
    await pack.establish("again");
    await pack.kube.delete(Tenant, "again");
    await expect.poll(() => pack.kube.get(Tenant, "again")).toBeUndefined();
    const { metadata } = await pack.createTenant("again");
    await pack.reaches(Tenant, "again", { state: "Failure" });
    await finishDeleting("again");
    await pack.reaches(Tenant, "again", { state: "Established", failed: 0 });
    expect((await pack.kube.get(Namespace, "again"))?.metadata.labels?.["edge-net.io/tenant-uid"]).toBe(metadata.uid);
  });

  test.each([
    ["a system prefix", "kube-future", {}, "metadata.name: kube-future is reserved"],
    ["a system name", "cert-manager", {}, "metadata.name: cert-manager is reserved"],
    ["a dot", "lab.example.org", {}, "metadata.name: expected at most 63 characters and no dot"],
    ["253 characters", "x".repeat(253), {}, "metadata.name: expected at most 63 characters and no dot"],
    ["an empty contact", "nobody", { contact: { email: "" } }, "spec.contact.email"],
  ])("says so for %s, and can be deleted", async (_, name, spec, message) => {
    await pack.createTenant(name, spec);
    await pack.reaches(Tenant, name, { state: "Failure", failed: 1, message: expect.stringContaining(message) });
    expect(await pack.kube.get(Namespace, name)).toBeUndefined();
    await pack.kube.delete(Tenant, name);
    await expect.poll(() => pack.kube.get(Tenant, name)).toBeUndefined();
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
    await expect.poll(() => edit().catch(String)).toContain("frozen");

    await pack.kube.delete(NetworkPolicy, baseline("blocked"));
    await expect.poll(async () => (await pack.kube.get(Tenant, "blocked"))?.status?.failed).toBeGreaterThan(3);
    await pack.reaches(Tenant, "blocked", { state: "Failure", message: expect.stringContaining("frozen") });
    expect(await phaseOf("blocked")).toBe("Active");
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
    await expect.poll(() => pack.kube.list(RoleBinding, "paused")).toEqual([]);
    expect(await pack.kube.get(ClusterRole, "edgenet:tenants:paused-owner")).toBeUndefined();
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:paused-owner")).toBeUndefined();
    expect(await phaseOf("paused")).toBe("Active");
    expect(await pack.kube.get(ConfigMap, inPaused("work"))).toBeDefined();
    expect(await pack.limits("paused")).toEqual({ cpu: "8", memory: "8Gi" });

    await pack.kube.create(RoleBinding, inPaused("late"), binding("edgenet:tenant-admin", "team@example.org"));
    await expect.poll(() => pack.kube.list(RoleBinding, "paused")).toEqual([]);

    await pack.kube.patch(Tenant, "paused", { spec: { enabled: true } });
    await pack.reaches(Tenant, "paused", { state: "Established" });
    expect(await pack.kube.list(RoleBinding, "paused")).toMatchObject([{ metadata: ownerBinding("paused") }]);
    expect(await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:paused-owner")).toBeDefined();
  });

  test("leaves no right in a binding that a finalizer holds back", async () => {
    await pack.establish("clinging");
    const may = () => pack.can("team@example.org", { verb: "create", resource: "pods", namespace: "clinging" });
    await pack.kube.create(
      RoleBinding,
      { namespace: "clinging", name: "held" },
      { ...binding("edgenet:tenant-admin", "team@example.org"), metadata: { finalizers: ["example.org/hold"] } },
    );
    await expect.poll(may).toBe(true);
    await pack.kube.patch(Tenant, "clinging", { spec: { enabled: false } });
    await expect.poll(may).toBe(false);
  });

  test("from the start creates nothing", async () => {
    await pack.createTenant("dormant", { enabled: false });
    await pack.reaches(Tenant, "dormant", { state: "Disabled" });
    expect(await pack.kube.get(Namespace, "dormant")).toBeUndefined();
  });
});

describe("deletion", () => {
  async function expectRemoved(name: string) {
    await expect.poll(() => pack.kube.get(Tenant, name)).toBeUndefined();
    await expect.poll(() => pack.kube.get(TenantResourceQuota, name)).toBeUndefined();
    expect(await phaseOf(name)).toBe("Terminating");
    expect(await pack.kube.get(ClusterRole, `edgenet:tenants:${name}-owner`)).toBeUndefined();
    expect(await pack.kube.get(ClusterRoleBinding, `edgenet:tenants:${name}-owner`)).toBeUndefined();
    expect(await pack.kube.get(ClusterRole, "edgenet:tenant-owner")).toBeDefined();
  }

  test("takes the namespace, the rights and the quota along", async () => {
    await pack.establishWithQuota("leaving");
    await pack.kube.delete(Tenant, "leaving");
    await expectRemoved("leaving");
  });

  test("while the pack is down is finished when it returns", async () => {
    await pack.establishWithQuota("unseen");
    await pack.stop();
    await pack.kube.delete(Tenant, "unseen");
    expect(await phaseOf("unseen")).toBe("Active");
    await pack.start();
    await expectRemoved("unseen");
  });

  test("with --cascade=orphan leaves the namespace", async () => {
    await pack.establish("parent");
    await pack.cluster.kubectl(["delete", "tenant", "parent", "--cascade=orphan", "--wait=false"]);
    await expect.poll(async () => (await pack.kube.get(Tenant, "parent"))?.metadata.finalizers).toEqual(["orphan"]);
    expect(await phaseOf("parent")).toBe("Active");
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
    await expect.poll(() => pack.kube.get(Tenant, "early")).toBeUndefined();
    expect((await pack.kube.get(TenantResourceQuota, "early"))?.metadata).not.toHaveProperty("deletionTimestamp");
  });
});

test("an owner cannot stop repairs by giving the policy or the binding another controller", async () => {
  await pack.establish("sly");
  const metadata = {
    ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "x", uid: "u", controller: true }],
  };
  await pack.kube.patch(NetworkPolicy, baseline("sly"), { metadata, spec: { ingress: [{}] } });
  await pack.kube.patch(RoleBinding, ownerBinding("sly"), { metadata });
  await pack.kube.patch(Tenant, "sly", { spec: { contact: { email: "successor@example.org" } } });
  await expect
    .poll(() => pack.kube.get(NetworkPolicy, baseline("sly")))
    .toMatchObject({ spec: { ingress: [{ ports: PORTS }] } });
  await expect
    .poll(() => pack.kube.get(RoleBinding, ownerBinding("sly")))
    .toMatchObject({ subjects: [user("successor@example.org")] });
});

describe.runIf(existsSync(SAMPLES))("EdgeNet's manifests", () => {
  test("apply unchanged", async () => {
    const files = ["tenant-lip6-lab.yaml", "tenantresourcequota-lip6-lab.yaml"];
    await pack.cluster.kubectl(["apply", ...files.map((file) => `--filename=${join(SAMPLES, file)}`)]);
    await pack.reaches(Tenant, "lip6-lab", { state: "Established" });
    await pack.reaches(TenantResourceQuota, "lip6-lab", { state: "Applied" });
    expect(await pack.limits("lip6-lab")).toEqual({ cpu: "12", memory: "12Gi" });
  });
});

test("the Antrea policy is skipped until its CRD arrives, then follows the flag and the tenant", async () => {
  const policyCondition = async () => condition((await pack.kube.get(Tenant, "walled"))!, "ClusterNetworkPolicy");
  const tenant = await pack.establish("walled", { clusternetworkpolicy: true });
  expect(await policyCondition()).toMatchObject({ status: "False", reason: "Skipped" });

  await pack.kube.define(ClusterNetworkPolicy, "Cluster");
  await expect.poll(policyCondition, { timeout: 70_000 }).toMatchObject({ status: "True" });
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
  await expect.poll(policyCondition).toMatchObject({ reason: "NotRequested" });
  expect(await pack.kube.get(ClusterNetworkPolicy, "walled")).toBeUndefined();

  const foreign = await pack.kube.create(ClusterNetworkPolicy, "walled", { spec: { priority: 1 } });
  await pack.kube.patch(Tenant, "walled", { spec: { clusternetworkpolicy: true } });
  await pack.reaches(Tenant, "walled", { state: "Failure" });
  expect(await pack.kube.get(ClusterNetworkPolicy, "walled")).toEqual(foreign);
  await pack.kube.delete(ClusterNetworkPolicy, "walled");
  await pack.reaches(Tenant, "walled", { state: "Established" });

  await pack.kube.delete(Tenant, "walled");
  await expect.poll(() => pack.kube.get(ClusterNetworkPolicy, "walled")).toBeUndefined();
});
