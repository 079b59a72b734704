import { describe, expect, test } from "vitest";
import { Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import { Namespace, Pod, ResourceQuota, RoleBinding, type Key, type Kind } from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { eventually } from "../eventually.ts";
import { at, binding, nodesIn, OWNER, pod, SELECTOR, subtenant, tenantSpec, workspace } from "../manifests.ts";
import { pack, refused } from "../pack.ts";

const entry = (bad: object) => ({ claim: { bad } });
const demand = (change: object) => ({ slicename: "s", nodeselector: { ...nodesIn("a", 1).nodeselector, ...change } });
const term = (requirement: object) =>
  demand({ selector: { nodeSelectorTerms: [{ matchExpressions: [requirement] }] } });

describe("admission", () => {
  test("refuses a bad manifest, and names the field", async () => {
    const cases: [Kind, string, object, string][] = [
      [Tenant, "kube-future", tenantSpec(""), "metadata.name: kube-future is reserved"],
      [Tenant, "lab.example.org", tenantSpec(""), "metadata.name: expected at most 63 characters and no dot"],
      [Tenant, "t", tenantSpec("", { contact: { email: "" } }), "spec.contact.email"],
      [Tenant, "t", tenantSpec("", { owners: [{ kind: "ServiceAccount", name: "a" }] }), "spec.owners[0].namespace"],
      ...[{ cpu: "lots" }, { cpu: "1e999999999" }, { cpu: -1 }, { cpu: { cores: 1 } }, { gpus: 1 }, { pods: 0.5 }].map(
        (resourcelist): [Kind, string, object, string] => [
          TenantResourceQuota,
          "q",
          entry({ resourcelist }),
          `spec.claim.bad.resourcelist.${Object.keys(resourcelist)}: expected`,
        ],
      ),
      [TenantResourceQuota, "q", entry({}), "spec.claim.bad.resourcelist: expected a map"],
      [TenantResourceQuota, "q", entry({ resourcelist: {}, expiry: "2030-02-30T00:00:00Z" }), "spec.claim.bad.expiry"],
      [TenantResourceQuota, "q", entry({ resourcelist: {}, expiry: "2030-01-01T00:00:00" }), "spec.claim.bad.expiry"],
      [SubNamespace, "s", {}, "spec: expected one of workspace and subtenant"],
      [SubNamespace, "s", { ...workspace(1), ...subtenant(1, OWNER) }, "spec: expected one of"],
      [SubNamespace, "s", { subtenant: {} }, "spec.subtenant.owner.email"],
      [SubNamespace, "s", { ...workspace(), expiry: "June 5" }, "spec.expiry"],
      [SubNamespace, "s", workspace(1, { sliceclaim: "a/b" }), "spec.workspace.sliceclaim"],
      [SubNamespace, "x".repeat(60), workspace(), "metadata.name: expected at most 63"],
      [SubNamespace, "kube", workspace(), "is reserved for a system namespace"],
      [Slice, "none", nodesIn("a", 1), "metadata.name"],
      [SliceClaim, "c", { ...demand({}), slicename: "none" }, "spec.slicename"],
      [SliceClaim, "c", demand({ selector: {} }), "spec.nodeselector.selector.nodeSelectorTerms"],
      [SliceClaim, "c", demand({ resources: { limits: { cpu: "x" } } }), "spec.nodeselector.resources.limits.cpu"],
      [SliceClaim, "c", term({ key: "a", operator: "Gt", values: ["x"] }), "matchExpressions[0].values"],
      [SliceClaim, "c", term({ key: "a", operator: "In" }), "nodeSelectorTerms[0].matchExpressions[0]"],
    ];
    for (const [kind, name, spec, message] of cases) {
      expect(await pack.admin().tryCreate(kind, name, { spec }), message).toMatchObject(refused(message));
    }
    const both = await pack.admin().tryCreate(SubNamespace, "s", { spec: workspace(1, { sliceclaim: "c" }) });
    expect(both).toMatchObject({ allowed: true, warnings: [expect.stringContaining("resourceallocation")] });
  });

  test("17: a SubNamespace keeps its mode, scope and claim", async () => {
    await pack.establish("fixed");
    await pack.carve("fixed", "plain", workspace());
    await pack.carve("fixed", "sliced", workspace(1, { sliceclaim: "c" }), {
      state: "Failure",
      message: "Slice Unready",
    });
    const cases: [string, object, string][] = [
      ["plain", { workspace: null, ...subtenant(1, OWNER) }, "between workspace and subtenant"],
      ["plain", { workspace: { scope: "federation" } }, "spec.workspace.scope"],
      ["plain", { workspace: { sliceclaim: "c" } }, "spec.workspace.sliceclaim"],
      ["sliced", { workspace: { sliceclaim: "d" } }, "spec.workspace.sliceclaim"],
      ["sliced", { workspace: { sliceclaim: null } }, "spec.workspace.sliceclaim"],
    ];
    for (const [name, spec, message] of cases) {
      expect(await pack.admin().patch(SubNamespace, at("fixed", name), { spec })).toMatchObject(refused(message));
    }
  });

  test("keeps what decides a tenant's powers from its users, even one with every right in the namespace", async () => {
    await pack.establishWithQuota("bounded");
    await pack.kube.create(RoleBinding, at("bounded", "all"), binding("cluster-admin", OWNER));
    const [owner, quota] = [pack.as(OWNER), at("bounded", "core-quota")];
    await eventually(() =>
      owner.patch(Namespace, "bounded", { metadata: { labels: { team: "x" } } }).then(({ code }) => code),
    ).toBe(200);
    const cases: [Kind, Key | string, object, string][] = [
      [Tenant, "bounded", { spec: { clusternetworkpolicy: true } }, "spec.clusternetworkpolicy"],
      [Tenant, "bounded", { spec: { owners: [{ kind: "User", name: "x" }] } }, "spec.owners"],
      [Tenant, "bounded", { metadata: { annotations: { [SELECTOR]: "" } } }, `metadata.annotations.${SELECTOR}`],
      [
        Tenant,
        "bounded",
        { metadata: { labels: { "pod-security.kubernetes.io/enforce": "privileged" } } },
        "metadata.labels",
      ],
      [Tenant, "bounded", { metadata: { finalizers: null } }, "metadata.finalizers"],
      [
        Namespace,
        "bounded",
        { metadata: { labels: { "edge-net.io/tenant": null } } },
        "metadata.labels.edge-net.io/tenant",
      ],
      [Namespace, "bounded", { metadata: { annotations: { [SELECTOR]: null } } }, "metadata.annotations"],
      [ResourceQuota, quota, { spec: { hard: { cpu: "99" } } }, "core-quota"],
    ];
    for (const [kind, key, patch, message] of cases)
      expect(await owner.patch(kind, key, patch)).toMatchObject(refused(message));
    expect(await owner.delete(ResourceQuota, quota)).toMatchObject(refused("core-quota"));
    const orphan = pack.cluster.kubectl([
      `--as=${OWNER}`,
      "delete",
      "tenant",
      "bounded",
      "--cascade=orphan",
      "--wait=false",
    ]);
    await expect(orphan).rejects.toThrow("only an administrator");
    expect(await owner.tryDelete(Tenant, "bounded")).toMatchObject(ALLOWED);
  });

  test("23: a pod gets its bandwidth, its namespace's nodes and the sandbox", async () => {
    await pack.establish("pods");
    const limited = (name: string, limits: object) => ({ name, image: "none", resources: { limits } });
    const containers = [
      limited("a", { "edge-net.io/ingress-bandwidth": "6M", "edge-net.io/egress-bandwidth": "5M" }),
      limited("b", { "edge-net.io/ingress-bandwidth": "4M" }),
    ];
    const key = at("pods", "p");
    expect(
      await pack.kube.create(
        Pod,
        key,
        pod({ containers, nodeSelector: { disk: "ssd" } }, { annotations: { keep: "me" } }),
      ),
    ).toMatchObject({
      metadata: {
        annotations: { keep: "me", "kubernetes.io/ingress-bandwidth": "10M", "kubernetes.io/egress-bandwidth": "5M" },
      },
      spec: {
        nodeSelector: { disk: "ssd", "edge-net.io/access": "public", "edge-net.io/slice": "none" },
        runtimeClassName: "sandbox",
      },
    });
    for (const value of [null, "fast", "1G"]) {
      const patch = { metadata: { annotations: { "kubernetes.io/egress-bandwidth": value } } };
      expect(await pack.admin().patch(Pod, key, patch)).toMatchObject(refused("kubernetes.io/egress-bandwidth"));
    }
    const attempt = (spec: object) => pack.admin().tryCreate(Pod, at("pods", "q"), pod(spec));
    const volumes = [{ name: "host", hostPath: { path: "/" } }];
    expect(await attempt({ volumes })).toMatchObject(refused('violates PodSecurity "baseline'));
    expect(await attempt({ nodeName: "n1" })).toMatchObject(refused("spec.nodeName"));
    expect(await attempt({ nodeSelector: { "edge-net.io/slice": "s1" } })).toMatchObject(refused("spec.nodeSelector"));
  });
});
