import fc from "fast-check";
import { expect, test } from "vitest";
import type { ApiClient } from "../../infra/kube/client.ts";
import { asMetadata, collectionPath, discover, getObject, objectPath } from "../../infra/kube/resources.ts";
import { Objects } from "../../infra/testing/objects.ts";
import { ConfigMap, defineKind, Deployment, Namespace, Secret, Service, type Kind } from "../../shared/index.ts";
import { Site, Zone } from "./shop/functions/kinds.ts";

/** Requests as the host makes them, to the namespace `default`. */
function requests(api: ApiClient) {
  async function send(kind: Kind, name: string, method: any, body: object, query = {}, more: any = {}) {
    const resource = await discover(api, kind);
    const path =
      method === "POST"
        ? collectionPath(resource, more.namespace ?? "default")
        : objectPath(resource, { namespace: "default", name });
    const contentType = more.contentType;
    return api.json<any>({ method, path: path + (more.suffix ?? ""), query, contentType, body: JSON.stringify(body) });
  }
  const whole = ({ apiVersion, kind }: Kind, name: string, body: any) => ({
    ...body,
    apiVersion,
    kind,
    metadata: { ...body.metadata, name },
  });
  return {
    create: (kind: Kind, name: string, body = {}, namespace?: string) =>
      send(
        kind,
        name,
        "POST",
        whole(kind, name, body),
        { fieldManager: "one", fieldValidation: "Strict" },
        { namespace },
      ),
    apply: (kind: Kind, name: string, body: object, fieldManager = "one") =>
      send(
        kind,
        name,
        "PATCH",
        whole(kind, name, body),
        { fieldManager, force: "true" },
        { contentType: "application/apply-patch+yaml" },
      ),
    patch: (kind: Kind, name: string, body: object, suffix = "") =>
      send(
        kind,
        name,
        "PATCH",
        body,
        { fieldManager: "patcher" },
        { contentType: "application/merge-patch+json", suffix },
      ),
    remove: (kind: Kind, name: string, preconditions?: object) => send(kind, name, "DELETE", { preconditions }),
  };
}

const refusal = (request: Promise<unknown>) =>
  request.then(
    () => "accepted",
    ({ code, reason }) => `${code} ${reason}`,
  );

