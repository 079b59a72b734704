import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import {
  labels,
  listen,
  listing,
  pod,
  remove,
  settle,
  started,
  synced,
  upsert,
} from "../../test/support/scripted-informers.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("handlers", () => {
  it("a handler has synced only once it has dealt with the last initial add", async () => {
    const { source, informer, handler } = started();
    handler.hold();
    const wait = handler.registration.waitForSync();
    await source.send(...listing(pod("a")));
    expect([informer.hasSynced, handler.registration.hasSynced]).toEqual([true, false]);
    await handler.release();
    await wait;
    expect(handler.registration.hasSynced).toBe(true);
  });

  it("a late handler first gets the store, and a removed one gets nothing more", async () => {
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

  it("a slow handler runs serially and delays no other", async () => {
    const { source, informer, handler } = await synced([]);
    const slow = listen(informer);
    slow.hold();
    await source.send(upsert(pod("a")), upsert(pod("a", 2)));
    expect([slow.take(), handler.take()]).toEqual([["add a@1"], ["add a@1", "update a@1 a@2"]]);
    await slow.release();
    expect(slow.take()).toEqual(["update a@1 a@2"]);
  });

  it("a full buffer folds each key's events together, keeping deletions and the final state", async () => {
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

  it("a handler that throws or rejects is reported, and hears of later events", async () => {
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

  it("whatever the feed and the handler's pace, its events add up to the store", async () => {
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
});
