import { describe, expect, it } from "vitest";
import { ConfigMap, Namespace, Secret, ServiceAccount, type KubeObject } from "../../shared/index.ts";
import {
  App,
  CONFIG_MAPS,
  deadEntry,
  entryFor,
  Event,
  Ghost,
  KEY,
  named,
  ownedBy,
  shared,
  usePack,
  Vault,
} from "./pack.ts";

const pack = usePack();

const appPath = (name: string) => `/apis/example.com/v1/namespaces/team-a/apps/${name}`;
const dependentPath = (name: string) => `/api/v1/namespaces/shared/configmaps/${name}`;
const referenceTo = (owner: KubeObject) => ({ ...named(owner), name: owner.metadata.name, uid: owner.metadata.uid });

describe("what is opted in", () => {
  it("ignores other annotation keys and other dependent kinds", async () => {
    const annotations = { "package-operator.run/owners": JSON.stringify([deadEntry()]) };
    const otherKey = await pack.dependent("other-key", { annotations });
    const otherKind = await pack.kube.create(Secret, shared("other-kind"), { metadata: ownedBy(deadEntry()) });
    await pack.dependent("opted-in", ownedBy(deadEntry()));
    await pack.collected("opted-in");
    expect(await pack.get("other-key")).toEqual(otherKey);
    expect(await pack.kube.get(Secret, otherKind.metadata)).toEqual(otherKind);
  });

  it("never takes an owner of another kind for gone, since it may be in another cluster", async () => {
    const remote = { ...deadEntry("remote"), ...named(ServiceAccount) };
    const onlyRemote = await pack.dependent("only-remote", ownedBy(remote));
    const mixed = await pack.dependent("mixed", ownedBy(deadEntry(), remote));
    await expect.poll(() => pack.owners("mixed")).toEqual([remote]);
    await expect.poll(() => pack.events(mixed)).toEqual([expect.stringMatching(/OwnerUnknown.*not opted in/)]);
    await pack.judged(onlyRemote);
    expect(await pack.get("only-remote")).toEqual(onlyRemote);
  });
});

