import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DeclarationError } from "../errors.ts";
import { defineKind } from "../kinds/kind.ts";
import {
  AlreadyOwnedError,
  annotationOwnership,
  IncompleteOwnerError,
  MalformedOwnersError,
  nativeOwnership,
  OwnerScopeError,
} from "./index.ts";

const KEY = "package-operator.run/owners";
const App = defineKind({ apiVersion: "example.com/v1", kind: "App" });

const app = (namespace, name, uid) => ({ apiVersion: App.apiVersion, kind: "App", metadata: { namespace, name, uid } });
const configMap = (metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace: "shared", name: "cfg", uid: "d1", resourceVersion: "7", ...metadata },
});
const A = app("team-a", "shop", "u1");
const B = app("team-b", "shop", "u2");

function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error("nothing was thrown");
}

describe.each([
  {
    name: "native",
    strategy: nativeOwnership,
    holding: (entries) => configMap({ ownerReferences: entries.map(({ namespace: _, ...entry }) => entry) }),
  },
  {
    name: "annotation",
    strategy: annotationOwnership(),
    holding: (entries) => configMap({ annotations: { [KEY]: JSON.stringify(entries, null, 1) } }),
  },
])("the $name strategy, like the other,", ({ strategy, holding }) => {
  const [a, b, c] = ["a", "b", "c"].map((name) => app("shared", name, `uid-${name}`));
  const entryOf = ({ apiVersion, kind, metadata }, extra = {}) => ({ apiVersion, kind, ...metadata, ...extra });
  const names = (dependent) => strategy.getOwners(dependent).map(({ name }) => name);
  const enqueue = (options = {}) => strategy.enqueueRequestForOwner(App, { ownerIsNamespaced: true, ...options });

  it("records a controller on an object that is not stored yet", () => {
    const dependent = { metadata: { namespace: "shared", name: "new" } };
    expect(strategy.hasController(dependent)).toBe(false);
    strategy.setControllerReference(a, dependent);
    expect(strategy.getController(dependent)).toMatchObject({ name: "a", uid: "uid-a" });
    expect(strategy.hasController(dependent)).toBe(true);
    expect(() => strategy.ownerPatch(dependent)).toThrow(/no resourceVersion/);
  });

  it("knows an owner in any version, but not in another group or kind", () => {
    const dependent = holding([entryOf(a, { controller: true })]);
    expect(strategy.isController({ ...a, apiVersion: "example.com/v2" }, dependent)).toBe(true);
    expect(strategy.isOwner({ ...a, apiVersion: "other.com/v1" }, dependent)).toBe(false);
    expect(strategy.isOwner({ ...a, kind: "Site" }, dependent)).toBe(false);
  });

  it("keeps the order of the rest when an owner is removed, and leaves nothing after the last", () => {
    const dependent = holding([a, b, c].map((owner) => entryOf(owner)));
    strategy.removeOwner(a, dependent);
    expect(names(dependent)).toEqual(["b", "c"]);
    strategy.removeOwner(a, dependent);
    expect(names(dependent)).toEqual(["b", "c"]);
    strategy.removeOwner(b, dependent);
    strategy.removeOwner(c, dependent);
    expect(dependent).toStrictEqual(configMap());
  });

  it("does not take a recreated owner for its predecessor until it adopts", () => {
    const dependent = holding([entryOf(a, { controller: true })]);
    const recreated = app("shared", "a", "u9");
    expect([strategy.isOwner(recreated, dependent), strategy.isController(recreated, dependent)]).toEqual([
      false,
      false,
    ]);
    strategy.removeOwner(recreated, dependent);
    expect(strategy.isOwner(a, dependent)).toBe(true);
    strategy.setControllerReference(recreated, dependent);
    expect(strategy.getOwners(dependent)).toMatchObject([{ uid: "u9", controller: true }]);
  });

  it("writes nothing when there is nothing to do", () => {
    for (const dependent of [configMap(), holding([]), holding([entryOf(a)])]) {
      const before = structuredClone(dependent);
      strategy.releaseController(dependent);
      strategy.removeOwner(b, dependent);
      if (strategy.isOwner(a, dependent)) strategy.setOwnerReference(a, dependent);
      expect(dependent).toStrictEqual(before);
    }
  });

  it("keeps fields that it does not know", () => {
    const dependent = holding([entryOf(a, { cluster: "east" }), entryOf(b, { cluster: "west" }), entryOf(c)]);
    strategy.setControllerReference(a, dependent);
    strategy.releaseController(dependent);
    strategy.removeOwner(c, dependent);
    expect(strategy.getOwners(dependent)).toMatchObject([{ cluster: "east" }, { cluster: "west" }]);
  });

  it("passes over an entry with an unreadable apiVersion, and keeps it", () => {
    const dependent = holding([entryOf(a, { apiVersion: "a/b/c" }), entryOf(b)]);
    expect(enqueue()({ type: "created", object: dependent })).toEqual([{ namespace: "shared", name: "b" }]);
    strategy.removeOwner(a, dependent);
    strategy.setOwnerReference(c, dependent);
    expect(names(dependent)).toEqual(["a", "b", "c"]);
  });

  it("leaves the original alone when only metadata was copied", () => {
    const original = holding([entryOf(a, { controller: true })]);
    const copy = { ...original, metadata: { ...original.metadata } };
    strategy.releaseController(copy);
    strategy.setControllerReference(b, copy);
    strategy.getOwners(original)[0].name = "edited";
    expect(original).toEqual(holding([entryOf(a, { controller: true })]));
  });

  it("copies owners in place of those that were there", () => {
    const [from, to] = [holding([entryOf(a, { controller: true }), entryOf(b)]), holding([entryOf(c)])];
    strategy.copyOwnerReferences(from, to);
    expect(strategy.getOwners(to)).toEqual(strategy.getOwners(from));
  });

  it("patches further annotations only on request, and only if present", () => {
    const dependent = configMap({ annotations: { revision: "3", other: "x" } });
    const patched = (options) => Object.keys(strategy.ownerPatch(dependent, options).metadata.annotations ?? {});
    expect(patched()).not.toContain("revision");
    expect(patched({ annotations: ["revision", "absent"] }).filter((key) => key !== KEY)).toEqual(["revision"]);
  });

  it.each([
    ["apiVersion", { ...a, apiVersion: undefined }],
    ["apiVersion", { ...a, apiVersion: "a/b/c" }],
    ["kind", { ...a, kind: "" }],
    ["metadata.name", app("shared", undefined, "u")],
    ["metadata.uid", app("shared", "a", undefined)],
  ])("refuses an owner without a valid %s", (field, owner) => {
    for (const method of ["setOwnerReference", "setControllerReference", "isOwner", "isController", "removeOwner"]) {
      const error = thrownBy(() => strategy[method](owner, configMap()));
      expect(error).toBeInstanceOf(IncompleteOwnerError);
      expect(error.field).toBe(field);
    }
  });

  it("keeps the dependent's data out of a logged error", () => {
    const secret = { ...holding([entryOf(a, { controller: true })]), data: { password: "hunter2" } };
    const error = thrownBy(() => strategy.setControllerReference(b, secret));
    expect(error.object).toBe(secret);
    expect(inspect(error, { depth: null }) + JSON.stringify(error)).not.toContain("hunter2");
  });

  it("enqueues each owner of the kind once, including one that was just removed", () => {
    const previous = holding([entryOf(a), entryOf(b)]);
    const object = holding([entryOf(b, { apiVersion: "example.com/v2" }), entryOf(c, { kind: "Site" })]);
    expect(enqueue()({ type: "updated", previous, object }).map(({ name }) => name)).toEqual(["a", "b"]);
  });

  it("refuses a bad enqueue declaration at once", () => {
    expect(() => strategy.enqueueRequestForOwner("App", { ownerIsNamespaced: true })).toThrow(DeclarationError);
    expect(() => strategy.enqueueRequestForOwner(App, {})).toThrow(DeclarationError);
  });

  it("never records two controllers or two namesakes, and repeating a step changes nothing", () => {
    const owner = fc.constantFrom(a, b, c, app("shared", "a", "u9"));
    const method = fc.constantFrom("setOwnerReference", "setControllerReference", "removeOwner", "releaseController");
    fc.assert(
      fc.property(fc.array(fc.tuple(method, owner)), (steps) => {
        const dependent = configMap();
        for (const [method, owner] of steps) {
          const step = () => strategy[method](...(method === "releaseController" ? [] : [owner]), dependent);
          const controller = strategy.getController(dependent);
          if (method === "setControllerReference" && controller && controller.name !== owner.metadata.name) {
            expect(step).toThrow(AlreadyOwnedError);
            continue;
          }
          step();
          const once = JSON.stringify(dependent);
          step();
          expect(JSON.stringify(dependent)).toBe(once);
          expect(strategy.getOwners(dependent).filter((entry) => entry.controller).length).toBeLessThan(2);
          expect(new Set(names(dependent)).size).toBe(names(dependent).length);
        }
      }),
      { seed: 3 },
    );
  });
});

