import { getEventListeners } from "node:events";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import {
  byNode,
  label,
  labels,
  listing,
  pod,
  position,
  remove,
  settle,
  started,
  synced,
  upsert,
} from "../../test/support/scripted-informers.ts";
import { DeclarationError, KindUnavailableError } from "../errors.ts";
import { Pod } from "../kinds/built-in.ts";
import { Informer, NotFoundError } from "./index.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("listers", () => {
  it("a lister gets by key and lists by namespace and labels", async () => {
    const web = { labels: { tier: "web" } };
    const { lister } = await synced([pod("a", 1, web), pod("b"), pod("a", 2, { ...web, namespace: "blog" })]);
    expect(label(lister.get({ namespace: "blog", name: "a" }))).toBe("a@2");
    expect(labels(lister.list({ selector: "tier=web" }))).toEqual(["a@1", "a@2"]);
    expect(labels(lister.list({ namespace: "shop", selector: "tier=web" }))).toEqual(["a@1"]);
    expect(lister.list({ namespace: "empty" })).toEqual([]);
    expect(() => lister.get({ namespace: "blog", name: "b" })).toThrow(NotFoundError);
  });

  it("objects are frozen all the way down, and lists are the caller's own", async () => {
    const { lister } = await synced([pod("a", 1, { spec: { containers: [{ name: "app" }] } })]);
    expect(() => (lister.list()[0].spec.containers[0].name = "edited")).toThrow(TypeError);
    lister.byIndex("namespace", "shop").pop();
    expect(lister.byIndex("namespace", "shop")).toHaveLength(1);
  });

  it("a read before sync fails rather than answer that nothing exists", async () => {
    const { source, lister } = started();
    await source.send({ type: "listing" }, upsert(pod("a")));
    for (const read of [() => lister.list(), () => lister.get("a"), () => lister.byIndex("namespace", "shop")]) {
      expect(read).toThrow(KindUnavailableError);
    }
  });

  it("an index, even one added late, follows updates and deletes", async () => {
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

  it("an unknown or taken index name is an error", async () => {
    const { informer, lister } = await synced([], { indexers: [byNode] });
    expect(() => lister.byIndex("owner", "x")).toThrow('no index "owner", only: namespace, node');
    expect(() => informer.addIndexer({ name: "node", values: () => [] })).toThrow(DeclarationError);
    expect(() => informer.addIndexer(byNode)).not.toThrow();
  });

  it("an object that an indexer fails on is reported and still stored", async () => {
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

  it("a position is reached only once the store shows it", async () => {
    const { source, informer } = started();
    const [early, late] = [informer.waitForPosition(5), informer.waitForPosition(6)];
    await source.send({ type: "listing" }, position(5));
    expect(await outcome(early)).toBe("waiting");
    await source.send({ type: "listed" });
    expect([await outcome(early), await outcome(late)]).toEqual(["done", "waiting"]);
    await source.send(position(9));
    expect(await outcome(late)).toBe("done");
  });

  it("a position from before a new listing does not count, as the source may have been wiped", async () => {
    const { source, informer } = await synced([]);
    await source.send(position(1000), ...listing());
    const wait = informer.waitForPosition(5);
    expect(await outcome(wait)).toBe("waiting");
    await source.send(position(5));
    expect(await outcome(wait)).toBe("done");
  });

  it("a wait leaves no listener, whether it succeeds, is aborted or outlives the informer", async () => {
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

  it("a feed that ends by itself is reported, and stops the informer", async () => {
    const informer = new Informer({ async *feed() {} }, Pod);
    const errors = [];
    informer.addErrorHandler(({ message }) => errors.push(message));
    informer.start();
    expect(await outcome(informer.waitForSync())).toBe("KindUnavailableError");
    expect([informer.state, errors]).toEqual(["stopped", ["the informer for Pod/v1 lost its feed"]]);
  });
});
