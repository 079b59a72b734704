import { EventEmitter, getEventListeners, on } from "node:events";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { DeclarationError, KindUnavailableError } from "../errors.ts";
import { defineIndex } from "../functions/indexes.ts";
import { Namespace, Pod } from "../kinds/built-in.ts";
import { defineKind, metadataOf } from "../kinds/kind.ts";
import { Informer, InformerFactory, NotFoundError } from "./index.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const settle = () => vi.advanceTimersByTimeAsync(0);

/** A source that passes on whatever the test sends, to every open feed. */
class ScriptedSource {
  batches = new EventEmitter().setMaxListeners(0);
  feeds = [];

  async *feed(kind, namespace, signal) {
    const feed = { kind: kind.kind, namespace, open: true };
    this.feeds.push(feed);
    try {
      for await (const [steps, only] of on(this.batches, "batch", { signal })) if (!only || only === kind) yield steps;
    } catch {
      // The signal aborted.
    }
    feed.open = false;
  }

  send(...steps) {
    return this.sendTo(undefined, ...steps);
  }

  async sendTo(kind, ...steps) {
    this.batches.emit("batch", steps, kind);
    await settle();
  }
}

function pod(name, version = 1, { spec = {}, ...metadata } = {}) {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "shop", name, uid: name, resourceVersion: String(version), ...metadata },
    spec,
  };
}