describe("the annotation strategy", () => {
  const strategy = annotationOwnership();
  const enqueue = (options = {}) => strategy.enqueueRequestForOwner(App, { ownerIsNamespaced: true, ...options });
  const [keyA, keyB] = ["team-a", "team-b"].map((namespace) => ({ namespace, name: "shop" }));
  const control = (dependent) => strategy.getOwners(dependent).map(({ uid, controller }) => [uid, controller]);

  function ownedBy(controller, ...others) {
    const dependent = configMap({ annotations: { note: "kept" } });
    strategy.setControllerReference(controller, dependent);
    for (const owner of others) strategy.setOwnerReference(owner, dependent);
    return dependent;
  }

  it("writes package-operator's exact JSON and keeps other annotations", () => {
    const dependent = ownedBy(A);
    strategy.setControllerReference(A, dependent);
    expect(dependent.metadata.annotations).toEqual({
      note: "kept",
      [KEY]:
        '[{"apiVersion":"example.com/v1","kind":"App","name":"shop","namespace":"team-a","uid":"u1","controller":true}]',
    });
    expect([strategy.isOwner(A, dependent), strategy.isController(A, dependent)]).toEqual([true, true]);
  });

  it("tells namesakes in different namespaces apart", () => {
    const dependent = ownedBy(A);
    expect(strategy.isOwner(B, dependent)).toBe(false);
    const error = thrownBy(() => strategy.setControllerReference(B, dependent));
    expect(error).toBeInstanceOf(AlreadyOwnedError);
    expect(error.message).toBe("ConfigMap shared/cfg is already controlled by App team-a/shop");
    expect(error.owner.uid).toBe("u1");
    expect(dependent).toEqual(ownedBy(A));
    strategy.setOwnerReference(B, dependent);
    expect(control(dependent)).toEqual([
      ["u1", true],
      ["u2", undefined],
    ]);
  });

  it("hands control over in place, and demotes a controller that is set as a plain owner", () => {
    const dependent = ownedBy(A, B);
    strategy.releaseController(dependent);
    strategy.setControllerReference(B, dependent);
    expect(control(dependent)).toEqual([
      ["u1", undefined],
      ["u2", true],
    ]);
    strategy.setOwnerReference(B, dependent);
    expect(control(dependent)).toEqual([
      ["u1", undefined],
      ["u2", undefined],
    ]);
  });

  it("patches with the resourceVersion, and with null once the last owner is gone", () => {
    const dependent = ownedBy(A);
    const patchWith = (owners) => ({ metadata: { resourceVersion: "7", annotations: { [KEY]: owners } } });
    expect(strategy.ownerPatch(dependent)).toEqual(patchWith(dependent.metadata.annotations[KEY]));
    strategy.removeOwner(A, dependent);
    expect(strategy.ownerPatch(dependent)).toEqual(patchWith(null));
    expect(dependent.metadata.annotations).toEqual({ note: "kept" });
  });

  it.each(["created", "deleted", "generic"])("enqueues owners across namespaces on a %s change", (type) => {
    expect(enqueue()({ type, object: ownedBy(A, B) })).toEqual([keyA, keyB]);
    expect(enqueue({ isController: true })({ type, object: ownedBy(A, B) })).toEqual([keyA]);
  });

  it("enqueues both controllers when control moves", () => {
    const change = { type: "updated", previous: ownedBy(A, B), object: ownedBy(B, A) };
    expect(enqueue({ isController: true })(change)).toEqual([keyA, keyB]);
  });

  it("records a cluster-scoped owner with an empty namespace, and enqueues it with none", () => {
    const object = ownedBy(app(undefined, "t1", "u3"));
    expect(strategy.getController(object).namespace).toBe("");
    expect(enqueue({ ownerIsNamespaced: false })({ type: "created", object })).toStrictEqual([{ name: "t1" }]);
  });

  it.each(["", "null", "[]"])("reads %j as no owners", (text) => {
    expect(strategy.getOwners(configMap({ annotations: { [KEY]: text } }))).toEqual([]);
  });

  it.each([
    "{oops",
    "{}",
    "[1]",
    "[null]",
    '[{"kind":"App"}]',
    '[{"apiVersion":"v1","kind":"App","name":"a","namespace":"","uid":"u","controller":"yes"}]',
  ])("refuses to touch %s, and enqueues what it can read", (text) => {
    const broken = configMap({ annotations: { [KEY]: text } });
    for (const method of ["setOwnerReference", "setControllerReference", "isOwner", "isController", "removeOwner"]) {
      expect(() => strategy[method](A, broken)).toThrow(MalformedOwnersError);
    }
    for (const method of ["releaseController", "ownerPatch", "getOwners", "getController", "hasController"]) {
      expect(() => strategy[method](broken)).toThrow(MalformedOwnersError);
    }
    expect(() => strategy.copyOwnerReferences(ownedBy(A), broken)).toThrow(MalformedOwnersError);
    expect(() => strategy.copyOwnerReferences(broken, ownedBy(A))).toThrow(MalformedOwnersError);
    expect(broken.metadata.annotations).toEqual({ [KEY]: text });

    const reported = [];
    const keysOf = enqueue({ onError: (error, object) => reported.push([error.name, object]) });
    expect(keysOf({ type: "created", object: broken })).toEqual([]);
    expect(reported).toEqual([["MalformedOwnersError", broken]]);
    expect(keysOf({ type: "updated", previous: ownedBy(A), object: broken })).toEqual([keyA]);
    expect(keysOf({ type: "updated", previous: broken, object: ownedBy(B) })).toEqual([keyB]);
  });

  it("counts a native controller in hasController only", () => {
    const dependent = configMap();
    nativeOwnership.setControllerReference(app("shared", "native", "u4"), dependent);
    expect([strategy.hasController(dependent), strategy.getController(dependent)]).toEqual([true, undefined]);
    strategy.setControllerReference(A, dependent);
    expect(strategy.isController(A, dependent)).toBe(true);
  });

  it("takes another key, if Kubernetes would", () => {
    const dependent = ownedBy(A);
    annotationOwnership({ key: "constructor" }).setControllerReference(B, dependent);
    expect(Object.keys(dependent.metadata.annotations)).toEqual(["note", KEY, "constructor"]);
    expect(() => annotationOwnership({ key: "no spaces" })).toThrow(DeclarationError);
  });
});

