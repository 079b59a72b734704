import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import { packageRoot } from "../../infra/project/own-package.ts";
import { Namespace, Secret, type Key, type Kind, type KubeObject } from "../../shared/index.ts";
import { startTestCluster, type TestCluster, type TestClusterOptions } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { natsContents } from "./nats-contents.ts";
import { markRolledOut, packProject, type Part } from "./project.ts";
import { withDerivedRights } from "./rights.ts";
import { listen } from "./servers.ts";

const SAMPLES = join(packageRoot, "../shared/samples/opni");
export const hasSamples = existsSync(SAMPLES);

/** The documents of a sample file, as written. `space.apply` gives them the pack's API groups. */
export async function sample(path: string, edit = (text: string) => text): Promise<any[]> {
  const documents = parseAllDocuments(edit(await readFile(join(SAMPLES, path), "utf8")));
  return documents.map((document) => document.toJS()).filter(Boolean);
}

type Polled = Record<
  | "toBe"
  | "toEqual"
  | "toMatch"
  | "toMatchObject"
  | "toContain"
  | "toHaveLength"
  | "toHaveProperty"
  | "toBeUndefined"
  | "toBeGreaterThan",
  (...expected: unknown[]) => Promise<void>
>;

/** `expect.poll`, which concurrent tests cannot use through the global `expect`. */
export function poll(read: () => unknown) {
  const check = (matcher: string, expected: unknown[]) =>
    vi.waitFor(async () => void (expect(await read()) as any)[matcher](...expected), {
      timeout: 30_000,
      interval: 100,
    });
  return new Proxy({} as Polled, {
    get:
      (_, matcher: string) =>
      (...expected: unknown[]) =>
        check(matcher, expected),
  });
}

export interface PackOptions {
  parts: Part[];
  /** Other operators' kinds, which get permissive CRDs. */
  foreign?: (Kind | [Kind, "Cluster"])[];
  /** Called before the pack starts, so it can start fakes and name their ports. */
  settings?(): Record<string, any> | Promise<Record<string, any>>;
  cluster?: TestClusterOptions;
}

export type Space = Awaited<ReturnType<ReturnType<typeof usePack>["space"]>>;

/** A cluster for one test file, on which a user's project runs some parts of the pack, with their derived rights. */
export function usePack({ parts, foreign = [], settings, cluster }: PackOptions) {
  const replicas: Replica[] = [];
  let config: string;
  let sink: Awaited<ReturnType<typeof listen>>;

  const pack = {
    cluster: undefined as unknown as TestCluster,
    kube: undefined as unknown as Kube,
    /** The one that the pack runs with. */
    kubeconfig: "",
    replica: undefined as unknown as Replica,
    async start() {
      pack.replica = spawnReplica({ kubeconfig: pack.kubeconfig, natsUrl: pack.cluster.natsUrl }, config);
      replicas.push(pack.replica);
      await pack.replica.ready();
    },
    stop: () => pack.replica?.stop(),
    /** Everything that NATS holds, as text. */
    natsContents: () => natsContents(pack.cluster.natsUrl),
    /** A new namespace, and calls that work in it. They serve for cluster-scoped kinds too. */
    async space(namespace: string, labels: Record<string, string> = {}) {
      await pack.kube.create(Namespace, namespace, { metadata: { labels } });
      return spaceIn(pack.kube, namespace);
    },
  };

  beforeAll(async () => {
    pack.cluster = await startTestCluster(cluster);
    pack.kube = await connectKube(pack.cluster.kubeconfig);
    // A call to a Service that has no fake ends here, and so never leaves the machine.
    sink = await listen((_, response) => response.writeHead(502).end());
    const own = (await settings?.()) ?? {};
    const serviceAddresses = { "*": sink.address, ...own.serviceAddresses };
    const project = await packProject(parts, { ...own, serviceAddresses });
    config = await writeProject(pack.cluster.directory, project);
    [pack.kubeconfig] = await Promise.all([
      withDerivedRights(pack.cluster, pack.kube, config),
      watchbill(pack.cluster, "install", "--config", config),
      ...foreign.map((entry) => (Array.isArray(entry) ? pack.kube.define(...entry) : pack.kube.define(entry))),
    ]);
    await pack.start();
  });

  afterAll(async () => {
    await pack.stop();
    await sink?.close();
    await pack.kube?.close();
    await pack.cluster?.stop();
    const refusals = replicas.flatMap(({ lines }) => lines).filter((line) => line.includes("is forbidden: User"));
    expect(refusals).toEqual([]);
  });

  return pack;
}

