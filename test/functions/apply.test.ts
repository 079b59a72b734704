import { expect, test } from "vitest";
import {
  applyOrRecreate,
  ClusterRole,
  ConfigMap,
  DeclarationError,
  Deployment,
  Job,
  NameTakenError,
  NetworkPolicy,
  Pod,
  reconciler,
  ResourceQuota,
  Secret,
  Service,
  TerminalError,
  type Desired,
  type Kind,
  type KubeObject,
  type ObjectOf,
} from "../../shared/index.ts";
import { anyKind, puppet, useWorld, versionOf } from "./world.ts";

const Parent = anyKind("Parent");
const Custom = anyKind("Custom");
const { reconcile, act } = puppet(Parent);
const parent = reconciler({
  for: Parent,
  owns: [ConfigMap, Custom, Deployment, Job, NetworkPolicy, ResourceQuota, Secret, Service],
  writes: [ClusterRole],
  reads: [Pod],
  reconcile,
});
const world = useWorld({ functions: { parent } }, { namespaced: [Parent, Custom] });

/** Applies as the Parent of the same name, and gives the number of write requests that it took. */
async function apply<T extends KubeObject>(kind: Kind<T>, desired: Desired<T>, options = {}) {
  const writes = async () => {
    const { values } = await world.runtime.telemetry.metrics.apiRequests.get();
    return values.filter(({ labels }) => labels.method !== "GET").reduce((sum, { value }) => sum + value, 0);
  };
  return act(world.kube, desired.metadata.name, async (ctx) => {
    const before = await writes();
    await ctx.apply(kind, desired, options);
    return (await writes()) - before;
  });
}

/** Waits until the cache shows the API server's version. */
async function cached(kind: Kind, name: string) {
  const live = versionOf(await world.kube.get(kind, name));
  await expect.poll(() => act(world.kube, "observer", async (ctx) => versionOf(await ctx.get(kind, name)))).toBe(live);
}

const deployment = (name: string, container: object): Desired<ObjectOf<typeof Deployment>> => ({
  metadata: { name },
  spec: {
    paused: false,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { volumes: [], containers: [{ name: "main", image: "example.com/app:1", ...container }] },
    },
  },
});

test("a new child takes one write, and gets its namespace and controller from the parent", async () => {
  expect(await apply(ConfigMap, { metadata: { name: "new" }, data: { a: "1" } })).toBe(1);
  const owner = await world.kube.get(Parent, "new");
  expect(await world.kube.get(ConfigMap, "new")).toMatchObject({
    data: { a: "1" },
    metadata: { ownerReferences: [{ kind: "Parent", uid: owner?.metadata.uid, controller: true }] },
  });
});

test("fields that are no longer sent go, although a plain create made them, and others' fields stay", async () => {
  await apply(ConfigMap, { metadata: { name: "drop", labels: { mine: "1" } }, data: { a: "1", b: "2" } });
  await world.kube.patch(ConfigMap, "drop", { metadata: { labels: { theirs: "1" } }, data: { c: "3" } });
  await apply(ConfigMap, { metadata: { name: "drop" }, data: { a: "1" } });
  const stored = await world.kube.get(ConfigMap, "drop");
  expect(stored?.data).toEqual({ a: "1", c: "3" });
  expect(stored?.metadata.labels).toEqual({ theirs: "1" });
});

test("a list item that is no longer sent goes, and an injected one stays", async () => {
  await apply(
    Deployment,
    deployment("list", {
      env: [
        { name: "A", value: "1" },
        { name: "B", value: "2" },
      ],
    }),
  );
  await world.cluster.kubectl(["set", "env", "deployment/list", "C=3"]);
  await apply(Deployment, deployment("list", { env: [{ name: "A", value: "1" }] }));
  const stored = await world.kube.get(Deployment, "list");
  expect(stored?.spec?.template.spec?.containers[0]?.env?.map(({ name }) => name)).toEqual(["A", "C"]);
});

