import { expect, test } from "vitest";
import {
  LoggingCluster,
  LoggingClusterBinding,
  MulticlusterUser,
} from "../../../functions/observability/logging/access/kinds.ts";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { locks } from "../../../functions/observability/logging/opensearch/lock.ts";
import { hashOf, Secret } from "../../../shared/index.ts";
import { poll, type Space } from "../pack.ts";
import { setPhase } from "./fake-opensearch.ts";
import { opni, type World } from "./world.ts";

const labelled = (id?: string) => ({ labels: { "opni.io/cluster-id": id } });

async function addCluster(space: Space, name: string, id?: string, opensearchCluster: object = opni) {
  await space.create(Secret, `${name}-idx`, { stringData: { password: `hush-${name}` } });
  await space.create(LoggingCluster, name, {
    metadata: labelled(id),
    spec: { opensearchCluster, indexUser: { name: `${name}-idx` } },
  });
}

const addUser = (space: Space, name: string, password = "hush-reader") =>
  space.create(MulticlusterUser, name, { spec: { password, opensearchClusterRef: opni } });

async function withIndexRole({ withCluster }: World, namespace: string) {
  const made = await withCluster(namespace);
  made.cluster.roles.set("cluster_index", {});
  return made;
}

/** It fills all the function's slots, so other scenarios would only queue behind it. */
export function fleetScenario(world: World) {
  test("twenty LoggingClusters at once lose no entry of the mapping that they share", async () => {
    const { space, cluster } = await withIndexRole(world, "fleet");
    const names = Array.from({ length: 20 }, (_, at) => `edge-${at + 10}`);
    await Promise.all(names.map((name) => addCluster(space, name, name)));
    // They finish in any order, so each wait is for one more.
    for (const done of names.keys())
      await poll(() => cluster.usersOf("cluster_index")?.length ?? 0).toBeGreaterThan(done);
    for (const name of names) await space.reaches(LoggingCluster, name, { state: "registered" });
    const users = names.map((name) => `${name}-idx`);
    expect(cluster.usersOf("cluster_index")).toEqual(users);
    await space.delete(LoggingCluster, "edge-10");
    await space.gone(LoggingCluster, "edge-10");
    expect(cluster.usersOf("cluster_index")).toEqual(users.slice(1));
    expect([cluster.roles.has("edge-10"), cluster.internalusers.has("edge-10-idx")]).toEqual([false, false]);
  });
}