describe("when owners go", () => {
  it("scenario 10: removes a dead entry, and deletes after a restart if the last owner went meanwhile", async () => {
    const [a, b] = await Promise.all([pack.app("shop"), pack.app("shop", "team-b")]);
    const kept = { ...entryFor(b), note: "from another tool" };
    await pack.dependent("cfg", ownedBy({ ...entryFor(a), controller: true }, kept));
    await pack.remove(a);
    await expect.poll(() => pack.owners("cfg")).toEqual([kept]);

    await pack.replica.stop();
    await pack.remove(b);
    expect(await pack.get("cfg")).toBeDefined();
    await pack.restart();
    await pack.collected("cfg");
  });

  it("acts when the dependent changes", async () => {
    const owner = entryFor(await pack.app("stays"));
    await pack.judged(await pack.dependent("edited", ownedBy(owner)));
    await pack.kube.patch(ConfigMap, shared("edited"), { metadata: ownedBy(deadEntry()) });
    await pack.collected("edited");
  });

  it("counts a terminating owner as present", async () => {
    const key = { namespace: "team-a", name: "lingers" };
    const owner = await pack.kube.create(App, key, { metadata: { finalizers: ["example.com/hold"] } });
    await pack.remove(owner);
    await pack.dependent("patient", ownedBy(deadEntry(), entryFor(owner)));
    await expect.poll(() => pack.owners("patient")).toEqual([entryFor(owner)]);
    await pack.kube.patch(App, key, { metadata: { finalizers: null } });
    await pack.collected("patient");
  });

  it("finds an owner that was recorded in a version no longer served", async () => {
    const owner = await pack.app("upgraded");
    const entry = { ...entryFor(owner), apiVersion: "example.com/v1alpha1" };
    await pack.dependent("old-version", ownedBy(deadEntry(), entry));
    await expect.poll(() => pack.owners("old-version")).toEqual([entry]);
    await pack.remove(owner);
    await pack.collected("old-version");
  });

  it("deletes only if native owners, of any kind, are gone too", async () => {
    const account = await pack.kube.create(ServiceAccount, shared("native"));
    const ownerReferences = [referenceTo(account)];
    await pack.dependent("has-native", { ...ownedBy(deadEntry()), ownerReferences });
    await expect.poll(() => pack.owners("has-native")).toBeUndefined();
    const { metadata } = (await pack.get("has-native"))!;
    expect([metadata.ownerReferences, metadata.annotations]).toEqual([ownerReferences, undefined]);

    await pack.remove(account);
    await pack.dependent("had-native", { ...ownedBy(deadEntry()), ownerReferences });
    await pack.collected("had-native");
  });

  it("leaves an entry that a native owner would copy back", async () => {
    const source = await pack.kube.create(ServiceAccount, shared("source"), { metadata: ownedBy(deadEntry()) });
    const copy = await pack.dependent("copy", { ...ownedBy(deadEntry()), ownerReferences: [referenceTo(source)] });
    await pack.judged(copy);
    expect(await pack.get("copy")).toEqual(copy);
  });

  it("leaves the dependent's finalizers alone", async () => {
    await pack.dependent("finalized", { ...ownedBy(deadEntry()), finalizers: ["example.com/hold"] });
    await expect.poll(async () => (await pack.get("finalized"))?.metadata.deletionTimestamp).toBeDefined();
    expect((await pack.get("finalized"))?.metadata.finalizers).toEqual(["example.com/hold"]);
  });

  it.each(["orphan", "foreground"])("is not reached by --cascade=%s", async (cascade) => {
    const owner = await pack.app(cascade);
    await pack.cluster.kubectl(["delete", "apps", cascade, "-n", "team-a", `--cascade=${cascade}`, "--wait=false"]);
    const dependent = await pack.dependent(`${cascade}-child`, ownedBy(entryFor(owner)));
    await pack.judged(dependent);
    expect(await pack.get(`${cascade}-child`)).toEqual(dependent);
    // As the garbage collector would, since it sees no dependents.
    await pack.kube.patch(App, owner.metadata, { metadata: { finalizers: null } });
    await pack.collected(`${cascade}-child`);
  });
});