const upsert = (object) => ({ type: "upsert", object });
const remove = (object) => ({ type: "delete", object });
const position = (position) => ({ type: "position", position });
const listing = (...objects) => [{ type: "listing" }, ...objects.map(upsert), { type: "listed" }];
const label = ({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`;
const labels = (objects) => objects.map(label).sort();

/** Adds a handler that writes down what it hears. After `hold()` each call hangs until `release()`. */
function listen(informer, options) {
  const heard = [];
  let gate;
  let open;
  const hear = (text) => (heard.push(text), gate);
  const registration = informer.addEventHandler(
    {
      onAdd: (object, { initial }) => hear(`${initial ? "initial" : "add"} ${label(object)}`),
      onUpdate: (previous, object) => hear(`update ${label(previous)} ${label(object)}`),
      onDelete: (object, { tombstone }) => hear(`${tombstone ? "tombstone" : "delete"} ${label(object)}`),
    },
    options,
  );
  return {
    registration,
    take: () => heard.splice(0),
    hold: () => void (gate = new Promise((resolve) => (open = resolve))),
    release: () => (open(), settle()),
  };
}

function started(options) {
  const source = new ScriptedSource();
  const informer = new Informer(source, Pod, options);
  const errors = [];
  informer.addErrorHandler((error) => errors.push(error));
  informer.start();
  return { source, informer, lister: informer.lister, errors, handler: listen(informer) };
}

async function synced(objects, options) {
  const setup = started(options);
  await setup.source.send(...listing(...objects));
  setup.handler.take();
  return setup;
}

const byNode = defineIndex(Pod, "node", ({ spec }) => spec.nodes ?? []);

describe("events", () => {
  it("S1: a handler finds the store and its indexes at least as new as its event", async () => {
    const { source, informer, lister } = await synced([], { indexers: [byNode] });
    const seen = [];
    informer.addEventHandler({ onAdd: () => seen.push(labels(lister.byIndex("node", "n1"))) });
    const spec = { nodes: ["n1"] };
    await source.send(...listing(pod("a", 1, { spec }), pod("b", 1, { spec })));
    expect(seen).toEqual([
      ["a@1", "b@1"],
      ["a@1", "b@1"],
    ]);
  });

  it("S2: what the store holds decides between add and update, and initial adds are flagged", async () => {
    const { source, handler } = started();
    await source.send(...listing(pod("a")), upsert(pod("b")), upsert(pod("a", 2)));
    await source.send(remove(pod("a", 3)), remove(pod("unknown")));
    expect(handler.take()).toEqual(["initial a@1", "add b@1", "update a@1 a@2", "delete a@3"]);
  });

  it("S3: a new listing gives tombstones for what is missing and updates for survivors", async () => {
    const { source, handler } = await synced([pod("a"), pod("b")]);
    await source.send(...listing(pod("b"), pod("c")));
    expect(handler.take()).toEqual(["tombstone a@1", "update b@1 b@1", "add c@1"]);
  });

  it("S3: a listing that breaks off changes nothing, and leaves nothing in the next", async () => {
    const { source, lister, handler } = await synced([pod("a")]);
    await source.send({ type: "listing" }, upsert(pod("b")), { type: "error", error: new Error("cut off") });
    expect([labels(lister.list()), handler.take()]).toEqual([["a@1"], []]);
    await source.send({ type: "listing" }, upsert(pod("a", 2)), upsert(pod("c")), remove(pod("c")), { type: "listed" });
    expect(handler.take()).toEqual(["update a@1 a@2"]);
  });

  it("S4: a changed UID is a delete and then an add, in a listing or outside one", async () => {
    const { source, handler } = await synced([pod("a")]);
    await source.send(...listing(pod("a", 2, { uid: "second" })), upsert(pod("a", 3, { uid: "third" })));
    await source.send(remove(pod("a", 4, { uid: "fourth" })));
    expect(handler.take()).toEqual([
      "tombstone a@1",
      "add second@2",
      "tombstone second@2",
      "add third@3",
      "tombstone third@3",
    ]);
  });

  it("S5: the start of a deletion is an update", async () => {
    const { source, lister, handler } = await synced([pod("a")]);
    await source.send(upsert(pod("a", 2, { deletionTimestamp: "2026-01-01T00:00:00Z" })));
    expect([handler.take(), labels(lister.list())]).toEqual([["update a@1 a@2"], ["a@2"]]);
  });

  it("S6: each handler resyncs from the store at its own period, a second at least, or never", async () => {
    const { source, informer, handler } = await synced([pod("a")], { resyncPeriod: 3000 });
    const [eager, never] = [listen(informer, { resyncPeriod: 10 }), listen(informer, { resyncPeriod: 0 })];
    await vi.advanceTimersByTimeAsync(3000);
    expect(handler.take()).toEqual(["update a@1 a@1"]);
    expect(eager.take()).toEqual(["initial a@1", ...Array(3).fill("update a@1 a@1")]);
    expect(never.take()).toEqual(["initial a@1"]);
    expect(source.feeds).toHaveLength(1);
    await informer.stop();
    expect(vi.getTimerCount()).toBe(0);
  });

  it.each([{ resyncPeriod: -1 }, { resyncPeriod: NaN }, { resyncPeriod: 2 ** 31 }, { bufferSize: 1.5 }])(
    "S6, S9: a handler with %o is refused",
    (options) => {
      expect(() => listen(started().informer, options)).toThrow(DeclarationError);
    },
  );

  it.each([
    [{ selector: "app=shop" }, { labels: { app: "shop" } }],
    [{ fieldSelector: "spec.nodeName=n1" }, { spec: { nodeName: "n1" } }],
  ])("S7: with %j, leaving the selection is a delete and entering it an add", async (filter, matching) => {
    const { source, handler } = started(filter);
    await source.send(...listing(pod("a", 1, matching), pod("b")));
    await source.send(upsert(pod("a", 2)), upsert(pod("b", 2, matching)), remove(pod("a", 3)));
    expect(handler.take()).toEqual(["initial a@1", "delete a@1", "add b@2"]);
  });

  it("S7: a namespace narrows the feed and the store, but does not hide cluster-scoped objects", async () => {
    const objects = [pod("a"), pod("b", 1, { namespace: "blog" }), pod("c", 1, { namespace: undefined })];
    const { source, lister } = await synced(objects, { namespace: "shop" });
    expect(source.feeds[0].namespace).toBe("shop");
    expect(labels(lister.list())).toEqual(["a@1", "c@1"]);
    expect(labels([lister.get("a"), lister.get("c")])).toEqual(["a@1", "c@1"]);
  });

  it("S8: an informer syncs with its first complete listing, even an empty one, and stays synced", async () => {
    const { source, informer, handler } = started();
    const waits = Promise.all([informer.waitForSync(), handler.registration.waitForSync()]);
    await source.send({ type: "listing" });
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([false, false]);
    await source.send({ type: "listed" }, { type: "error", error: new Error("down") }, { type: "listing" });
    await waits;
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([true, true]);
  });

  it("S8: a handler has synced only once it has dealt with the last initial add", async () => {
    const { source, informer, handler } = started();
    handler.hold();
    const wait = handler.registration.waitForSync();
    await source.send(...listing(pod("a")));
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([true, false]);
    await handler.release();
    await wait;
    expect(handler.registration.hasSynced).toBe(true);
  });

  it("S9: a late handler first gets the store, and a removed one gets nothing more", async () => {
    const { source, informer } = await synced([pod("a"), pod("b")]);
    const late = listen(informer);
    late.hold();
    await settle();
    late.registration.remove();
    await late.release();
    await source.send(upsert(pod("c")));
    expect(late.take()).toEqual(["initial a@1"]);
    await expect(late.registration.waitForSync()).rejects.toThrow(/removed/);
  });

  it("S9: a slow handler runs serially and delays no other", async () => {
    const { source, informer, handler } = await synced([]);
    const slow = listen(informer);
    slow.hold();
    await source.send(upsert(pod("a")), upsert(pod("a", 2)));
    expect([slow.take(), handler.take()]).toEqual([["add a@1"], ["add a@1", "update a@1 a@2"]]);
    await slow.release();
    expect(slow.take()).toEqual(["update a@1 a@2"]);
  });

  it("S9: a full buffer folds each key's events together, keeping deletions and the final state", async () => {
    const { source, informer } = await synced([pod("a"), pod("b")]);
    const slow = listen(informer, { bufferSize: 2 });
    await settle();
    slow.hold();
    await source.send(upsert(pod("stuck")));
    slow.take();
    for (let version = 2; version <= 100; version++) {
      const brief = pod(`brief-${version}`);
      await source.send(
        upsert(pod("a", version)),
        upsert(pod("b", version, { uid: "b2" })),
        upsert(brief),
        remove(brief),
      );
    }
    await slow.release();
    expect(slow.take()).toEqual(["update a@1 a@100", "tombstone b@1", "add b2@100"]);
  });

  it("S9: a handler that throws or rejects is reported, and hears of later events", async () => {
    const { source, informer, errors } = await synced([]);
    const cause = new Error("oops");
    informer.addEventHandler({
      onAdd() {
        throw cause;
      },
      onDelete: () => Promise.reject(cause),
    });
    await source.send(upsert(pod("a")), remove(pod("a")));
    expect(errors).toMatchObject([
      { message: "Pod/v1: a handler failed on the add of shop/a: oops", cause },
      { message: "Pod/v1: a handler failed on the delete of shop/a: oops", cause },
    ]);
  });

  it("S1-S4, S7, S9: whatever the feed and the handler's pace, its events add up to the store", async () => {
    const object = fc.record({ name: fc.constantFrom("a", "b", "c"), life: fc.nat(1), selected: fc.boolean() });
    const action = fc.oneof(
      fc.tuple(
        fc.constantFrom("upsert", "upsert", "delete"),
        object.map((one) => [one]),
      ),
      fc.tuple(fc.constant("relist"), fc.array(object, { maxLength: 4 })),
      fc.tuple(fc.constantFrom("step", "resync"), fc.constant([])),
    );
    const property = fc.asyncProperty(fc.array(action, { size: "medium" }), fc.nat(4), async (actions, bufferSize) => {
      const { source, informer, lister, errors } = await synced([pod("a", 0, { labels: { on: "" } })], {
        selector: "on",
      });
      const truth = new Map(lister.list().map((stored) => ["a", stored]));
      const view = new Map();
      let finishCall;
      const pause = () => new Promise((resolve) => (finishCall = resolve));
      const registration = informer.addEventHandler(
        {
          onAdd(added) {
            expect(view.has(added.metadata.name)).toBe(false);
            view.set(added.metadata.name, added);
            return pause();
          },
          onUpdate(previous, updated) {
            expect(view.get(updated.metadata.name)).toBe(previous);
            expect(updated.metadata.uid).toBe(previous.metadata.uid);
            view.set(updated.metadata.name, updated);
            return pause();
          },
          onDelete({ metadata }) {
            expect(view.get(metadata.name).metadata.uid).toBe(metadata.uid);
            view.delete(metadata.name);
            return pause();
          },
        },
        { bufferSize, resyncPeriod: 1000 },
      );
      async function step() {
        const finish = finishCall;
        finishCall = undefined;
        finish?.();
        await settle();
      }

      let version = 0;
      for (const [type, drafts] of actions) {
        const objects = drafts.map(({ name, life, selected }) =>
          pod(name, ++version, { uid: name + life, labels: selected ? { on: "" } : {} }),
        );
        if (type === "relist") truth.clear();
        for (const one of objects) {
          if (type !== "delete" && "on" in one.metadata.labels) truth.set(one.metadata.name, one);
          else truth.delete(one.metadata.name);
        }
        if (type === "step") await step();
        else if (type === "resync") await vi.advanceTimersByTimeAsync(1000);
        else await source.send(...(type === "relist" ? listing(...objects) : [{ type, object: objects[0] }]));
      }
      do await step();
      while (finishCall);

      expect(errors).toEqual([]);
      expect(view).toEqual(truth);
      expect(labels(lister.list({ namespace: "shop" }))).toEqual(labels([...truth.values()]));
      expect(registration.hasSynced).toBe(true);
      await informer.stop();
    });
    await fc.assert(property, { seed: 4, numRuns: 200 });
  });

  it("S10: a transform edits a copy, after the filter and before storing", async () => {
    const received = pod("a", 1, { labels: { app: "shop" } });
    const transform = (object) => (delete object.metadata.labels, object);
    const { lister } = await synced([received], { selector: "app", transform });
    expect(lister.list()).toEqual([pod("a")]);
    expect(received.metadata.labels).toEqual({ app: "shop" });
  });

  it("S10: a failing transform is reported, and never looks like a deletion", async () => {
    const transform = (object) => (object.metadata.resourceVersion === "1" ? object : undefined);
    const { source, lister, errors } = await synced([pod("a")], { transform });
    await source.send(...listing(pod("a", 2), pod("b")));
    expect(labels(lister.list())).toEqual(["a@1", "b@1"]);
    expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining("transform failed on shop/a")]);
  });
});

describe("listers", () => {
  it("L1: a lister gets by key and lists by namespace and labels", async () => {
    const web = { labels: { tier: "web" } };
    const { lister } = await synced([pod("a", 1, web), pod("b"), pod("a", 2, { ...web, namespace: "blog" })]);
    expect(label(lister.get({ namespace: "blog", name: "a" }))).toBe("a@2");
    expect(labels(lister.list({ selector: "tier=web" }))).toEqual(["a@1", "a@2"]);
    expect(labels(lister.list({ namespace: "shop", selector: "tier=web" }))).toEqual(["a@1"]);
    expect(lister.list({ namespace: "empty" })).toEqual([]);
    expect(() => lister.get({ namespace: "blog", name: "b" })).toThrow(NotFoundError);
  });

  it("L2: objects are frozen all the way down, and lists are the caller's own", async () => {
    const { lister } = await synced([pod("a", 1, { spec: { containers: [{ name: "app" }] } })]);
    expect(() => (lister.list()[0].spec.containers[0].name = "edited")).toThrow(TypeError);
    lister.byIndex("namespace", "shop").pop();
    expect(lister.byIndex("namespace", "shop")).toHaveLength(1);
  });

  it("L2: a read before sync fails rather than answer that nothing exists", async () => {
    const { source, lister } = started();
    await source.send({ type: "listing" }, upsert(pod("a")));
    for (const read of [() => lister.list(), () => lister.get("a"), () => lister.byIndex("namespace", "shop")]) {
      expect(read).toThrow(KindUnavailableError);
    }
  });

  it("L3: an index, even one added late, follows updates and deletes", async () => {
    const on = (...nodes) => ({ spec: { nodes } });
    const { source, informer, lister } = await synced([
      pod("a", 1, on("n1", "n2", "n2")),
      pod("b", 1, on("n2")),
      pod("c"),
    ]);
    const filed = () => ["n1", "n2"].map((node) => labels(lister.byIndex("node", node)));
    informer.addIndexer(byNode);
    expect(filed()).toEqual([["a@1"], ["a@1", "b@1"]]);
    await source.send(upsert(pod("a", 2, on("n2"))), remove(pod("b")));
    expect(filed()).toEqual([[], ["a@2"]]);
  });

  it("L3: an unknown or taken index name is an error", async () => {
    const { informer, lister } = await synced([], { indexers: [byNode] });
    expect(() => lister.byIndex("owner", "x")).toThrow('no index "owner", only: namespace, node');
    expect(() => informer.addIndexer({ name: "node", values: () => [] })).toThrow(DeclarationError);
    expect(() => informer.addIndexer(byNode)).not.toThrow();
  });

  it("L3: an object that an indexer fails on is reported and still stored", async () => {
    const { source, lister, errors } = await synced([pod("a", 1, { spec: { nodes: ["n1"] } })], { indexers: [byNode] });
    await source.send(upsert(pod("a", 2, { spec: { nodes: "n1" } })));
    expect([labels(lister.list()), lister.byIndex("node", "n1")]).toEqual([["a@2"], []]);
    expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining('"node" failed on shop/a')]);
  });
});

describe("waits", () => {
  async function outcome(promise) {
    let result = "waiting";
    promise.then(
      () => (result = "done"),
      (error) => (result = error.name),
    );
    await settle();
    return result;
  }

  it("L2: a position is reached only once the store shows it", async () => {
    const { source, informer } = started();
    const [early, late] = [informer.waitForPosition(5), informer.waitForPosition(6)];
    await source.send({ type: "listing" }, position(5));
    expect(await outcome(early)).toBe("waiting");
    await source.send({ type: "listed" });
    expect([await outcome(early), await outcome(late)]).toEqual(["done", "waiting"]);
    await source.send(position(9));
    expect(await outcome(late)).toBe("done");
  });

  it("L2: a position from before a new listing does not count, as the source may have been wiped", async () => {
    const { source, informer } = await synced([]);
    await source.send(position(1000), ...listing());
    const wait = informer.waitForPosition(5);
    expect(await outcome(wait)).toBe("waiting");
    await source.send(position(5));
    expect(await outcome(wait)).toBe("done");
  });

  it("S8: a wait leaves no listener, whether it succeeds, is aborted or outlives the informer", async () => {
    const { source, informer } = started();
    const [kept, aborted] = [new AbortController(), new AbortController()];
    const waits = Promise.allSettled([
      informer.waitForSync(kept.signal),
      informer.waitForPosition(1, aborted.signal),
      informer.waitForPosition(1, kept.signal),
    ]);
    await source.send(...listing());
    aborted.abort("enough");
    await informer.stop();
    expect((await waits).map(({ reason }) => reason)).toEqual([undefined, "enough", expect.any(KindUnavailableError)]);
    expect([kept, aborted].flatMap(({ signal }) => getEventListeners(signal, "abort"))).toEqual([]);
  });

  it("L6: a feed that ends by itself is reported, and stops the informer", async () => {
    const informer = new Informer({ async *feed() {} }, Pod);
    const errors = [];
    informer.addErrorHandler(({ message }) => errors.push(message));
    informer.start();
    expect(await outcome(informer.waitForSync())).toBe("KindUnavailableError");
    expect([informer.state, errors]).toEqual(["stopped", ["the informer for Pod/v1 lost its feed"]]);
  });
});

describe("a factory", () => {
  function create(defaults) {
    const source = new ScriptedSource();
    return { source, factory: new InformerFactory(source, defaults) };
  }

  it("L4: gives an unshared informer on request, which stops without harm to the shared one", async () => {
    const { source, factory } = create();
    const [own, shared] = [factory.informer(Pod, { shared: false }), factory.informer(Pod)];
    factory.start();
    await own.stop();
    await source.send(...listing(pod("a")));
    expect([own.hasSynced, shared.hasSynced]).toEqual([false, true]);
  });

  it("L5: shares one informer and one feed between equal requests, however they are spelled", () => {
    const { source, factory } = create();
    const informer = factory.informer(Pod, { selector: "b=2,a=1", fieldSelector: "x==y" });
    const samePod = defineKind({ apiVersion: "v1", kind: "Pod" });
    const same = { namespace: "", selector: { matchLabels: { a: "1", b: "2" } }, fieldSelector: "x=y" };
    expect(factory.lister(samePod, same)).toBe(informer.lister);
    factory.start();
    expect(source.feeds).toHaveLength(1);
  });

  it("L5: keeps kinds, versions, projections and filters apart", () => {
    const { factory } = create();
    const kinds = [Pod, Namespace, metadataOf(Pod), { ...Pod, apiVersion: "v2" }, { ...Pod, secret: ["spec"] }];
    const filters = [{ namespace: "a" }, { selector: "a=b" }, { fieldSelector: "a=b" }];
    const informers = [...kinds.map((kind) => factory.informer(kind)), ...filters.map((f) => factory.informer(Pod, f))];
    expect(new Set(informers).size).toBe(8);
  });

  it("L5: applies its defaults unless a request overrides them", async () => {
    const { source, factory } = create({ namespace: "shop", resyncPeriod: 1000 });
    const plain = listen(factory.informer(Pod));
    const overriding = listen(factory.informer(Pod, { namespace: "", resyncPeriod: 0 }));
    factory.start();
    await source.send(...listing(pod("a"), pod("b", 1, { namespace: "blog" })));
    await vi.advanceTimersByTimeAsync(1000);
    expect(plain.take()).toEqual(["initial a@1", "update a@1 a@1"]);
    expect(overriding.take()).toEqual(["initial a@1", "initial b@1"]);
  });

  it("S10, L5: lets a later request add an index, but not change the transform or resync period", async () => {
    const { source, factory } = create();
    const informer = factory.informer(Pod, { transform: (object) => object });
    factory.start();
    await source.send(...listing(pod("a", 1, { spec: { nodes: ["n1"] } })));
    expect(factory.informer(Pod, { indexers: [byNode] })).toBe(informer);
    expect(labels(informer.lister.byIndex("node", "n1"))).toEqual(["a@1"]);
    expect(() => factory.informer(Pod, { transform: (object) => object })).toThrow(/another transform/);
    expect(() => factory.informer(Pod, { resyncPeriod: 5000 })).toThrow(/another resyncPeriod/);
  });

  it("L6: starts, and waits for, only what is registered so far", async () => {
    const { source, factory } = create();
    const pods = factory.informer(Pod);
    factory.start();
    factory.informer(Namespace);
    await source.send(...listing());
    expect([...(await factory.waitForCacheSync())]).toEqual([[pods, true]]);
    factory.start();
    expect(source.feeds.map(({ kind }) => kind)).toEqual(["Pod", "Namespace"]);
  });

  it("L6: reports a kind that is not served as an error and as unsynced, while others go on", async () => {
    const errors = [];
    const { source, factory } = create({ onError: (error, kind) => errors.push([error, kind]) });
    const Missing = defineKind({ apiVersion: "example.com/v1", kind: "Missing" });
    const missing = factory.lister(Missing);
    factory.informer(Pod);
    factory.start();
    const patience = new AbortController();
    const wait = factory.waitForCacheSync(patience.signal);
    const error = new KindUnavailableError("not served");
    await source.sendTo(Missing, { type: "error", error });
    await source.sendTo(Pod, ...listing());
    patience.abort();
    expect([...(await wait).values()]).toEqual([false, true]);
    expect(errors).toEqual([[error, Missing]]);
    expect(() => missing.list()).toThrow(expect.objectContaining({ name: "KindUnavailableError", cause: error }));
    await source.sendTo(Missing, ...listing());
    expect(missing.list()).toEqual([]);
  });

  it("L6: refuses what is not a kind or a selector", () => {
    const { factory } = create();
    expect(() => factory.informer("pods")).toThrow(DeclarationError);
    expect(() => factory.informer(Pod, { selector: "a b" })).toThrow(DeclarationError);
  });

  it("L6: replaces an informer that was stopped, since it cannot restart", async () => {
    const { factory } = create();
    const stopped = factory.informer(Pod);
    await stopped.stop();
    expect(() => stopped.start()).toThrow(/has stopped/);
    expect(factory.informer(Pod).state).toBe("new");
  });

  it("L6: closes every feed on shutdown, even under a hanging handler, and then refuses to start", async () => {
    const { source, factory } = create();
    listen(factory.informer(Pod)).hold();
    factory.informer(Pod, { shared: false });
    factory.start();
    await source.send(...listing(pod("a")));
    await factory.shutdown();
    expect(source.feeds.map(({ open }) => open)).toEqual([false, false]);
    expect(() => factory.start()).toThrow(/shut down/);
    expect(() => factory.informer(Pod)).toThrow(/shut down/);
  });
});