function spaceIn(kube: Kube, namespace: string) {
  const at = (name: string): Key => ({ namespace, name });
  let collect = async () => {};
  const space = {
    namespace,
    create: <T extends KubeObject>(kind: Kind<T>, name: string, body: Record<string, unknown> = {}) =>
      kube.create(kind, at(name), body),
    /** Creates a sample's document as this kind. */
    apply: <T extends KubeObject>(kind: Kind<T>, { apiVersion: _apiVersion, metadata, ...body }: any) =>
      kube.create(kind, at(metadata.name), { ...body, metadata: { ...metadata, namespace: undefined } }),
    get: <T extends KubeObject>(kind: Kind<T>, name: string) => kube.get(kind, at(name)),
    patch: <T extends KubeObject>(kind: Kind<T>, name: string, patch: object) => kube.patch(kind, at(name), patch),
    delete: (kind: Kind, name: string) => kube.delete(kind, at(name)),
    list: <T extends KubeObject>(kind: Kind<T>) => kube.list(kind, namespace),
    names: async (kind: Kind) => (await kube.list(kind, namespace)).map(({ metadata }) => metadata.name).sort(),
    /** Waits until the object exists and matches, and gives it. */
    async until<T extends KubeObject>(kind: Kind<T>, name: string, shape: object = {}) {
      let object: T | undefined;
      await poll(async () => (await collect(), (object = await space.get(kind, name)))).toMatchObject({
        metadata: {},
        ...shape,
      });
      return object!;
    },
    gone: (kind: Kind, name: string) => poll(() => space.get(kind, name)).toBeUndefined(),
    /** Waits until the status describes the latest spec and matches, and gives the object. */
    async reaches<T extends KubeObject>(kind: Kind<T>, name: string, status: object = {}) {
      let object: any;
      const current = async () => {
        await collect();
        object = await space.get(kind, name);
        return {
          ...object?.status,
          current: !!object && object.status?.observedGeneration === object.metadata.generation,
        };
      };
      await poll(current).toMatchObject({ ...status, current: true });
      return object as T;
    },
    /** Forces one more run, by wiping a field of the status, and waits for its end. */
    async rerun<T extends KubeObject>(kind: Kind<T>, name: string) {
      await space.patch(kind, name, { status: { observedGeneration: null } });
      return space.reaches(kind, name);
    },
    /** A Secret's data as text, once it exists. */
    async secret(name: string) {
      const entries = Object.entries((await space.until(Secret, name)).data ?? {});
      return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, "base64").toString()]));
    },
    /** The resourceVersion of every object of these kinds, to show that nothing was written. */
    async versions(...kinds: Kind[]) {
      const objects = (await Promise.all(kinds.map((kind) => kube.list(kind, namespace)))).flat();
      return objects.map(({ kind, metadata }) => `${kind}/${metadata.name}@${metadata.resourceVersion}`);
    },
    /** Deletes an object, and plays the garbage collector for its children of these kinds whenever the test waits. */
    async deleteWithChildren(kind: Kind, name: string, ...kinds: Kind[]) {
      const { uid } = (await space.until(kind, name)).metadata;
      await space.delete(kind, name);
      await space.gone(kind, name);
      // Not just once, since a run that was under way can still make a child.
      collect = async () => {
        for (const childKind of kinds) {
          for (const { metadata } of await space.list(childKind)) {
            if (metadata.ownerReferences?.[0]?.uid === uid) await space.delete(childKind, metadata.name);
          }
        }
      };
    },
    /** Plays the workload's controller and the kubelet. */
    rollOut: async (kind: Kind, name: string) => markRolledOut(kube, kind, await space.until(kind, name)),
  };
  return space;
}