describe("in doubt", () => {
  it("scenario 9: keeps an object whose annotation is malformed, and serves the next", async () => {
    for (const [position, text] of ["{oops", "{}", "[1]"].entries()) {
      const broken = await pack.dependent(`malformed-${position}`, { annotations: { [KEY]: text } });
      await pack.keptWith(broken, /^MalformedOwners/);
    }
    await pack.dependent("next", ownedBy(deadEntry()));
    await pack.collected("next");
  });

  it("keeps an object whose annotation names no owner", async () => {
    const blank = await pack.dependent("blank", { annotations: { [KEY]: "" } });
    for (const [name, text] of Object.entries({ "null-owners": "null", "no-owners": "[]" })) {
      const unowned = await pack.dependent(name, { annotations: { [KEY]: text } });
      await pack.judged(unowned);
      expect(await pack.get(name)).toEqual(unowned);
    }
    expect(await pack.get("blank")).toEqual(blank);
  });

  it("scenario 11: keeps an object whose owner exists but is not cached yet", async () => {
    const resume = pack.proxy.stallWatches("/apis/example.com/v1/apps");
    const dependent = await pack.dependent("early", ownedBy(entryFor(await pack.app("uncached"))));
    await pack.judged(dependent);
    resume();
    expect(pack.proxy.statuses(`GET ${appPath("uncached")}`)).toContain(200);
    expect(await pack.get("early")).toEqual(dependent);
  });

  it("scenario 11: keeps an object if reading its owner gives 403", async () => {
    await pack.keptWith(await pack.dependent("forbidden", ownedBy({ ...deadEntry(), ...named(Vault) })), /gave 403/);
  });

  it("scenario 11: keeps an object if reading its owner gives 500, or a 404 that is not about the owner", async () => {
    pack.proxy.intercept(`GET ${appPath("failing")}`, () => 500);
    pack.proxy.intercept(`GET ${appPath("misrouted")}`, () => 404);
    await pack.keptWith(await pack.dependent("failing", ownedBy(deadEntry("failing"))), /gave 500/);
    await pack.keptWith(await pack.dependent("misrouted", ownedBy(deadEntry("misrouted"))), /could not be read/);
  });

  it("scenario 11: keeps an object whose owner's kind is unknown to discovery", async () => {
    await pack.keptWith(await pack.dependent("haunted", ownedBy({ ...deadEntry(), ...named(Ghost) })), /not served/);
  });

  it.each([
    ["no-namespace", { namespace: "" }, /does not fit/],
    ["no-uid", { uid: "" }, /no UID/],
    ["bad-name", { name: "../../secrets" }, /could not be read/],
  ])("keeps an object whose entry cannot be followed: %s", async (name, fields, report) => {
    await pack.keptWith(await pack.dependent(name, ownedBy({ ...deadEntry(), ...fields })), report);
  });

  it("keeps an object whose native owner cannot be read", async () => {
    const ownerReferences = [{ ...named(Vault), name: "safe", uid: "u7" }];
    await pack.keptWith(await pack.dependent("vaulted", { ...ownedBy(deadEntry()), ownerReferences }), /gave 403/);
  });

  it("does not read a flood of owners", async () => {
    const entries = Array.from({ length: 101 }, (_, position) => deadEntry(`flood-${position}`));
    await pack.keptWith(await pack.dependent("flooded", ownedBy(...entries)), /^TooManyOwners/);
    expect(pack.proxy.statuses(`GET ${appPath("flood-0")}`)).toEqual([]);
  });
});

describe("between the check and the delete", () => {
  /** Lets the collector set out to delete an object, does something first, and gives the delete's status. */
  async function race(name: string, meanwhile: () => Promise<unknown>) {
    const line = `DELETE ${dependentPath(name)}`;
    const end = pack.proxy.intercept(line, async () => void (end(), await meanwhile()));
    const dependent = await pack.dependent(name, ownedBy(deadEntry()));
    await expect.poll(() => pack.proxy.statuses(line)).not.toEqual([]);
    return { dependent, statuses: () => pack.proxy.statuses(line) };
  }

  it("scenario 12: an object that gains a live owner survives, and is judged again", async () => {
    const adopter = entryFor(await pack.app("adopter"));
    const metadata = ownedBy(deadEntry(), adopter);
    const { statuses } = await race("adopted", () => pack.kube.patch(ConfigMap, shared("adopted"), { metadata }));
    await expect.poll(() => pack.owners("adopted")).toEqual([adopter]);
    expect(new Set(statuses())).toEqual(new Set([409]));
  });

  it("scenario 12: an object that is recreated survives", async () => {
    const { dependent, statuses } = await race("reborn", async () => {
      await pack.kube.delete(ConfigMap, shared("reborn"));
      await pack.dependent("reborn", {});
    });
    await pack.judged(dependent, 2);
    expect(new Set(statuses())).toEqual(new Set([409]));
    expect(await pack.get("reborn")).toBeDefined();
  });

  it("takes an object that is already gone for success", async () => {
    const { dependent, statuses } = await race("hasty", () => pack.kube.delete(ConfigMap, shared("hasty")));
    await pack.judged(dependent);
    expect(statuses()).toEqual([404]);
    expect((await pack.runs(dependent.metadata))[0]).toMatchObject({ outcome: "done" });
  });
});