/** What the in-memory API server and the real one must both do. */
export function behavesAsAnApiServer(connect: () => ApiClient) {
  const open = () => ({ api: connect(), objects: new Objects(connect()), ...requests(connect()) });

  test("discovery tells plural, scope and status", async () => {
    const { api } = open();
    expect(await Promise.all([Site, Zone, Namespace, Secret].map((kind) => discover(api, kind)))).toMatchObject([
      { plural: "sites", namespaced: true, hasStatus: true },
      { plural: "zones", namespaced: false, hasStatus: false },
      { plural: "namespaces", namespaced: false, hasStatus: true },
      { plural: "secrets", namespaced: true, hasStatus: false },
    ]);
    await expect(discover(api, { apiVersion: "example.com/v2", kind: "Site" })).rejects.toThrow("does not serve");
  });

  test("a create gets an identity and defaults, and loses its status", async () => {
    const { create } = open();
    const made = await create(Site, "made", { spec: {}, status: { step: 1 }, metadata: { labels: {} } });
    expect(made).toMatchObject({ spec: { replicas: 1 }, metadata: { namespace: "default", generation: 1 } });
    expect([made.status, made.metadata.labels]).toEqual([undefined, undefined]);
    expect(`${made.metadata.uid} ${made.metadata.creationTimestamp}`).toMatch(/^[\da-f-]{36} [\d-]+T[\d:]+Z$/);
    expect((await create(ConfigMap, "made")).metadata.generation).toBeUndefined();
  });

  test("refusals", async () => {
    const { create, apply, patch, remove } = open();
    const { uid, resourceVersion } = (await create(Site, "old", { spec: {} })).metadata;
    await patch(Site, "old", { spec: { text: "newer" } });
    const stale = { uid, resourceVersion };
    expect({
      taken: await refusal(create(Site, "old")),
      badName: await refusal(create(Site, "Not_A_Name")),
      noNamespace: await refusal(create(Site, "lost", {}, "nowhere")),
      unknownField: await refusal(create(Site, "odd", { spec: { odd: 1 } })),
      stalePatch: await refusal(patch(Site, "old", { metadata: stale, spec: { text: "x" } })),
      staleStatus: await refusal(patch(Site, "old", { metadata: stale, status: { step: 1 } }, "/status")),
      staleApply: await refusal(apply(Site, "old", { metadata: stale })),
      staleDelete: await refusal(remove(Site, "old", stale)),
      otherUid: await refusal(remove(Site, "old", { uid: "other" })),
      mustBeNew: await refusal(apply(Site, "old", { metadata: { resourceVersion: "1" } })),
      isNew: await refusal(apply(Secret, "new", { metadata: { resourceVersion: "1" } })),
      applyToDeleted: await refusal(apply(Site, "gone", { metadata: stale })),
      patchMissing: await refusal(patch(Site, "gone", {})),
    }).toEqual({
      taken: "409 AlreadyExists",
      badName: "422 Invalid",
      noNamespace: "404 NotFound",
      unknownField: "400 BadRequest",
      stalePatch: "409 Conflict",
      staleStatus: "409 Conflict",
      staleApply: "409 Conflict",
      staleDelete: "409 Conflict",
      otherUid: "409 Conflict",
      mustBeNew: "409 Conflict",
      isNew: "accepted",
      applyToDeleted: "409 Conflict",
      patchMissing: "404 NotFound",
    });
  });

  test("names follow their kind's rule, and labels and annotations theirs", async () => {
    const { create, patch } = open();
    const of = (apiVersion: string, kind: string) => defineKind({ apiVersion, kind });
    const service = { spec: { ports: [{ port: 1 }] } };
    const pod = { restartPolicy: "Never", containers: [{ name: "a", image: "a" }] };
    const job = { spec: { suspend: true, template: { spec: pod } } };
    const cronJob = { spec: { suspend: true, schedule: "0 0 * * *", jobTemplate: job } };
    await create(Site, "tagged");
    const invalid = [
      create(Service, "a.b", service),
      create(Service, "1a", service),
      create(Namespace, "a.b"),
      create(of("batch/v1", "Job"), "a".repeat(64), job),
      create(of("batch/v1", "CronJob"), "a".repeat(53), cronJob),
      create(ConfigMap, "long", { metadata: { labels: { a: "a".repeat(64) } } }),
      patch(Site, "tagged", { metadata: { labels: { owner: "default/a" } } }),
      patch(Site, "tagged", { metadata: { labels: { "a/b/c": "" } } }),
      patch(Site, "tagged", { metadata: { annotations: { "a b": "" } } }),
    ];
    expect(await Promise.all(invalid.map(refusal))).toEqual(invalid.map(() => "422 Invalid"));
    await create(of("batch/v1", "Job"), "a".repeat(63), job);
    await create(of("batch/v1", "CronJob"), "a".repeat(52), cronJob);
    await create(of("policy/v1", "PodDisruptionBudget"), "Any:Name", { spec: {} });
    await patch(Site, "tagged", { metadata: { annotations: { "Example.com/A": "any thing" } } });
  });

  test("a child goes at once if its owner is gone, or in another namespace", async () => {
    const { create, remove, objects } = open();
    const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
      metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] },
    });
    const late = await create(ConfigMap, "late");
    await remove(ConfigMap, "late");
    await create(ConfigMap, "orphan", ownedBy(late));
    await create(ConfigMap, "abroad", ownedBy(await create(ConfigMap, "at-home")), "kube-public");
    for (const key of ["orphan", "kube-public/abroad"])
      await expect.poll(() => objects.get(ConfigMap, key)).toBeUndefined();
  });

  test("the generation follows the spec, the status has its own door, and no change is no version", async () => {
    const { create, patch, apply } = open();
    await create(Site, "counted", { spec: {} });
    expect(await patch(Site, "counted", { metadata: { labels: { a: "b" } }, status: { step: 1 } })).not.toHaveProperty(
      "status",
    );
    const reported = await patch(Site, "counted", { spec: { text: "no" }, status: { step: 2, odd: 1 } }, "/status");
    expect([reported.metadata.generation, reported.spec, reported.status]).toEqual([1, { replicas: 1 }, { step: 2 }]);
    const { metadata, status } = await apply(Site, "counted", { spec: { text: "yes" } });
    expect([metadata.generation, status]).toEqual([2, { step: 2 }]);
    for (const same of [
      await apply(Site, "counted", { spec: { text: "yes" } }),
      await patch(Site, "counted", { spec: { text: "yes" } }),
    ])
      expect(same.metadata.resourceVersion).toBe(metadata.resourceVersion);
    await create(Zone, "plain", { status: { a: 1 } });
    expect(await patch(Zone, "plain", { status: { a: 2 } })).toMatchObject({
      metadata: { generation: 2 },
      status: { a: 2 },
    });
  });

  test("apply drops what only its manager had set, and merges keyed lists", async () => {
    const { apply } = open();
    const mine = {
      text: "x",
      replicas: 3,
      tags: ["a"],
      extra: { a: "1" },
      routes: [{ path: "/a", to: "a" }, { path: "/b" }],
    };
    await apply(Site, "shared", { metadata: { labels: { a: "1" }, finalizers: ["a.io/a"] }, spec: mine });
    const theirs = { text: "x", tags: ["b"], routes: [{ path: "/a" }, { path: "/c" }] };
    await apply(Site, "shared", { metadata: { finalizers: ["a.io/b"] }, spec: theirs }, "two");
    const { metadata, spec } = await apply(Site, "shared", { spec: {} });
    expect(spec).toEqual({ ...theirs, replicas: 1 });
    expect([metadata.labels, metadata.finalizers]).toEqual([undefined, ["a.io/b"]]);
  });

  test("apply merges containers, their variables and ports", async () => {
    const { apply } = open();
    const labels = { app: "web" };
    const running = (...containers: object[]) => ({
      spec: {
        selector: { matchLabels: labels },
        replicas: 0,
        template: { metadata: { labels }, spec: { containers } },
      },
    });
    await apply(Deployment, "web", running({ name: "main", image: "a", env: [{ name: "A", value: "1" }] }));
    await apply(
      Deployment,
      "web",
      running({ name: "main", env: [{ name: "B", value: "2" }] }, { name: "side", image: "s" }),
      "two",
    );
    expect(
      (await apply(Deployment, "web", running({ name: "main", image: "b" }))).spec.template.spec.containers,
    ).toMatchObject([{ name: "main", image: "b", env: [{ name: "B" }] }, { name: "side" }]);
    await apply(Service, "web", { spec: { ports: [{ name: "a", port: 1 }] } });
    expect((await apply(Service, "web", { spec: { ports: [{ name: "b", port: 2 }] } }, "two")).spec.ports).toHaveLength(
      2,
    );
  });

  test("a created object's fields go only once they are recorded as applied", async () => {
    const { create, apply, patch } = open();
    const [empty] = (await create(ConfigMap, "empty", { metadata: { labels: { a: "1" } }, data: {} })).metadata
      .managedFields;
    expect(empty.fieldsV1).not.toHaveProperty("f:data");
    await create(ConfigMap, "kept", { data: { a: "1" } });
    expect((await apply(ConfigMap, "kept", { data: { b: "2" } })).data).toEqual({ a: "1", b: "2" });
    const [entry] = (await create(ConfigMap, "handed", { data: { a: "1" } })).metadata.managedFields;
    expect(entry).toMatchObject({ manager: "one", operation: "Update" });
    expect(entry.fieldsV1).toEqual({ "f:data": { ".": {}, "f:a": {} } });
    await patch(ConfigMap, "handed", { metadata: { managedFields: [{ ...entry, operation: "Apply" }] } });
    expect((await apply(ConfigMap, "handed", { data: { b: "2" } })).data).toEqual({ b: "2" });
  });

  test("finalizers hold a deletion, and children follow their last owner", async () => {
    const { create, patch, remove, objects } = open();
    const owners = [
      await create(ConfigMap, "first"),
      await create(ConfigMap, "last", { metadata: { finalizers: ["a.io/a"] } }),
    ];
    const [first, last] = owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      apiVersion,
      kind,
      name,
      uid,
    }));
    await create(ConfigMap, "only-child", { metadata: { ownerReferences: [first] } });
    await create(ConfigMap, "child", { metadata: { ownerReferences: [first, last] } });
    expect((await remove(ConfigMap, "first")).kind).toBe("Status");
    expect((await remove(ConfigMap, "last")).metadata.deletionTimestamp).toBeDefined();
    await expect.poll(() => objects.get(ConfigMap, "only-child")).toBeUndefined();
    expect(await objects.get(ConfigMap, "child")).toBeDefined();
    expect(await refusal(patch(ConfigMap, "last", { metadata: { finalizers: ["a.io/a", "a.io/b"] } }))).toBe(
      "422 Invalid",
    );
    await patch(ConfigMap, "last", { metadata: { finalizers: [] } });
    expect(await objects.get(ConfigMap, "last")).toBeUndefined();
    await expect.poll(() => objects.get(ConfigMap, "child")).toBeUndefined();

    await create(Site, "held", { metadata: { finalizers: ["a.io/a"] } });
    expect((await remove(Site, "held")).metadata.generation).toBe(2);
  });

  test("a namespace takes its objects with it", async () => {
    const { objects } = open();
    const made = await objects.apply(Namespace, { metadata: { name: "brief" } });
    expect(made).toMatchObject({
      metadata: { labels: { "kubernetes.io/metadata.name": "brief" } },
      status: { phase: "Active" },
    });
    await objects.apply(ConfigMap, { metadata: { namespace: "brief", name: "slow", finalizers: ["a.io/a"] } });
    await objects.delete(Namespace, "brief");
    await expect
      .poll(async () => (await objects.get(ConfigMap, "brief/slow"))!.metadata.deletionTimestamp)
      .toBeDefined();
    expect((await objects.get(Namespace, "brief"))!.status!.phase).toBe("Terminating");
    expect(await refusal(objects.apply(Secret, { metadata: { namespace: "brief", name: "late" } }))).toBe(
      "403 Forbidden",
    );
  });

  test("Secrets, lists and metadata", async () => {
    const { api, objects } = open();
    for (const name of ["b", "a"])
      await objects.apply(Secret, {
        metadata: { name: `listed-${name}`, labels: { listed: name } },
        stringData: { key: name },
      });
    const listed = await objects.list(Secret, { namespace: "default", selector: "listed" });
    expect(listed.map(({ type, data, stringData }) => [type, data, stringData])).toEqual([
      ["Opaque", { key: "YQ==" }, undefined],
      ["Opaque", { key: "Yg==" }, undefined],
    ]);
    const options = { accept: asMetadata("PartialObjectMetadata") };
    const bare = await getObject(api, await discover(api, Secret), { namespace: "default", name: "listed-a" }, options);
    expect(Object.keys(bare!).sort()).toEqual(["apiVersion", "kind", "metadata"]);
  });
}

