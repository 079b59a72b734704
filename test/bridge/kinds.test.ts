import { expect, test } from "vitest";
import { watchId } from "../../infra/nats/subjects.ts";
import { registrationKey } from "../../infra/state/registry.ts";
import { ConfigMap, reconciler, type Kind } from "../../shared/index.ts";
import { crdName, CustomResourceDefinition } from "../support/kube.ts";
import { readAll } from "../support/streams.ts";
import { freshKind, shareCluster, startRoles } from "./rig.ts";

const setUp = shareCluster({ auditLog: true });

test("two services with ten functions each cost one list and one watch for a kind", async () => {
  const rig = await setUp();
  const since = new Date().toISOString();
  const ran = new Set<string>();
  for (const name of ["one", "two"]) {
    const functions = Array.from({ length: 10 }, (_, index) => [
      `f${index}`,
      reconciler({ for: rig.kind, reads: [ConfigMap], reconcile: () => void ran.add(`${name}/${index}`) }),
    ]);
    await startRoles(rig.servers, { name, roles: ["bridge", "dispatcher"], functions: Object.fromEntries(functions) });
  }
  await rig.create("a");
  await expect.poll(() => ran.size).toBe(20);

  const reads = async () =>
    (await rig.cluster.auditEvents())
      .filter(
        ({ userAgent, requestReceivedTimestamp }) => userAgent === "watchbill" && requestReceivedTimestamp > since,
      )
      .filter(({ verb, objectRef }) => objectRef && ["get", "list", "watch"].includes(verb))
      .map(({ verb, objectRef }) => `${verb} ${objectRef!.resource}`)
      .sort();
  await expect.poll(reads).toEqual(["list configmaps", "list things", "watch configmaps", "watch things"]);
});

test("W12: a CRD that comes late, goes out of service and returns delays no other kind, and deletes nothing", async () => {
  const rig = await setUp();
  const late = freshKind();
  await rig.want([late], "other");
  const bridge = await rig.bridge();
  const unavailable = { served: false, problem: expect.stringContaining("is its CRD installed?") };
  const serve = (served: boolean) => {
    const patch = JSON.stringify([{ op: "replace", path: "/spec/versions/0/served", value: served }]);
    return rig.cluster.kubectl(["patch", "crd", crdName(late), "--type=json", "-p", patch]);
  };
  await expect.poll(() => rig.checkpoint(late)).toMatchObject(unavailable);
  await rig.create("before");
  await rig.converged();

  await rig.kube.define(late);
  await rig.kube.create(late, "a");
  await expect.poll(() => rig.summaries(late)).toEqual(["created a"]);

  await serve(false);
  await expect.poll(() => rig.checkpoint(late)).toMatchObject(unavailable);
  await rig.create("during");
  await rig.converged();
  expect(bridge.problems()).toEqual([]);

  await serve(true);
  await expect.poll(() => rig.checkpoint(late)).not.toHaveProperty("problem");
  expect(await rig.checkpoint(late)).toMatchObject({ served: true });
  expect(await rig.summaries(late)).toEqual(["created a"]);

  // Deleting the CRD really deletes its objects.
  await rig.kube.delete(CustomResourceDefinition, crdName(late));
  await expect.poll(() => rig.checkpoint(late)).toMatchObject(unavailable);
  expect(await rig.summaries(late)).toEqual(["created a", "deleted a"]);
});

test("a kind that nobody wants any more is no longer watched, and leaves STATE", async () => {
  const rig = await setUp();
  await rig.create("a");
  await rig.want([rig.kind, ConfigMap], "other");
  const bridge = await rig.bridge({ tombstonesLastMs: 500 });
  const held = (kind: Kind) => readAll(rig.platform.state, `${watchId(kind)}.>`);
  const watched = () => rig.proxy.watches().flatMap(({ open, path }) => (open ? path.split("/").at(-1) : []));
  await expect.poll(() => watched().sort()).toEqual(["configmaps", "things"]);

  await rig.want([], "other");
  await expect.poll(watched).toEqual(["things"]);
  await expect.poll(() => held(ConfigMap)).toEqual([]);
  expect(await held(rig.kind)).toHaveLength(2);
  expect(bridge.problems()).toEqual([]);

  const expiresAt = new Date(Date.now() + 500).toISOString();
  await rig.platform.control.put(registrationKey("test", "1"), { kinds: [rig.kind], expiresAt });
  await expect.poll(() => held(rig.kind)).toEqual([]);
  expect(await readAll(rig.platform.control, "registry.>")).toEqual([]);
  expect(await rig.summaries()).toEqual(["created a"]);
});

test("old tombstones go, live objects stay, and a name can be used again afterwards", async () => {
  const rig = await setUp();
  const bridge = await rig.bridge({ tombstonesLastMs: 500 });
  await rig.create("stays");
  await rig.create("goes");
  await rig.kube.delete(rig.kind, "goes");
  await expect.poll(() => rig.events()).toHaveLength(3);
  await expect.poll(() => rig.stored()).toMatchObject([{ name: "stays" }]);

  await rig.create("goes");
  await expect.poll(async () => (await rig.summaries()).slice(2)).toEqual(["deleted goes", "created goes"]);
  expect(bridge.lines.join("")).not.toContain("interrupted");
});

test("G7: registrations that are malformed, or were deleted with a KV client, hold up no other", async () => {
  const rig = await setUp();
  const { control } = rig.platform;
  await control.publish(registrationKey("deleted", "1"), "", { "KV-Operation": "DEL" });
  await control.publish(registrationKey("garbled", "1"), "{");
  await rig.want([{ ...ConfigMap, apiVersion: "not/an/apiVersion" }, ConfigMap], "mixed");
  await rig.create("a");
  const bridge = await rig.bridge();

  await rig.converged();
  await rig.converged(ConfigMap);
  const warned = bridge.lines.map((line) => JSON.parse(line)).flatMap(({ key }) => key ?? []);
  expect(warned).toEqual(["registry.garbled.1", "registry.mixed.1"]);
});