export function accessScenarios(world: World) {
  const { pack, withCluster } = world;

  test("a LoggingCluster gets a role for its own logs, and a user whose password follows the Secret", async () => {
    const { space, cluster } = await withIndexRole(world, "edge");
    await addCluster(space, "edge-1");
    await space.reaches(LoggingCluster, "edge-1", { state: "created", indexUserState: "pending" });
    expect(cluster.requests).toEqual([]);
    // As a crash leaves it. It outlasts a run's patience.
    const lease = `opni-rolesmapping-${hashOf(["opni", "cluster_index"]).slice(0, 20)}`;
    await space.create(locks.kind, lease, { spec: { leaseDurationSeconds: 3 } });
    await space.patch(LoggingCluster, "edge-1", { metadata: labelled("c-123") });
    await space.reaches(LoggingCluster, "edge-1", {
      state: "registered",
      indexUserState: "created",
      readRole: "edge-1",
    });
    const dls = () => JSON.parse(cluster.roles.get("edge-1").index_permissions[0].dls);
    expect(dls()).toEqual({ term: { cluster_id: "c-123" } });
    expect(cluster.usersOf("cluster_index")).toEqual(["edge-1-idx"]);
    expect(await space.names(locks.kind)).toEqual([]);

    cluster.requests.length = 0;
    const { metadata } = await space.patch(Secret, "edge-1-idx", { stringData: { password: "hush-second" } });
    await space.reaches(LoggingCluster, "edge-1", { account: { revision: metadata.resourceVersion } });
    expect(cluster.internalusers.get("edge-1-idx")).toMatchObject({
      password: "hush-second",
      attributes: { cluster: "c-123" },
    });
    await space.rerun(LoggingCluster, "edge-1");
    expect(cluster.writes()).toEqual(["PUT /_plugins/_security/api/internalusers/edge-1-idx"]);

    cluster.roles.set("edge-1", { index_permissions: [{ index_patterns: ["*"], dls: "{}" }] });
    cluster.internalusers.get("edge-1-idx").backend_roles = ["admin"];
    cluster.conflicts = 2;
    await space.rerun(LoggingCluster, "edge-1");
    await poll(dls).toEqual({ term: { cluster_id: "c-123" } });
    expect(cluster.internalusers.get("edge-1-idx").backend_roles).toEqual([]);

    const other = await pack.space("edge-twin");
    await addCluster(other, "edge-1", "c-999", { ...opni, namespace: "edge" });
    await other.reaches(LoggingCluster, "edge-1", { state: "error" });
    await other.delete(LoggingCluster, "edge-1");
    await other.gone(LoggingCluster, "edge-1");
    expect([dls().term.cluster_id, cluster.internalusers.get("edge-1-idx").password]).toEqual(["c-123", "hush-second"]);

    await space.create(Secret, "renamed", { stringData: { password: "hush-third" } });
    await space.patch(LoggingCluster, "edge-1", { spec: { indexUser: { name: "renamed" } } });
    await space.reaches(LoggingCluster, "edge-1", { state: "registered" });
    expect([cluster.usersOf("cluster_index"), cluster.internalusers.has("edge-1-idx")]).toEqual([["renamed"], false]);
  });

  test("a MulticlusterUser is sent when it changes or goes missing, and a refusal says why", async () => {
    const { space, cluster } = await withCluster("readers", { phase: "PENDING" });
    await addUser(space, "reader");
    await space.reaches(MulticlusterUser, "reader", { state: "Pending" });
    await setPhase(pack.kube, "readers", "RUNNING");
    await space.reaches(MulticlusterUser, "reader", { state: "Created" });
    expect(cluster.writes()).toHaveLength(1);
    await space.patch(MulticlusterUser, "reader", { spec: { password: "hush-second" } });
    await space.reaches(MulticlusterUser, "reader", { state: "Created" });
    expect(cluster.writes()).toHaveLength(2);
    cluster.internalusers.delete("reader");
    await space.rerun(MulticlusterUser, "reader");
    expect(cluster.internalusers.get("reader")).toMatchObject({
      password: "hush-second",
      backend_roles: ["kibanauser"],
    });

    await addUser(space, "weak", "hush-");
    await space.reaches(MulticlusterUser, "weak", { conditions: [expect.stringContaining("Weak password")] });
    cluster.internalusers.set("weak", { password: "by hand" });
    await space.patch(MulticlusterUser, "weak", { spec: { password: "hush-strong" } });
    await space.reaches(MulticlusterUser, "weak", { conditions: [expect.stringContaining("already has a user weak")] });
    await space.delete(MulticlusterUser, "weak");
    await space.gone(MulticlusterUser, "weak");
    expect(cluster.internalusers.get("weak")).toEqual({ password: "by hand" });

    for (const [name, password, reason] of [
      ["empty", "", "spec.password is empty"],
      ["internalopni", "hush-takeover", "already has a user internalopni"],
    ] as const) {
      await addUser(space, name, password);
      await space.reaches(MulticlusterUser, name, { state: "Error", conditions: [expect.stringContaining(reason)] });
      await space.delete(MulticlusterUser, name);
      await space.gone(MulticlusterUser, name);
    }
    expect([...cluster.internalusers.keys()]).toEqual(["internalopni", "reader", "weak"]);
  });

  test("deletion waits for a server that is down, but not for one that is gone", async () => {
    const { space, cluster } = await withCluster("leaving");
    for (const name of ["ann", "bob"]) await addUser(space, name);
    for (const name of ["ann", "bob"]) await space.reaches(MulticlusterUser, name, { state: "Created" });
    [cluster.outage, cluster.requests.length] = [503, 0];
    await space.delete(MulticlusterUser, "ann");
    await poll(() => cluster.requests.length).toBeGreaterThan(2);
    await space.until(MulticlusterUser, "ann", { metadata: { finalizers: ["opni.io/opensearch"] } });
    cluster.outage = undefined;
    await space.gone(MulticlusterUser, "ann");
    expect(cluster.internalusers.has("ann")).toBe(false);

    cluster.outage = 503;
    await space.delete(OpenSearchCluster, "opni");
    await space.delete(MulticlusterUser, "bob");
    await space.gone(MulticlusterUser, "bob");
  });

  test("bindings grant and revoke one user each, and follow their targets", async () => {
    const { space, cluster } = await withIndexRole(world, "bound");
    const bind = (name: string, user = name, more = {}) =>
      space.create(LoggingClusterBinding, name, {
        spec: { opensearchClusterRef: opni, user: { name: user }, loggingCluster: { id: "c-123" }, ...more },
      });
    const unbind = async (name: string) => (
      await space.delete(LoggingClusterBinding, name),
      space.gone(LoggingClusterBinding, name)
    );
    for (const name of ["ann", "bob", "cy"]) await Promise.all([bind(name), addUser(space, name)]);
    await bind("cy-again", "cy");
    await Promise.all([addCluster(space, "edge-1", "c-123"), addCluster(space, "edge-2", "c-456")]);
    await poll(() => cluster.usersOf("edge-1")).toEqual(["ann", "bob", "cy"]);
    for (const name of ["cy", "cy-again"])
      await space.reaches(LoggingClusterBinding, name, { state: "Ready", rolename: "edge-1" });
    await Promise.all([unbind("bob"), unbind("cy-again")]);
    expect(cluster.usersOf("edge-1")).toEqual(["ann", "cy"]);

    await space.patch(LoggingClusterBinding, "ann", {
      spec: { loggingCluster: { id: null, loggingClusterName: { name: "edge-2" } } },
    });
    await space.reaches(LoggingClusterBinding, "ann", { state: "Ready", username: "ann", rolename: "edge-2" });
    expect([cluster.usersOf("edge-1"), cluster.usersOf("edge-2")]).toEqual([["cy"], ["ann"]]);
    await unbind("cy");
    expect(cluster.rolesmapping.has("edge-1")).toBe(false);

    await addCluster(space, "edge-3", "c-123");
    await space.reaches(LoggingCluster, "edge-3", { state: "registered" });
    cluster.requests.length = 0;
    await bind("bob");
    await bind("astray", "bob", { opensearchClusterRef: { name: "other" }, loggingCluster: { id: "c-456" } });
    await space.reaches(LoggingClusterBinding, "bob", {
      state: "Error",
      conditions: ["2 LoggingClusters have the id c-123"],
    });
    await space.reaches(LoggingClusterBinding, "astray", {
      state: "Error",
      conditions: ["opensearch cluster refs must match"],
    });
    expect(cluster.writes()).toEqual([]);

    await space.delete(MulticlusterUser, "ann");
    await poll(() => cluster.usersOf("edge-2")).toBeUndefined();
    await space.patch(LoggingClusterBinding, "bob", { status: null });
    await space.until(LoggingClusterBinding, "bob", { status: { candidates: ["edge-1", "edge-3"] } });
  });

  test("a cluster's new id gives nobody the logs of the old one, nor the reverse", async () => {
    const { space, cluster } = await withIndexRole(world, "relabelled");
    await addCluster(space, "edge", "c-old");
    for (const name of ["old", "new"]) {
      await addUser(space, name);
      const spec = { opensearchClusterRef: opni, user: { name }, loggingCluster: { id: `c-${name}` } };
      await space.create(LoggingClusterBinding, name, { spec });
    }
    await space.reaches(LoggingClusterBinding, "old", { state: "Ready" });
    const seen = new Set<string>();
    cluster.after = () => {
      const dls = cluster.roles.get("edge")?.index_permissions[0].dls;
      for (const user of cluster.usersOf("edge") ?? []) seen.add(`${user} ${JSON.parse(dls).term.cluster_id}`);
      return Promise.resolve();
    };
    await space.rerun(LoggingClusterBinding, "old");
    await space.delete(Secret, "edge-idx");
    await space.patch(LoggingCluster, "edge", { metadata: labelled("c-new") });
    await space.reaches(LoggingClusterBinding, "new", { state: "Working", candidates: ["edge"] });
    await space.reaches(LoggingClusterBinding, "old", { state: "Working" });
    await space.create(Secret, "edge-idx", { stringData: { password: "hush-again" } });
    await space.reaches(LoggingClusterBinding, "new", { state: "Ready" });
    expect([...seen]).toEqual(["old c-old", "new c-new"]);
  });
}