test.each<[string, Kind, object]>([
  ["defaults and zero values", Deployment, deployment("same-0", { ports: [{ containerPort: 80 }], resources: {} })],
  ["quantities that the server rewrites", ResourceQuota, { spec: { hard: { cpu: "8000m", memory: "1024Mi" } } }],
  ["allocated fields", Service, { spec: { ports: [{ port: 80 }], selector: { app: "x" } } }],
  ["atomic lists", NetworkPolicy, { spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] } }],
  ["stringData", Secret, { stringData: { password: "correct-horse" } }],
])("nothing is sent if nothing would change, despite %s", async (_, kind, body) => {
  const name = `same-${kind.kind.toLowerCase()}`;
  const desired = { ...body, metadata: { name } };
  expect(await apply(kind, desired)).toBe(1);
  expect(await apply(kind, desired)).toBe(0);
  await world.kube.patch(kind, name, { metadata: { labels: { theirs: "1" }, annotations: { theirs: "1" } } });
  await cached(kind, name);
  expect(await apply(kind, desired)).toBe(0);

  const changed = { ...body, metadata: { name, labels: { mine: "1" } } };
  expect(await apply(kind, changed)).toBeGreaterThan(0);
  expect(await apply(kind, changed)).toBe(0);
});

const policy = { spec: { podSelector: {}, ingress: [{ ports: [{ port: 80, protocol: "TCP" }] }] } };
const service = { spec: { ports: [{ name: "web", port: 80 }] } };
const dns = {
  spec: {
    ports: [
      { name: "t", port: 53 },
      { name: "u", port: 53, protocol: "UDP" },
    ],
  },
};
let drifts = 0;

test.each<[string, Kind, object, object]>([
  ["a changed value", ConfigMap, { data: { a: "1" } }, { data: { a: "x" } }],
  ["a removed key", ConfigMap, { data: { a: "1" } }, { data: { a: null, z: "9" } }],
  ["a removed map", ConfigMap, { data: { a: "1" } }, { data: null }],
  ["a removed owner", ConfigMap, { data: { a: "1" } }, { metadata: { ownerReferences: null } }],
  ["an emptied atomic list", NetworkPolicy, policy, { spec: { ingress: [] } }],
  ["an addition to an atomic list", NetworkPolicy, policy, { spec: { ingress: [...policy.spec.ingress, {}] } }],
  ["a narrowed empty selector", NetworkPolicy, policy, { spec: { podSelector: { matchLabels: { a: "b" } } } }],
  ["a changed list item", Service, service, { spec: { ports: [{ name: "other", port: 80 }] } }],
  ["a removed false", Custom, { spec: { enabled: false, n: 1 } }, { spec: { enabled: null } }],
  ["a removed port that another resembles", Service, dns, { spec: { ports: dns.spec.ports.slice(1) } }],
  ["a changed secret", Secret, { data: { key: "b25l" } }, { data: { key: "dHdv" } }],
])("%s is repaired, after a create and after an apply", async (_, kind, body, drift) => {
  const name = `drift-${++drifts}`;
  const desired = { ...body, metadata: { name } };
  await apply(kind, desired);
  const { metadata, ...intended } = (await world.kube.get(kind, name))!;
  for (let round = 0; round < 2; round++) {
    await world.kube.patch(kind, name, drift);
    await cached(kind, name);
    expect(await apply(kind, desired)).toBeGreaterThan(0);
    const repaired = await world.kube.get(kind, name);
    expect(repaired).toMatchObject({ ...intended, metadata: { ownerReferences: metadata.ownerReferences } });
    if (kind === NetworkPolicy) expect(repaired).toEqual({ ...intended, metadata: repaired?.metadata });
  }
});

test("a removed false is repaired on a built-in kind", async () => {
  const desired = deployment("hardened", { securityContext: { allowPrivilegeEscalation: false } });
  await apply(Deployment, desired);
  const path = "/spec/template/spec/containers/0/securityContext/allowPrivilegeEscalation";
  await world.cluster.kubectl([
    "patch",
    "deployment/hardened",
    "--type=json",
    "-p",
    JSON.stringify([{ op: "remove", path }]),
  ]);
  await cached(Deployment, "hardened");
  expect(await apply(Deployment, desired)).toBe(1);
});

test("defaults that depend on other fields survive a later apply", async () => {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example.com/app:1" }] } };
  await apply(Job, { metadata: { name: "job" }, spec: { template } });
  await apply(Job, { metadata: { name: "job" }, spec: { template, parallelism: 2 } });
  expect((await world.kube.get(Job, "job"))?.spec).toMatchObject({ parallelism: 2, completions: 1 });
});

test.each<Kind>([ConfigMap, ResourceQuota])(
  "a $kind that appears just after it was found missing is not taken over",
  async (kind) => {
    const attempt = act(world.kube, "sudden", async (ctx) => {
      expect(await ctx.get(kind, "sudden")).toBeUndefined();
      await world.kube.create(kind, "sudden");
      await ctx.apply(kind, { metadata: { name: "sudden" } });
    });
    await expect(attempt).rejects.toThrow(NameTakenError);
  },
);

