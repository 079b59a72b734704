import { cp, rm } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../infra/connect.ts";
import { watchId } from "../../infra/nats/subjects.ts";
import { KindUnavailableError, Namespace, type InformerOptions } from "../../shared/index.ts";
import { readAll } from "../support/streams.ts";
import { freshKind, shareCluster, startRoles, type Rig } from "./rig.ts";

const setUp = shareCluster();

async function connectTo({ natsUrl }: Rig) {
  const errors: Error[] = [];
  const { informers, close } = await connect({ natsUrl, onError: (error) => void errors.push(error) });
  onTestFinished(close);
  return { informers, errors };
}

/** An informer that notes what its handler hears, but for updates that change nothing. */
async function listen(rig: Rig, options?: InformerOptions, kind = rig.kind) {
  const { informers, errors } = await connectTo(rig);
  const heard: string[] = [];
  const informer = informers.informer(kind, options);
  informer.addEventHandler({
    onAdd: ({ metadata }) => void heard.push(`add ${metadata.name}`),
    onUpdate(before, { metadata }) {
      if (before.metadata.resourceVersion !== metadata.resourceVersion) heard.push(`update ${metadata.name}`);
    },
    onDelete: ({ metadata }) => void heard.push(`delete ${metadata.name}`),
  });
  informers.start();
  return { informer, heard, errors };
}

test("a hundred informers on a watched kind cost the API server nothing", async () => {
  const rig = await setUp();
  await rig.create("a");
  await rig.bridge();
  const calls = rig.proxy.calls.length;
  const { informers, errors } = await connectTo(rig);
  const all = Array.from({ length: 100 }, () => informers.informer(rig.kind, { shared: false }));
  informers.start();
  await Promise.all(all.map((informer) => informer.waitForSync()));
  await rig.create("b");

  await expect.poll(() => all.map(({ lister }) => lister.list().length)).toEqual(Array(100).fill(2));
  expect(rig.proxy.calls).toHaveLength(calls);
  expect(errors).toEqual([]);
});

test("an informer asks for a kind that nobody watched yet, and hears only of its namespace and labels", async () => {
  const rig = await setUp();
  const labelled = (tier: string) => ({ metadata: { labels: { tier } } });
  await rig.kube.create(Namespace, "default-too");
  await rig.kube.create(rig.kind, "listed", labelled("web"));
  await rig.kube.create(rig.kind, "other", labelled("db"));
  await startRoles(rig.servers);
  const { informer, heard, errors } = await listen(rig, { namespace: "default", selector: "tier=web" });
  await informer.waitForSync();
  expect(informer.lister.list()).toEqual([await rig.kube.get(rig.kind, "listed")]);

  const elsewhere = { namespace: "default-too", name: "elsewhere" };
  await rig.kube.create(rig.kind, elsewhere, labelled("web"));
  await rig.kube.delete(rig.kind, elsewhere);
  const steps = [
    ["update listed", () => rig.update("listed", { n: 1 })],
    ["add other", () => rig.kube.patch(rig.kind, "other", labelled("web"))],
    ["delete listed", () => rig.kube.patch(rig.kind, "listed", labelled("db"))],
    ["delete other", () => rig.kube.delete(rig.kind, "other")],
  ] as const;
  for (const [notice, change] of steps) await change().then(() => expect.poll(() => heard).toContain(notice));
  expect(heard).toEqual(["add listed", ...steps.map(([notice]) => notice)]);
  expect(errors).toEqual([]);
});

test("W12: an informer on an unknown kind reports it and is not synced, until the CRD comes", async () => {
  const rig = await setUp(freshKind());
  await startRoles(rig.servers);
  const { informer, errors } = await listen(rig);

  await expect.poll(() => errors[0]).toBeInstanceOf(KindUnavailableError);
  expect(errors[0]!.message).toContain("is its CRD installed?");
  expect(() => informer.lister.list()).toThrow(KindUnavailableError);
  await rig.kube.define(rig.kind);
  await informer.waitForSync();
  expect(informer.lister.list()).toEqual([]);
});

test("an informer carries on after a NATS restart", async () => {
  const rig = await setUp();
  await Promise.all(["stays", "goes"].map((name) => rig.create(name)));
  await rig.bridge();
  const { heard } = await listen(rig);
  await expect.poll(() => heard).toHaveLength(2);

  await rig.nats.stop();
  await rig.kube.delete(rig.kind, "goes");
  await rig.create("new");
  await rig.nats.start();
  await expect.poll(() => heard.slice(2).sort()).toEqual(["add new", "delete goes"]);
});

test("G5, J4: after a wipe an informer keeps its objects while the cache is empty, and then catches up", async () => {
  const rig = await setUp();
  await Promise.all(["stays", "goes"].map((name) => rig.create(name)));
  await startRoles(rig.servers);
  const { informer, heard, errors } = await listen(rig);
  await expect.poll(() => heard).toHaveLength(2);

  const mend = rig.proxy.always((call) => call.verb === "list" && call.refuse(503));
  await rig.nats.stop();
  await rm(rig.nats.dataDirectory, { recursive: true });
  await rig.kube.delete(rig.kind, "goes");
  await rig.nats.start();
  await expect.poll(() => errors.map(({ message }) => message)).toContain("injected 503");
  expect(informer.lister.list()).toHaveLength(2);

  mend();
  await rig.create("new");
  await expect.poll(() => heard.slice(2).sort()).toEqual(["add new", "delete goes"]);
});

test("G5: after a rewind an informer takes no newer object for deleted", async () => {
  const rig = await setUp();
  const copy = `${rig.nats.dataDirectory}-copy`;
  const before = await startRoles(rig.servers);
  const { heard, errors } = await listen(rig);
  await rig.create("old");
  await expect.poll(() => heard).toEqual(["add old"]);
  await rig.nats.stop();
  await cp(rig.nats.dataDirectory, copy, { recursive: true });
  await rig.nats.start();
  await rig.create("newer");
  await expect.poll(() => heard).toContain("add newer");

  await before.stop();
  await rig.nats.stop();
  await rm(rig.nats.dataDirectory, { recursive: true });
  await cp(copy, rig.nats.dataDirectory, { recursive: true });
  errors.length = 0;
  await rig.nats.start();
  await expect.poll(() => errors.map(({ message }) => message).join()).toContain("being rebuilt");
  await rig.create("newest");
  await startRoles(rig.servers);
  await expect.poll(() => heard).toEqual(["add old", "add newer", "add newest"]);
});

test("S3: an informer whose kind was dropped from the cache and taken up again learns what went meanwhile", async () => {
  const rig = await setUp();
  await Promise.all(["stays", "goes"].map((name) => rig.create(name)));
  await startRoles(rig.servers, { tombstonesLastMs: 500 });
  const { heard } = await listen(rig);
  await expect.poll(() => heard).toHaveLength(2);

  // As if the program had been suspended until its registration ran out.
  const { control, state } = rig.platform;
  for (const key of (await control.entries("registry.>", new AbortController().signal)).keys()) {
    await control.put(key, { kinds: [] });
  }
  await expect.poll(() => readAll(state, `${watchId(rig.kind)}.>`)).toEqual([]);
  await rig.kube.delete(rig.kind, "goes");
  await rig.want();
  await expect.poll(() => heard.slice(2)).toEqual(["delete goes"]);
});
