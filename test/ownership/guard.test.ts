import { beforeAll, describe, expect, it } from "vitest";
import { ConfigMap, Secret, ServiceAccount, type KubeObject } from "../../shared/index.ts";
import { deadEntry, entryFor, KEY, named, ownedBy, SEAL, shared, usePack } from "./pack.ts";

const pack = usePack();

beforeAll(async () => {
  const rule = (...verbs: string[]) => [{ apiGroups: [""], resources: ["configmaps"], verbs }];
  await pack.grant("editor", rule("get", "create", "patch"));
  await pack.grant("keeper", rule("get", "patch", "delete"));
});

function send(user: string, method: "patch" | "create", ...args: string[]) {
  const input = method === "create" ? args.pop() : undefined;
  return pack.cluster
    .kubectl([method, ...args, "-n", "shared", `--as=${user}`, "-o", "json"], input)
    .then((text) => JSON.parse(text) as KubeObject);
}
const patchAs = (user: string, name: string, metadata: object, ...flags: string[]) =>
  send(user, "patch", "configmap", name, "--type=merge", "-p", JSON.stringify({ metadata }), ...flags);
const createAs = (user: string, metadata: object) =>
  send(user, "create", "-f", "-", JSON.stringify({ ...named(ConfigMap), metadata }));
const sealOf = (object?: KubeObject) => object?.metadata.annotations?.[SEAL];
const approval = { annotations: { [SEAL]: "approve" } };

describe("while the guard is served", () => {
  it("refuses to let someone who may not delete an object add, change or remove its owners", async () => {
    await pack.dependent("plain", {});
    await pack.dependent("owned", ownedBy(entryFor(await pack.app("owner"))));
    const refusal = /changing the annotation example.com\/owners requires the right to delete this ConfigMap/;
    await expect(patchAs("editor", "plain", ownedBy(deadEntry()))).rejects.toThrow(refusal);
    await expect(patchAs("editor", "owned", ownedBy(deadEntry()))).rejects.toThrow(refusal);
    await expect(patchAs("editor", "owned", { annotations: { [KEY]: null } })).rejects.toThrow(refusal);
  });

  it("lets them edit the rest, and keeps the seal through a write that drops or changes it", async () => {
    const owner = await pack.app("steady");
    const seal = sealOf(await pack.dependent("steady", ownedBy(entryFor(owner))));
    for (const value of [null, "scribble"]) {
      const edited = await patchAs("editor", "steady", { labels: { edited: "yes" }, annotations: { [SEAL]: value } });
      expect([edited.metadata.labels, sealOf(edited)]).toEqual([{ edited: "yes" }, seal]);
    }
    await pack.remove(owner);
    await pack.collected("steady");
  });

  it("lets someone who may delete it name owners, but gives no seal in a dry run", async () => {
    await pack.dependent("handed", {});
    expect(sealOf(await patchAs("keeper", "handed", ownedBy(deadEntry()), "--dry-run=server"))).toBeUndefined();
    await patchAs("keeper", "handed", ownedBy(deadEntry()));
    await pack.collected("handed");
  });

  it("lets a creator name owners, also for a generated name", async () => {
    await createAs("editor", { name: "mine", ...ownedBy(deadEntry()) });
    const { name } = (await createAs("editor", { generateName: "mine-", ...ownedBy(deadEntry()) })).metadata;
    expect(name).toMatch(/^mine-[a-z0-9]{5}$/);
    await Promise.all([pack.collected("mine"), pack.collected(name)]);
  });

  it("guards the native owner that keeps a copy", async () => {
    const source = await pack.kube.create(ServiceAccount, shared("source"), { metadata: ownedBy(deadEntry()) });
    const ownerReferences = [{ ...named(source), name: "source", uid: source.metadata.uid }];
    await pack.dependent("copy", { ...ownedBy(deadEntry()), ownerReferences });
    await expect(patchAs("editor", "copy", { ownerReferences: null })).rejects.toThrow(/removing an owner reference/);
    await patchAs("keeper", "copy", { ownerReferences: null });
    await pack.collected("copy");
  });

  it("seals nothing in a system namespace, which admission does not see", async () => {
    const key = { namespace: "kube-system", name: "system" };
    await pack.keptWith(await pack.kube.create(ConfigMap, key, { metadata: ownedBy(deadEntry()) }), /^OwnersUnsealed/);
  });
});

describe("while it is not", () => {
  it("still collects what was sealed, and keeps what is planted, even with another object's seal", async () => {
    const [first, second] = await Promise.all([pack.app("first"), pack.app("second")]);
    const sealed = await pack.dependent("sealed", ownedBy(entryFor(first), entryFor(second)));
    await pack.restart({}, { webhook: false });

    await Promise.all(["planted", "borrowed", "laundered"].map((name) => pack.dependent(name, {})));
    await pack.keptWith(await patchAs("editor", "planted", ownedBy(deadEntry())).then(stored), /^OwnersUnsealed/);
    await pack.keptWith(await patchAs("editor", "laundered", ownedBy(deadEntry())).then(stored), /^OwnersUnsealed/);
    const borrowed = await patchAs("editor", "borrowed", { annotations: sealed.metadata.annotations }).then(stored);

    await pack.remove(first);
    await expect.poll(() => pack.owners("sealed")).toEqual([entryFor(second)]);
    await pack.remove(second);
    await pack.collected("sealed");
    await pack.keptWith(borrowed, /^OwnersUnsealed/);
  });

  it("does not trust what was planted once it is back, until someone who may delete approves", async () => {
    await pack.restart();
    expect(sealOf(await patchAs("keeper", "planted", { labels: { edited: "yes" } }))).toBeUndefined();
    expect(sealOf(await patchAs("editor", "planted", approval))).toBeUndefined();
    expect(sealOf(await patchAs("keeper", "laundered", ownedBy(deadEntry(), deadEntry("another"))))).toBeUndefined();
    await patchAs("keeper", "planted", approval);
    await pack.collected("planted");
    expect(await pack.get("laundered")).toBeDefined();
  });

  it("lets writes through after a crash, and trusts no seal under a new key", async () => {
    const owner = await pack.app("rekeyed");
    const sealedBefore = await pack.dependent("rekeyed", ownedBy(entryFor(owner)));
    await pack.replica.kill();
    const duringOutage = await pack.dependent("outage", ownedBy(deadEntry()));
    await pack.kube.delete(Secret, { namespace: "watchbill-system", name: "ownership-seal" });
    await pack.restart({ sweepSeconds: 600 });
    await pack.remove(owner);
    await pack.keptWith(duringOutage, /^OwnersUnsealed/);
    await pack.keptWith(sealedBefore, /^OwnersUnsealed/);
  });
});

it("with trustUnsealed, collects without seals, and its guard fails closed", async () => {
  await pack.restart({ trustUnsealed: true });
  await Promise.all(["laundered", "outage"].map(pack.collected));
  const plant = () =>
    patchAs("editor", "plain", ownedBy(deadEntry()), "--dry-run=server").then(() => "allowed", String);
  await expect.poll(plant).toMatch(/requires the right to delete/);
  await pack.replica.kill();
  expect(await plant()).toMatch(/failed calling webhook/);
});

/** kubectl leaves managedFields out of what it prints. */
async function stored({ metadata }: KubeObject) {
  return (await pack.get(metadata.name))!;
}