test("a new secret value is applied, although the hash covers none", async () => {
  await apply(Secret, { metadata: { name: "rotate" }, stringData: { key: "first", old: "gone" } });
  const hash = async () => (await world.kube.get(Secret, "rotate"))?.metadata.annotations;
  const before = await hash();
  await apply(Secret, { metadata: { name: "rotate" }, stringData: { key: "second", old: "gone" } });
  expect(await hash()).toEqual(before);
  await apply(Secret, { metadata: { name: "rotate" }, stringData: { key: "second" } });
  expect((await world.kube.get(Secret, "rotate"))?.data).toEqual({ key: btoa("second") });
});

test("an object that someone else controls is an error, even with adopt", async () => {
  const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "other", uid: "u1", controller: true }];
  const theirs = await world.kube.create(ConfigMap, "taken", { metadata: { ownerReferences } });
  const attempt = apply(ConfigMap, { metadata: { name: "taken" }, data: { a: "1" } }, { adopt: "unowned" });
  await expect(attempt).rejects.toThrow(new NameTakenError("ConfigMap default/taken is controlled by Pod other (u1)"));
  expect(await world.kube.get(ConfigMap, "taken")).toEqual(theirs);
});

test("an object that nobody controls is taken over only on request", async () => {
  const theirs = await world.kube.create(ConfigMap, "stray", { data: { theirs: "1" } });
  const desired = { metadata: { name: "stray" }, data: { a: "1" } };
  await expect(apply(ConfigMap, desired)).rejects.toThrow(NameTakenError);
  expect(await world.kube.get(ConfigMap, "stray")).toEqual(theirs);
  await apply(ConfigMap, desired, { adopt: "unowned" });
  expect((await world.kube.get(ConfigMap, "stray"))?.data).toEqual({ a: "1", theirs: "1" });
});

test("a recreated parent takes over its predecessor's child, unless adopt is never", async () => {
  const desired = { metadata: { name: "heir" }, data: { a: "1" } };
  await apply(ConfigMap, desired);
  await world.kube.delete(Parent, "heir");
  await expect(apply(ConfigMap, desired, { adopt: "never" })).rejects.toThrow(NameTakenError);
  await apply(ConfigMap, desired);
  const uid = (await world.kube.get(Parent, "heir"))?.metadata.uid;
  expect((await world.kube.get(ConfigMap, "heir"))?.metadata.ownerReferences).toMatchObject([{ uid }]);
});

test("a kind under writes gets no owner, and names with colons and spaces work", async () => {
  const name = "system:a b*";
  await act(world.kube, "roles", (ctx) => ctx.apply(ClusterRole, { metadata: { name }, rules: [] }));
  expect((await world.kube.get(ClusterRole, name))?.metadata.ownerReferences).toBeUndefined();
  await cached(ClusterRole, name);
});

test("a kind under owns gets no owner if that is asked for", async () => {
  await apply(ConfigMap, { metadata: { name: "common" } }, { owner: null });
  expect((await world.kube.get(ConfigMap, "common"))?.metadata.ownerReferences).toBeUndefined();
});

test("an unknown field is refused, not dropped", async () => {
  const misspelt = { metadata: { name: "strict" }, dta: {} } as Desired<KubeObject>;
  await expect(apply(ConfigMap, misspelt)).rejects.toThrow(/unknown field "dta"/);
});

test("a function may touch only what it has declared", async () => {
  await expect(apply(Pod, { metadata: { name: "read-only" } })).rejects.toThrow(/may only read Pod.*"writes"/);
  await expect(act(world.kube, "undeclared", (ctx) => ctx.get(anyKind("Other"), "x"))).rejects.toThrow(
    DeclarationError,
  );
});

test.each(["..", "../secrets/x", "a%2Fb", ""])("the name %j cannot reach another path", async (name) => {
  await expect(act(world.kube, "paths", (ctx) => ctx.get(ConfigMap, name, { live: true }))).rejects.toThrow(
    TerminalError,
  );
});

test("applyOrRecreate replaces a Secret that is marked immutable", async () => {
  const frozen = (text: string) => ({ metadata: { name: "frozen" }, immutable: true, data: { key: btoa(text) } });
  await apply(Secret, frozen("before"));
  const { data } = await act(world.kube, "frozen", (ctx) => applyOrRecreate(ctx, Secret, frozen("after")));
  expect(data).toEqual({ key: btoa("after") });
});
