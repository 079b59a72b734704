import { describe, expect, test } from "vitest";
import { Tenant, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  compileSelector,
  Namespace,
  nativeOwnership,
  NetworkPolicy,
  RoleBinding,
} from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { eventually } from "../eventually.ts";
import {
  at,
  baseline,
  binding,
  OWNER,
  ownerBinding,
  PORTS,
  PRIVATE_RANGES,
  RBAC,
  SELECTOR,
  user,
} from "../manifests.ts";
import { condition, pack, refused } from "../pack.ts";

describe("an enabled tenant", () => {
  test("1: gets its namespace, rights, policy and a quota that came before it", async () => {
    await pack.createQuota("first");
    await pack.reaches(TenantResourceQuota, "first", { state: "Pending" });
    const tenant = await pack.establish("first");
    await pack.reaches(TenantResourceQuota, "first", { state: "Applied" });

    expect(tenant.status).toMatchObject({ message: "Tenant established successfully", failed: 0 });
    expect(condition(tenant, "Ready")).toMatchObject({ status: "True", observedGeneration: 1 });
    expect(tenant.metadata.finalizers).toEqual(["edge-net.io/cleanup"]);
    expect(await pack.events(Tenant, "first")).toContain("Normal Established");
    expect(await pack.limits("first")).toEqual({ cpu: "8", memory: "8Gi" });

    const namespace = (await pack.kube.get(Namespace, "first"))!;
    const matchLabels = {
      "edge-net.io/subtenant": "false",
      "edge-net.io/tenant": "first",
      "edge-net.io/tenant-uid": tenant.metadata.uid,
      "edge-net.io/cluster-uid": (await pack.kube.get(Namespace, "kube-system"))!.metadata.uid,
    };
    expect(namespace.metadata.labels).toEqual({
      ...matchLabels,
      "edge-net.io/kind": "core",
      "pod-security.kubernetes.io/enforce": "baseline",
      "kubernetes.io/metadata.name": "first",
    });
    expect(namespace.metadata.annotations?.[SELECTOR]).toBe("edge-net.io/access=public,edge-net.io/slice=none");

    const role = (await pack.kube.get(ClusterRole, "edgenet:tenants:first-owner"))!;
    const roleBinding = (await pack.kube.get(ClusterRoleBinding, "edgenet:tenants:first-owner"))!;
    expect(roleBinding).toMatchObject(binding("edgenet:tenants:first-owner", OWNER));
    expect(roleBinding.metadata.labels).toEqual({ "edge-net.io/generated": "true" });
    for (const object of [namespace, role, roleBinding])
      expect(nativeOwnership.isController(tenant, object)).toBe(true);
    expect(await pack.kube.get(RoleBinding, ownerBinding("first"))).toMatchObject({
      ...binding("edgenet:tenant-owner", OWNER),
      metadata: { labels: { "edge-net.io/generated": "true", "edge-net.io/notification": "true" } },
    });

    const from = [{ namespaceSelector: { matchLabels } }, { ipBlock: { cidr: "0.0.0.0/0", except: PRIVATE_RANGES } }];
    const { spec } = (await pack.kube.get(NetworkPolicy, baseline("first")))!;
    expect(spec).toEqual({ podSelector: {}, policyTypes: ["Ingress"], ingress: [{ from, ports: PORTS }] });
    expect(compileSelector({ matchLabels })(namespace.metadata.labels)).toBe(true);
  });

  test("passes its own node selector on to its namespace, and has no quota unless given one", async () => {
    await pack.establish("pinned");
    await pack.kube.patch(Tenant, "pinned", { metadata: { annotations: { [SELECTOR]: "zone=a" } } });
    await eventually(async () => (await pack.kube.get(Namespace, "pinned"))?.metadata.annotations?.[SELECTOR]).toBe(
      "zone=a",
    );
    expect(await pack.limits("pinned")).toBeUndefined();
  });

  test("2: lets its owner work in its namespace and on its Tenant, and no further", async () => {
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
    await eventually(answers).toEqual(questions);

    const owner = pack.as(OWNER);
    expect(await owner.patch(Tenant, "rights", { spec: { url: "https://example.org" } })).toMatchObject(ALLOWED);
    expect(await owner.patch(Tenant, "rights", { spec: { enabled: false } })).toMatchObject(refused("spec.enabled"));
    const team = binding("edgenet:tenant-collaborator", "team@example.org");
    expect(await owner.create(RoleBinding, at(namespace, "team"), team)).toMatchObject(ALLOWED);
    await eventually(() => pack.can("team@example.org", { verb: "create", resource: "pods", namespace })).toBe(true);
    expect(await pack.can("team@example.org", { verb: "create", group: RBAC, resource: "roles", namespace })).toBe(
      false,
    );
  });
});

describe("drift", () => {
  test("3: is repaired, while other people's labels stay", async () => {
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
      await eventually(specOf).toEqual(original);
    }
    await eventually(() => pack.kube.get(RoleBinding, ownerBinding("drift"))).toMatchObject({
      subjects: [user(OWNER)],
    });
    expect((await pack.kube.get(Namespace, "drift"))?.metadata.labels).toMatchObject({
      team: "x",
      "edge-net.io/kind": "core",
    });
  });

  test("3: a new contact replaces the old one in both bindings", async () => {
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
    await pack.finishDeleting("phoenix");
    await pack.reaches(Tenant, "phoenix", { state: "Established" });
    await eventually(() => pack.limits("phoenix")).toEqual({ cpu: "8", memory: "8Gi" });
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
  await eventually(() => pack.kube.get(NetworkPolicy, baseline("sly"))).toMatchObject({
    spec: { ingress: [{ ports: PORTS }] },
  });
  await eventually(() => pack.kube.get(RoleBinding, ownerBinding("sly"))).toMatchObject({
    subjects: [user("successor@example.org")],
  });
});

test("owners get their rights only once the budget is in force", async () => {
  await pack.createQuota("patient", { claim: { initial: { resourcelist: { "example.org/gpu": 0.5 } } } });
  await pack.createTenant("patient");
  await pack.reaches(TenantResourceQuota, "patient", { state: "Failure" });
  await pack.reaches(Tenant, "patient", { state: "Created" });
  expect(await pack.kube.list(RoleBinding, "patient")).toEqual([]);
  await pack.setBudget("patient", { "example.org/gpu": 1 });
  await pack.reaches(Tenant, "patient", { state: "Established" });
});
