import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import {
  byNode,
  labels,
  listen,
  listing,
  pod,
  remove,
  started,
  synced,
  upsert,
} from "../../test/support/scripted-informers.ts";
import { DeclarationError } from "../errors.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("events", () => {
  it("a handler finds the store and its indexes at least as new as its event", async () => {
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

  it("what the store holds decides between add and update, and initial adds are flagged", async () => {
    const { source, handler } = started();
    await source.send(...listing(pod("a")), upsert(pod("b")), upsert(pod("a", 2)));
    await source.send(remove(pod("a", 3)), remove(pod("unknown")));
    expect(handler.take()).toEqual(["initial a@1", "add b@1", "update a@1 a@2", "delete a@3"]);
  });

  it("a new listing gives tombstones for what is missing and updates for survivors", async () => {
    const { source, handler } = await synced([pod("a"), pod("b")]);
    await source.send(...listing(pod("b"), pod("c")));
    expect(handler.take()).toEqual(["tombstone a@1", "update b@1 b@1", "add c@1"]);
  });

  it("a listing that breaks off changes nothing, and leaves nothing in the next", async () => {
    const { source, lister, handler } = await synced([pod("a")]);
    await source.send({ type: "listing" }, upsert(pod("b")), { type: "error", error: new Error("cut off") });
    expect([labels(lister.list()), handler.take()]).toEqual([["a@1"], []]);
    await source.send({ type: "listing" }, upsert(pod("a", 2)), upsert(pod("c")), remove(pod("c")), { type: "listed" });
    expect(handler.take()).toEqual(["update a@1 a@2"]);
  });

  it("a changed UID is a delete and then an add, in a listing or outside one", async () => {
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

  it("the start of a deletion is an update", async () => {
    const { source, lister, handler } = await synced([pod("a")]);
    await source.send(upsert(pod("a", 2, { deletionTimestamp: "2026-01-01T00:00:00Z" })));
    expect([handler.take(), labels(lister.list())]).toEqual([["update a@1 a@2"], ["a@2"]]);
  });

  it("each handler resyncs from the store at its own period, a second at least, or never", async () => {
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
    "a handler with %o is refused",
    (options) => {
      expect(() => listen(started().informer, options)).toThrow(DeclarationError);
    },
  );

  it.each([
    [{ selector: "app=shop" }, { labels: { app: "shop" } }],
    [{ fieldSelector: "spec.nodeName=n1" }, { spec: { nodeName: "n1" } }],
  ])("with %j, leaving the selection is a delete and entering it an add", async (filter, matching) => {
    const { source, handler } = started(filter);
    await source.send(...listing(pod("a", 1, matching), pod("b")));
    await source.send(upsert(pod("a", 2)), upsert(pod("b", 2, matching)), remove(pod("a", 3)));
    expect(handler.take()).toEqual(["initial a@1", "delete a@1", "add b@2"]);
  });

  it("a namespace narrows the feed and the store, but does not hide cluster-scoped objects", async () => {
    const objects = [pod("a"), pod("b", 1, { namespace: "blog" }), pod("c", 1, { namespace: undefined })];
    const { source, lister } = await synced(objects, { namespace: "shop" });
    expect(source.feeds[0].namespace).toBe("shop");
    expect(labels(lister.list())).toEqual(["a@1", "c@1"]);
    expect(labels([lister.get("a"), lister.get("c")])).toEqual(["a@1", "c@1"]);
  });

  it("an informer syncs with its first complete listing, even an empty one, and stays synced", async () => {
    const { source, informer, handler } = started();
    const waits = Promise.all([informer.waitForSync(), handler.registration.waitForSync()]);
    await source.send({ type: "listing" });
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([false, false]);
    await source.send({ type: "listed" }, { type: "error", error: new Error("down") }, { type: "listing" });
    await waits;
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([true, true]);
  });

  it("a transform edits a copy, after the filter and before storing", async () => {
    const received = pod("a", 1, { labels: { app: "shop" } });
    const transform = (object) => (delete object.metadata.labels, object);
    const { lister } = await synced([received], { selector: "app", transform });
    expect(lister.list()).toEqual([pod("a")]);
    expect(received.metadata.labels).toEqual({ app: "shop" });
  });

  it("a failing transform is reported, and never looks like a deletion", async () => {
    const transform = (object) => (object.metadata.resourceVersion === "1" ? object : undefined);
    const { source, lister, errors } = await synced([pod("a")], { transform });
    await source.send(...listing(pod("a", 2), pod("b")));
    expect(labels(lister.list())).toEqual(["a@1", "b@1"]);
    expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining("transform failed on shop/a")]);
  });
});
