import { expect, it } from "vitest";
import {
  ConfigMap,
  DeclarationError,
  KindUnavailableError,
  reconciler,
  Secret,
  type Kind,
} from "../../shared/index.ts";
import { anyKind, puppet, useWorld } from "../functions/world.ts";

const [Open, Closed] = [anyKind("Open"), anyKind("Closed")];
const [open, closed] = [puppet(Open), puppet(Closed)];
const world = useWorld(
  {
    namespaces: ["default"],
    functions: {
      open: reconciler({ for: Open, readsAnyMetadata: true, reconcile: open.reconcile }),
      closed: reconciler({ for: Closed, reconcile: closed.reconcile }),
    },
  },
  { namespaced: [Open, Closed] },
);

const read = (kind: Kind, name: string, namespace?: string) =>
  open.act(world.kube, "reader", (ctx) => ctx.get(kind, { namespace, name }, { live: true }));

it.each<Kind>([ConfigMap, Secret])("gives only the metadata of an undeclared $kind", async (kind) => {
  const annotations = { note: "kept", "kubectl.kubernetes.io/last-applied-configuration": "aHVudGVyMg==" };
  const { metadata } = await world.kube.create(kind, "a", { metadata: { annotations }, data: { pin: "aHVudGVyMg==" } });
  const found = await read(kind, "a");
  expect(found).toMatchObject({ kind: kind.kind, metadata: { uid: metadata.uid, annotations: { note: "kept" } } });
  expect(JSON.stringify(found)).not.toContain("aHVudGVyMg==");
});

it("tells a missing object from a kind that is not served", async () => {
  expect(await read(ConfigMap, "missing")).toBeUndefined();
  await expect(read(anyKind("Unserved"), "a")).rejects.toThrow(KindUnavailableError);
});

it("allows no cached read, list or write, and no read outside the service's namespaces", async () => {
  const object = await world.kube.create(ConfigMap, "b");
  await expect(open.act(world.kube, "reader", (ctx) => ctx.get(ConfigMap, "b"))).rejects.toThrow(DeclarationError);
  await expect(open.act(world.kube, "reader", (ctx) => ctx.list(ConfigMap, { live: true }))).rejects.toThrow(
    DeclarationError,
  );
  await expect(open.act(world.kube, "reader", (ctx) => ctx.delete(ConfigMap, object))).rejects.toThrow(
    DeclarationError,
  );
  await expect(read(ConfigMap, "b", "kube-system")).rejects.toThrow(DeclarationError);
});

it("needs the declaration", async () => {
  const attempt = closed.act(world.kube, "reader", (ctx) => ctx.get(ConfigMap, "b", { live: true }));
  await expect(attempt).rejects.toThrow(DeclarationError);
});
