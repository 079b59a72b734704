import { CloudEvent } from "cloudevents";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../infra/connect.ts";
import { isAbridged } from "../../infra/events/object-event.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { Store } from "../../infra/state/store.ts";
import { ClusterRole, ConfigMap, reconciler } from "../../shared/index.ts";
import { readAll } from "../support/streams.ts";
import { shareCluster, startRoles } from "./rig.ts";

const setUp = shareCluster();

test("events are structured CloudEvents that name the object, and an update has the previous version", async () => {
  const rig = await setUp();
  await rig.bridge();
  const created = await rig.create("a.b", { n: 0 });
  const updated = await rig.update("a.b", { n: 1 });
  await rig.kube.delete(rig.kind, "a.b");
  await expect.poll(() => rig.events()).toHaveLength(3);

  const { events, state } = rig.platform;
  const messages = [...(await readAll(events)), ...(await readAll(state, `${watchId(rig.kind)}.*.*`))];
  expect(messages).toHaveLength(6);
  for (const message of messages) {
    const event = message.json<CloudEvent>();
    expect(message.header("Content-Type")).toBe("application/cloudevents+json");
    // The package invents an id and a time where they are missing.
    expect(event).toMatchObject({ specversion: "1.0", id: expect.any(String), time: expect.any(String) });
    expect(new CloudEvent(event).validate()).toBe(true);
  }
  const { uid, resourceVersion } = created.metadata;
  const named = {
    cluster: "local",
    apiversion: rig.kind.apiVersion,
    kind: "Thing",
    namespace: "default",
    name: "a.b",
    uid,
  };
  const all = await rig.events();
  expect(all).toMatchObject([
    { ...named, type: "dev.watchbill.object.created", subject: "default/a.b", resourceversion: resourceVersion },
    {
      ...named,
      type: "dev.watchbill.object.updated",
      resourceversion: updated.metadata.resourceVersion,
      previousversion: resourceVersion,
    },
    { ...named, type: "dev.watchbill.object.deleted", previousversion: updated.metadata.resourceVersion },
  ]);
  expect(all.slice(0, 2).map(({ data }) => data)).toEqual([
    { object: created },
    { object: updated, previous: created },
  ]);
  expect(new Set(all.map(({ id }) => id)).size).toBe(3);
});

test("J5: names with dots, colons, spaces, wildcards or great length each have their own place in STATE", async () => {
  const rig = await setUp(ClusterRole);
  const long = "x".repeat(252);
  const names = ["a.b", "a_2eb", "a:b", "a b", "*", ">", "a.>", "checkpoint", "⚓", "a\r\nb", `${long}1`, `${long}2`];
  await Promise.all(names.slice(0, 6).map((name) => rig.kube.create(ClusterRole, name)));
  await rig.bridge();
  await Promise.all(names.slice(6).map((name) => rig.kube.create(ClusterRole, name)));
  await rig.converged();
  await rig.kube.delete(ClusterRole, "*");
  await rig.converged();

  const store = new Store(rig.platform.state, () => Promise.resolve(rig.kube.api));
  const { lineage } = (await store.checkpoint(ClusterRole))!;
  for (const name of names) {
    const found = await store.get(ClusterRole, withKey(watchId(ClusterRole), { name }), lineage);
    expect(found).toEqual(await rig.kube.get(ClusterRole, name));
  }
});

test("J5: an RBAC name of 400,000 characters stalls nothing", async () => {
  const rig = await setUp(ClusterRole);
  await rig.bridge();
  await rig.kube.create(ClusterRole, "x".repeat(400_000));
  await rig.kube.create(ClusterRole, "after");

  await expect.poll(async () => (await rig.summaries()).includes("created after")).toBe(true);
  const id = withKey(watchId(ClusterRole), { name: "x".repeat(400_000) });
  await expect.poll(async () => (await rig.platform.state.get(id))?.sequence).toBeDefined();
});

test("J5: an object beyond NATS's payload stalls nothing, and reaches functions, informers and history", async () => {
  const rig = await setUp(ConfigMap);
  const seen = new Map<string, number | undefined>();
  const measure = reconciler({
    for: ConfigMap,
    reconcile: ({ metadata, data }) => void seen.set(metadata.name, data?.text?.length),
  });
  // JSON spends six bytes on each of these.
  const data = (length: number) => ({ data: { text: "\u0001".repeat(length) } });
  await rig.kube.create(ConfigMap, "listed", data(200_000));
  const runtime = await startRoles(rig.servers, { roles: ["bridge", "audit", "dispatcher"], functions: { measure } });
  await runtime.ready();
  vi.stubEnv("KUBECONFIG", rig.servers.kubeconfig);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { informers, close } = await connect({ natsUrl: rig.natsUrl });
  onTestFinished(close);
  const informer = informers.informer(ConfigMap, { namespace: "default" });
  informers.start();
  await informer.waitForSync();
  const cached = () =>
    Object.fromEntries(informer.lister.list().map(({ metadata, data }) => [metadata.name, data?.text?.length]));

  // The middle ones fit alone, but not beside their previous version.
  await rig.kube.create(ConfigMap, "watched", data(1));
  for (const length of [300_000, 100_000, 100_001, 2]) {
    await rig.kube.patch(ConfigMap, "watched", data(length));
    await expect.poll(() => Object.fromEntries(seen)).toMatchObject({ listed: 200_000, watched: length });
    await expect.poll(cached).toEqual({ listed: 200_000, watched: length });
  }
  await rig.kube.delete(ConfigMap, "listed");
  await expect.poll(cached).toEqual({ watched: 2 });

  const updates = (await rig.events()).filter(({ name, data }) => name === "watched" && data.previous);
  expect(updates.map(({ data }) => [isAbridged(data.object), isAbridged(data.previous)])).toEqual([
    [true, false],
    [false, true],
    [false, true],
    [false, false],
  ]);
  const copied = async () =>
    (await rig.bus.api<any>("STREAM.INFO.WATCHBILL_HISTORY")).state.messages -
    (await rig.platform.events.info()).state.messages;
  await expect.poll(copied).toBe(0);
  expect(runtime.lines.join("")).not.toContain("interrupted");
});

test("G7: an object too deep to serialise is abridged, in a list and in a watch, and holds up no other", async () => {
  const rig = await setUp();
  const { apiVersion, kind } = rig.kind;
  const createDeep = (name: string) => {
    const spec = `{"rows":${"[".repeat(9000)}${"]".repeat(9000)}}`;
    const body = `{"apiVersion":"${apiVersion}","kind":"${kind}","metadata":{"name":"${name}"},"spec":${spec}}`;
    return rig.kube.api.text({ method: "POST", path: `/apis/${apiVersion}/namespaces/default/things`, body });
  };
  await createDeep("listed");
  await rig.bridge();
  await createDeep("watched");
  await rig.create("plain");
  const stored = async () => (await rig.stored()).map(({ name, data }) => [name, isAbridged(data.object)]).sort();
  await expect.poll(stored).toEqual([
    ["listed", true],
    ["plain", false],
    ["watched", true],
  ]);
});