describe("with other settings", () => {
  it("waits out the grace period for a changed UID, across a restart, and lets the new owner adopt", async () => {
    const settings = { graceSeconds: 10 };
    await pack.restart(settings);
    const restored = await pack.app("restored");
    const stale = { ...entryFor(restored), uid: "before-the-backup" };
    const abandoned = await pack.dependent("abandoned", ownedBy(stale));
    await pack.keptWith(abandoned, /^OwnerReplaced/);
    await pack.keptWith(await pack.dependent("readopted", ownedBy(stale)), /^OwnerReplaced/);
    await pack.kube.patch(ConfigMap, shared("readopted"), { metadata: ownedBy(entryFor(restored)) });

    let deletedAt = 0;
    pack.proxy.intercept(`DELETE ${dependentPath("abandoned")}`, () => void (deletedAt ||= Date.now()));
    await pack.restart(settings);
    await pack.collected("abandoned");
    expect(deletedAt).toBeGreaterThanOrEqual(Date.parse(abandoned.metadata.creationTimestamp!) + 10_000);
    expect(await pack.events(abandoned)).toHaveLength(1);
    expect(await pack.owners("readopted")).toEqual([entryFor(restored)]);
  });

  it("does nothing while paused, only reports in report-only mode, and then catches up", async () => {
    await pack.restart({ paused: true });
    const alive = entryFor(await pack.app("alive"));
    const orphan = await pack.dependent("orphan", ownedBy(deadEntry()));
    const halfOrphan = await pack.dependent("half-orphan", ownedBy(deadEntry(), alive));
    await Promise.all([pack.judged(orphan), pack.judged(halfOrphan)]);
    expect([await pack.get("orphan"), await pack.events(orphan)]).toEqual([orphan, []]);

    await pack.restart({ reportOnly: true });
    await pack.keptWith(orphan, /^WouldDelete.*App.example.com team-a\/nobody/);
    await pack.keptWith(halfOrphan, /^WouldRemoveOwners/);

    await pack.restart({ sweepSeconds: 1 });
    await pack.collected("orphan");
    await expect.poll(() => pack.owners("half-orphan")).toEqual([alive]);
  });

  it("finds in a periodic sweep a deletion whose event never came", async () => {
    const owner = await pack.app("unheard");
    await pack.judged(await pack.dependent("swept", ownedBy(entryFor(owner))));
    const resume = pack.proxy.stallWatches("/apis/example.com/v1/apps");
    await pack.remove(owner);
    await pack.collected("swept");
    resume();
  });

  it("sweeps without a write or a repeated report, even once the Event has expired", async () => {
    const doubtful = await pack.dependent("doubtful", ownedBy({ ...deadEntry("quiet"), ...named(Ghost) }));
    await pack.keptWith(doubtful, /^OwnerUnknown/);
    const twoMoreSweeps = async () => pack.judged(doubtful, (await pack.runs(doubtful.metadata)).length + 2);
    await twoMoreSweeps();
    await Promise.all((await pack.kube.list(Event, "shared")).map(({ metadata }) => pack.kube.delete(Event, metadata)));

    const [requests, lines] = [pack.proxy.answered.length, pack.replica.lines.length];
    await twoMoreSweeps();
    expect(pack.proxy.answered.slice(requests).filter(({ line }) => !line.startsWith("GET"))).toEqual([]);
    expect(pack.replica.lines.slice(lines)).toEqual([]);
  });

  it("collects a Namespace, owned by a cluster-scoped object, once that is allowed", async () => {
    const namespaces = { ...named(Namespace), annotation: KEY, owners: [named(Namespace)], allowDataLoss: true };
    await pack.restart({ collect: [CONFIG_MAPS, namespaces] });
    await pack.kube.create(Namespace, "child", {
      metadata: ownedBy({ ...deadEntry("parent"), ...named(Namespace), namespace: "" }),
    });
    await expect.poll(async () => (await pack.kube.get(Namespace, "child"))?.status?.phase).toBe("Terminating");
  });
});
