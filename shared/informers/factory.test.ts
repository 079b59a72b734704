import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { byNode, labels, listen, listing, pod, ScriptedSource } from "../../test/support/scripted-informers.ts";
import { DeclarationError, KindUnavailableError } from "../errors.ts";
import { Namespace, Pod } from "../kinds/built-in.ts";
import { defineKind, metadataOf } from "../kinds/kind.ts";
import { InformerFactory } from "./index.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("a factory", () => {
  function create(defaults) {
    const source = new ScriptedSource();
    return { source, factory: new InformerFactory(source, defaults) };
  }

  it("gives an unshared informer on request, which stops without harm to the shared one", async () => {
    const { source, factory } = create();
    const [own, shared] = [factory.informer(Pod, { shared: false }), factory.informer(Pod)];
    factory.start();
    await own.stop();
    await source.send(...listing(pod("a")));
    expect([own.hasSynced, shared.hasSynced]).toEqual([false, true]);
  });

  it("shares one informer and one feed between equal requests, however they are spelled", () => {
    const { source, factory } = create();
    const informer = factory.informer(Pod, { selector: "b=2,a=1", fieldSelector: "x==y" });
    const samePod = defineKind({ apiVersion: "v1", kind: "Pod" });
    const same = { namespace: "", selector: { matchLabels: { a: "1", b: "2" } }, fieldSelector: "x=y" };
    expect(factory.lister(samePod, same)).toBe(informer.lister);
    factory.start();
    expect(source.feeds).toHaveLength(1);
  });

  it("keeps kinds, versions, projections and filters apart", () => {
    const { factory } = create();
    const kinds = [Pod, Namespace, metadataOf(Pod), { ...Pod, apiVersion: "v2" }, { ...Pod, secret: ["spec"] }];
    const filters = [{ namespace: "a" }, { selector: "a=b" }, { fieldSelector: "a=b" }];
    const informers = [...kinds.map((kind) => factory.informer(kind)), ...filters.map((f) => factory.informer(Pod, f))];
    expect(new Set(informers).size).toBe(8);
  });

  it("applies its defaults unless a request overrides them", async () => {
    const { source, factory } = create({ namespace: "shop", resyncPeriod: 1000 });
    const plain = listen(factory.informer(Pod));
    const overriding = listen(factory.informer(Pod, { namespace: "", resyncPeriod: 0 }));
    factory.start();
    await source.send(...listing(pod("a"), pod("b", 1, { namespace: "blog" })));
    await vi.advanceTimersByTimeAsync(1000);
    expect(plain.take()).toEqual(["initial a@1", "update a@1 a@1"]);
    expect(overriding.take()).toEqual(["initial a@1", "initial b@1"]);
  });

  it("lets a later request add an index, but not change the transform or resync period", async () => {
    const { source, factory } = create();
    const informer = factory.informer(Pod, { transform: (object) => object });
    factory.start();
    await source.send(...listing(pod("a", 1, { spec: { nodes: ["n1"] } })));
    expect(factory.informer(Pod, { indexers: [byNode] })).toBe(informer);
    expect(labels(informer.lister.byIndex("node", "n1"))).toEqual(["a@1"]);
    expect(() => factory.informer(Pod, { transform: (object) => object })).toThrow(/another transform/);
    expect(() => factory.informer(Pod, { resyncPeriod: 5000 })).toThrow(/another resyncPeriod/);
  });

  it("starts, and waits for, only what is registered so far", async () => {
    const { source, factory } = create();
    const pods = factory.informer(Pod);
    factory.start();
    factory.informer(Namespace);
    await source.send(...listing());
    expect([...(await factory.waitForCacheSync())]).toEqual([[pods, true]]);
    factory.start();
    expect(source.feeds.map(({ kind }) => kind)).toEqual(["Pod", "Namespace"]);
  });

  it("reports a kind that is not served as an error and as unsynced, while others go on", async () => {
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

  it("refuses what is not a kind or a selector", () => {
    const { factory } = create();
    expect(() => factory.informer("pods")).toThrow(DeclarationError);
    expect(() => factory.informer(Pod, { selector: "a b" })).toThrow(DeclarationError);
  });

  it("replaces an informer that was stopped, since it cannot restart", async () => {
    const { factory } = create();
    const stopped = factory.informer(Pod);
    await stopped.stop();
    expect(() => stopped.start()).toThrow(/has stopped/);
    expect(factory.informer(Pod).state).toBe("new");
  });

  it("closes every feed on shutdown, even under a hanging handler, and then refuses to start", async () => {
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