/** Seeded series of applies and patches by several managers, and what each step left. */
export async function randomHistories(api: ApiClient): Promise<unknown[]> {
  const { apply, patch } = requests(api);
  const value = fc.constantFrom("1", "2");
  const map = fc.dictionary(fc.constantFrom("a", "b", "c"), value, { minKeys: 1, noNullPrototype: true });
  const route = fc.record({ path: fc.constantFrom("/a", "/b", "/c"), to: value }, { requiredKeys: ["path"] });
  const routes = fc.uniqueArray(route, { selector: ({ path }) => path, minLength: 1 });
  const spec = fc.record(
    { text: value, extra: map, tags: fc.array(value, { minLength: 1, maxLength: 2 }), routes },
    { requiredKeys: ["text"] },
  );
  const step = fc.record({
    manager: fc.constantFrom("one", "one", "two", "patcher"),
    spec,
    labels: fc.option(map, { nil: undefined }),
  });
  const results: unknown[] = [];
  for (const [position, steps] of fc
    .sample(fc.array(step, { minLength: 5, maxLength: 5 }), { seed: 7, numRuns: 20 })
    .entries()) {
    const name = `random-${position}`;
    await apply(Site, name, { spec: { text: "0" } });
    for (const { manager, spec, labels } of steps) {
      const body = { metadata: { labels }, spec };
      const after = await (manager === "patcher" ? patch(Site, name, body) : apply(Site, name, body, manager));
      after.spec.routes?.sort((a: any, b: any) => a.path.localeCompare(b.path));
      results.push({ name, manager, body, labels: after.metadata.labels, spec: after.spec });
    }
  }
  return results;
}
