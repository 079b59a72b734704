import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SubNamespace, Tenant } from "../../../functions/tenancy/kinds.ts";
import { packageRoot } from "../../../infra/project/own-package.ts";
import { ConfigMap, Namespace } from "../../../shared/index.ts";
import { ALLOWED } from "../../references/users.ts";
import { eventually } from "../eventually.ts";
import { at, OWNER, subtenant, workspace } from "../manifests.ts";
import { pack, refused } from "../pack.ts";

const edit = (name: string, spec: object) => pack.kube.patch(Tenant, name, { spec });
const labelsOf = async (name: string) => (await pack.kube.get(Namespace, name))!.metadata.labels;

test("a tenant can have several owners, and bindings in all its namespaces", async () => {
  const owners = [
    { kind: "Group", name: "heads" },
    { kind: "ServiceAccount", namespace: "ci", name: "robot" },
  ];
  const rolebindings = [{ clusterrole: "edgenet:tenant-collaborator", subjects: [{ kind: "User", name: "auditor" }] }];
  await pack.establish("shared", { owners, rolebindings });
  const closed = await pack.carve(
    "shared",
    "closed",
    workspace(undefined, { inheritance: { rbac: false }, sync: false }),
  );
  const pods = (namespace: string) => ({ verb: "list", resource: "pods", namespace });
  const answers = () =>
    Promise.all([
      pack.can("anyone", pods("shared"), ["heads"]),
      pack.can("system:serviceaccount:ci:robot", {
        verb: "get",
        group: "core.edgenet.io",
        resource: "tenants",
        name: "shared",
      }),
      pack.can("auditor", pods(closed)),
      pack.can(OWNER, pods(closed)),
    ]);
  await eventually(answers).toEqual([true, true, true, false]);
  await edit("shared", { owners: null, rolebindings: null });
  await eventually(answers).toEqual([false, false, false, false]);
});

test("a cordon freezes the users' writes in the whole tree, and destroys nothing", async () => {
  await pack.establish("frozen");
  const tree = [
    "frozen",
    await pack.carve("frozen", "team", workspace()),
    await pack.carve("frozen", "sub", subtenant(1, OWNER)),
  ];
  const writes = () => Promise.all(tree.map((namespace) => pack.as(OWNER).tryCreate(ConfigMap, at(namespace, "c"))));
  await edit("frozen", { cordoned: true });
  await eventually(writes).toMatchObject(Array(3).fill(refused("is cordoned")));
  expect(await pack.as(OWNER).tryDelete(Tenant, "frozen")).toMatchObject(refused("spec.cordoned"));
  expect(await pack.admin().tryCreate(ConfigMap, at("frozen", "c"))).toMatchObject(ALLOWED);
  await edit("frozen", { cordoned: false });
  await eventually(writes).toMatchObject(Array(3).fill(ALLOWED));
});

test("protection refuses the deletion of a Tenant, and of a SubNamespace with descendants", async () => {
  await pack.establish("precious", { preventdeletion: true });
  const team = await pack.carve("precious", "team", { ...workspace(), preventdeletion: true });
  expect(await pack.admin().tryDelete(SubNamespace, at("precious", "team"))).toMatchObject(ALLOWED);
  await pack.carve(team, "dev", workspace());
  expect(await pack.admin().delete(SubNamespace, at("precious", "team"))).toMatchObject(
    refused("spec.preventdeletion"),
  );
  expect(await pack.admin().delete(Tenant, "precious")).toMatchObject(refused("spec.preventdeletion"));
});

test("chosen labels and the Pod Security level flow down the tree, and others' labels stay", async () => {
  await pack.establish("flow");
  const team = await pack.carve("flow", "team", workspace());
  const sub = await pack.carve(team, "sub", subtenant(1, OWNER));
  await pack.kube.patch(Namespace, team, { metadata: { labels: { mesh: "on" } } });
  const labels = { "example.org/cost-centre": "42", "pod-security.kubernetes.io/enforce": "privileged" };
  await pack.kube.patch(Tenant, "flow", { metadata: { labels: { ...labels, private: "x" } } });
  await eventually(() => labelsOf(sub)).toMatchObject({ ...labels, "flow.tree.edge-net.io/depth": "2" });
  await pack.kube.patch(Tenant, "flow", { metadata: { labels: { "example.org/cost-centre": null } } });
  await eventually(async () => (await labelsOf(sub))!["example.org/cost-centre"]).toBeUndefined();
  expect([(await labelsOf(team))!.mesh, (await labelsOf(team))!.private, (await labelsOf(sub))!.mesh]).toEqual([
    "on",
    undefined,
    undefined,
  ]);
});

test("a tree is limited in depth, and by its budget in the number of its namespaces", async () => {
  await pack.establish("deep");
  let parent = "deep";
  for (const name of ["one", "two", "three"]) parent = await pack.carve(parent, name, workspace());
  expect(await pack.admin().create(SubNamespace, at(parent, "four"), { spec: workspace() })).toMatchObject(
    refused("at most 3 levels"),
  );

  const count = (amount: number) => ({ workspace: { resourceallocation: { "count/namespaces": amount } } });
  const full = { state: "Failure", grant: { blockedBy: "count/namespaces" } };
  await Promise.all([
    pack.establish("few"),
    pack.createQuota("few", { claim: { initial: { resourcelist: { "count/namespaces": 3 } } } }),
  ]);
  const a = await pack.carve("few", "a", count(1));
  await Promise.all([pack.carve("few", "b", count(0)), pack.carve(a, "c", count(0))]);
  await Promise.all([pack.carve("few", "d", count(0), full), pack.carve(a, "e", count(0), full)]);
});

test("watchbill/tenancy gives plain and filtered informers and listers", async () => {
  await pack.establish("watched");
  await pack.carve("watched", "team", workspace());
  const program = `
    import { connect } from "watchbill/connect";
    import { tenancyInformers } from "watchbill/tenancy";
    const { informers, close } = await connect();
    const kinds = tenancyInformers(informers);
    const plain = Object.values(kinds).map(({ informer }) => informer());
    const filtered = kinds.subNamespaces.lister({ namespace: "watched" });
    informers.start();
    await informers.waitForCacheSync();
    const tenant = kinds.tenants.lister().get("watched").kind;
    console.log(plain.filter((one) => one.hasSynced).length, tenant, filtered.list().map((one) => one.metadata.name).join());
    await close();`;
  const options = { cwd: packageRoot, env: { NATS_URL: pack.cluster.natsUrl } };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], options);
  expect(stdout).toBe("6 Tenant team\n");
});
