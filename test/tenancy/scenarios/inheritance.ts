import { describe, expect, test } from "vitest";
import { SubNamespace } from "../../../functions/tenancy/kinds.ts";
import {
  ConfigMap,
  Namespace,
  NetworkPolicy,
  Role,
  RoleBinding,
  Secret,
  ServiceAccount,
  type Kind,
} from "../../../shared/index.ts";
import { eventually } from "../eventually.ts";
import { at, binding, user, workspace } from "../manifests.ts";
import { pack, refused } from "../pack.ts";

const namesOf = async (kind: Kind, namespace: string) =>
  (await pack.kube.list(kind, namespace)).map(({ metadata }) => metadata.name);
const rules = [{ apiGroups: [""], resources: ["nodes", "pods"], verbs: ["get"] }];

describe("inheritance", () => {
  test("12: copies what is chosen, follows the parent, undoes edits, and leaves the child's own alone", async () => {
    await pack.establishWithQuota("heir");
    await pack.kube.create(Role, at("heir", "r"), { rules });
    await pack.kube.create(ConfigMap, at("heir", "c"), { metadata: { labels: { a: "b" } }, data: { v: "1" } });
    await pack.kube.create(ConfigMap, at("heir", "kube-root-ca.crt"));
    await pack.kube.create(Secret, at("heir", "s"));
    const team = await pack.carve("heir", "team", workspace(2, { inheritance: { configmap: true } }));
    const once = await pack.carve("heir", "once", workspace(1, { inheritance: { configmap: true }, sync: false }));
    const dev = await pack.carve(team, "dev", workspace(1, { inheritance: { configmap: true } }));
    const contents = (namespace: string) =>
      Promise.all(
        ([Role, ConfigMap, NetworkPolicy, RoleBinding, Secret] as Kind[]).map((kind) => namesOf(kind, namespace)),
      );
    const all = [["r"], ["c"], ["baseline"], ["edgenet:tenant-owner"], []];
    for (const child of [team, once, dev]) await eventually(() => contents(child)).toEqual(all);
    expect((await pack.kube.get(ConfigMap, at(team, "c")))!.metadata.labels).toEqual({
      a: "b",
      "edge-net.io/generated": "true",
      "edge-net.io/inherited-from": "heir",
    });

    const dataOf = async (namespace: string, name = "c") => (await pack.kube.get(ConfigMap, at(namespace, name)))?.data;
    await pack.kube.create(ConfigMap, at(team, "own"), { data: { v: "child" } });
    await pack.kube.create(ConfigMap, at("heir", "own"), { data: { v: "parent" } });
    await pack.kube.patch(ConfigMap, at("heir", "c"), { data: { v: "2" } });
    await pack.kube.delete(Role, at("heir", "r"));
    await eventually(async () => [await dataOf(dev), await namesOf(Role, dev)]).toEqual([{ v: "2" }, []]);
    expect(await dataOf(team, "own")).toEqual({ v: "child" });
    expect([await contents(once), await dataOf(once)]).toEqual([all, { v: "1" }]);

    const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "x", uid: "u", controller: true }];
    await pack.kube.patch(ConfigMap, at(team, "c"), { metadata: { ownerReferences }, data: { v: "3", extra: "" } });
    await eventually(() => dataOf(team)).toEqual({ v: "2" });
    await pack.kube.patch(ConfigMap, at(team, "c"), { data: { v: "4" }, immutable: true });
    await eventually(() => dataOf(team)).toEqual({ v: "2" });
    await pack.kube.delete(ConfigMap, at(team, "own"));
    await eventually(() => dataOf(team, "own")).toEqual({ v: "parent" });
    await pack.kube.patch(SubNamespace, at("heir", "team"), {
      spec: { workspace: { inheritance: { configmap: false } } },
    });
    await eventually(() => namesOf(ConfigMap, dev)).toEqual([]);
  });

  test("copies Secrets past NATS, but no tokens, and only for someone who may read them", async () => {
    await pack.establish("vault");
    const [first, second] = ["first-hidden-value", "second-hidden-value"] as const;
    await pack.kube.create(Secret, at("vault", "db"), { stringData: { password: first } });
    await pack.kube.create(Secret, at("vault", "token"), {
      metadata: { annotations: { "kubernetes.io/service-account.name": "robot" } },
      type: "kubernetes.io/service-account-token",
    });
    for (const name of ["default", "robot"]) await pack.kube.create(ServiceAccount, at("vault", name));
    const spec = workspace(undefined, { inheritance: { secret: true, serviceaccount: true } });
    const child = await pack.carve("vault", "team", spec);
    await pack.kube.patch(Secret, at("vault", "db"), { stringData: { password: second } });
    await eventually(() => pack.kube.list(Secret, child)).toMatchObject([{ data: { password: btoa(second) } }]);
    await pack.reaches(SubNamespace, at("vault", "team"), { secretVersions: Array(2).fill(expect.any(String)) });
    await pack.kube.patch(Secret, at(child, "db"), { stringData: { password: "edited" } });
    await eventually(() => pack.kube.list(Secret, child)).toMatchObject([{ data: { password: btoa(second) } }]);
    await eventually(() => namesOf(ServiceAccount, child)).toEqual(["robot"]);
    expect(await pack.tracesOf(first)).toEqual([]);
    expect(await pack.tracesOf(second)).toEqual([]);

    const carver = [{ apiGroups: ["core.edgenet.io"], resources: ["subnamespaces"], verbs: ["create"] }];
    await pack.kube.create(Role, at("vault", "carver"), { rules: carver });
    await pack.kube.create(RoleBinding, at("vault", "carver"), {
      roleRef: { kind: "Role", name: "carver" },
      subjects: [user("carver")],
    });
    await eventually(() => pack.as("carver").tryCreate(SubNamespace, at("vault", "mine"), { spec })).toMatchObject(
      refused("spec.workspace.inheritance.secret"),
    );
  });

  test("13: a workspace's owner can change, and has rights below but none above", async () => {
    await pack.establishWithQuota("handed");
    const team = await pack.carve("handed", "team", workspace(1, { owner: { email: "bob@example.org" } }));
    const { uid } = (await pack.kube.get(Namespace, team))!.metadata;
    const own = (owner: object | null) =>
      pack.kube.patch(SubNamespace, at("handed", "team"), { spec: { workspace: { owner } } });
    const subjectsIn = async (namespace: string) =>
      (await pack.kube.get(RoleBinding, at(namespace, "edgenet:workspace:owner")))?.subjects;
    for (const name of ["cy", "di", "ed", "eve"]) await own({ email: `${name}@example.org` });
    const dev = await pack.carve(team, "dev", workspace(1));
    await eventually(() => Promise.all([team, dev].map(subjectsIn))).toEqual(Array(2).fill([user("eve@example.org")]));
    expect(await pack.can("eve@example.org", { verb: "get", resource: "pods", namespace: "handed" })).toBe(false);
    expect((await pack.kube.get(Namespace, team))!.metadata.uid).toBe(uid);
    await own(null);
    await eventually(() => Promise.all([team, dev].map(subjectsIn))).toEqual([undefined, undefined]);
  });

  test("replaces a binding whose role has changed", async () => {
    await pack.establish("recast");
    const key = at("recast", "b");
    await pack.kube.create(RoleBinding, key, binding("view", "x"));
    const child = await pack.carve("recast", "team", workspace());
    await pack.kube.delete(RoleBinding, key);
    await pack.kube.create(RoleBinding, key, binding("edit", "y"));
    await eventually(() => pack.kube.get(RoleBinding, at(child, "b"))).toMatchObject(binding("edit", "y"));
  });
});