describe("the native strategy", () => {
  const reference = { apiVersion: "example.com/v1", kind: "App", name: "shop", uid: "u1" };

  it.each([
    ["CrossNamespace", () => configMap()],
    ["ClusterScopedDependent", () => ({ kind: "ClusterRole", metadata: { name: "reader" } })],
  ])("refuses a reference that Kubernetes could not follow: %s", (reason, create) => {
    const dependent = create();
    const sibling = configMap({ namespace: "team-a", ownerReferences: [reference] });
    for (const error of [
      thrownBy(() => nativeOwnership.setOwnerReference(A, dependent)),
      thrownBy(() => nativeOwnership.setControllerReference(A, dependent)),
      thrownBy(() => nativeOwnership.copyOwnerReferences(sibling, dependent)),
    ]) {
      expect(error).toBeInstanceOf(OwnerScopeError);
      expect(error.reason).toBe(reason);
    }
    expect(dependent).toEqual(create());
  });

  it("checks the scope before looking for another controller", () => {
    const dependent = configMap({ ownerReferences: [{ ...reference, name: "other", controller: true }] });
    expect(() => nativeOwnership.setControllerReference(A, dependent)).toThrow(OwnerScopeError);
  });

  it("blocks the controller's deletion, and still does after release", () => {
    const dependent = configMap({ namespace: "team-a" });
    nativeOwnership.setControllerReference(A, dependent);
    expect(dependent.metadata.ownerReferences).toEqual([{ ...reference, controller: true, blockOwnerDeletion: true }]);
    nativeOwnership.releaseController(dependent);
    expect(dependent.metadata.ownerReferences).toEqual([{ ...reference, controller: false, blockOwnerDeletion: true }]);
  });

  it("patches the whole list with the resourceVersion, or null if there is none", () => {
    const patchWith = (ownerReferences) => ({ metadata: { resourceVersion: "7", ownerReferences } });
    expect(nativeOwnership.ownerPatch(configMap({ ownerReferences: [reference] }))).toEqual(patchWith([reference]));
    expect(nativeOwnership.ownerPatch(configMap())).toEqual(patchWith(null));
  });

  it("enqueues a cluster-scoped owner without a namespace", () => {
    const object = configMap();
    nativeOwnership.setControllerReference(app(undefined, "t1", "u3"), object);
    const keysOf = nativeOwnership.enqueueRequestForOwner(App, { ownerIsNamespaced: false });
    expect(keysOf({ type: "created", object })).toStrictEqual([{ name: "t1" }]);
  });

  it("enqueues no namespaced owner for a cluster-scoped dependent", () => {
    const object = configMap({ namespace: undefined, ownerReferences: [reference] });
    const keysOf = nativeOwnership.enqueueRequestForOwner(App, { ownerIsNamespaced: true });
    expect(keysOf({ type: "created", object })).toEqual([]);
  });
});
