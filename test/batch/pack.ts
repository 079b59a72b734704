import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { AppWrapper, McadAppWrapper, QueueJob, type AppWrapperObject } from "../../functions/batch/kinds.ts";
import { HEAD, QueueLedger } from "../../functions/batch/ledger/kind.ts";
import { readLedger } from "../../functions/batch/ledger/ledger.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { Job, Node, Pod, type Key, type Kind } from "../../shared/index.ts";
import { startTestCluster } from "../support/cluster.ts";
import { connectKube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { addNode, completeStatus, podSpec } from "./fixtures.ts";

/** Long enough for a wrong grant to show, after the decider has already said no. */
const LINGER_MS = 150;

export type Pack = Awaited<ReturnType<typeof startPack>>;

/** Like `expect.poll(…).toMatchObject`, which hooks and concurrent tests cannot use. */
export function eventually(look: () => Promise<unknown>, expected: unknown, timeout = 20_000) {
  return vi.waitFor(async () => expect({ value: await look() }).toMatchObject({ value: expected }), {
    timeout,
    interval: 40,
  });
}

/** A control plane with the pack's CRDs, and no kubelet, scheduler or controller: tests play those. */
export async function startPack() {
  const cluster = await startTestCluster();
  const kube = await connectKube(cluster.kubeconfig);
  const toKey = (key: Key | string) => (typeof key === "string" ? { namespace: "default", name: key } : key);
  const project = (settings: object) =>
    writeProject(cluster.directory, {
      "serverless.yml": `service: lab\npacks:\n  batch: ${JSON.stringify(settings)}\n`,
    });

  const pack = {
    cluster,
    kube,
    config: await project({}),
    replicas: [] as Replica[],
    /** Adds a replica. Only one may serve admission. */
    async spawn({ admission = false, kubeconfig = cluster.kubeconfig } = {}) {
      const args = admission
        ? ["--webhook-url", `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`]
        : [];
      const replica = spawnReplica({ ...cluster, kubeconfig }, pack.config, args);
      pack.replicas.push(replica);
      return replica;
    },
    async halt() {
      await Promise.all(
        pack.replicas.splice(0).map((replica) => replica.isRunning() && (replica.resume(), replica.stop())),
      );
    },
    async configure(settings: object) {
      await pack.halt();
      pack.config = await project(settings);
    },
    /** Runs one replica, with admission, on these settings. */
    async restart(settings: object) {
      await pack.configure(settings);
      await (await pack.spawn({ admission: true })).ready();
    },
    submit: (key: Key | string, spec: object, metadata: object = {}, kind = AppWrapper) =>
      kube.create(kind, key, { metadata, spec }),
    status: async (key: Key | string, kind: Kind<any> = AppWrapper) =>
      (await kube.get<AppWrapperObject>(kind, key))?.status,
    reaches: (key: Key | string, status: object, kind: Kind<any> = AppWrapper) =>
      eventually(() => pack.status(key, kind), status),
    runs: (key: Key | string, kind?: Kind<any>) => pack.reaches(key, { state: "Running", canrun: true }, kind),
    async start(key: Key | string, spec: object, metadata?: object, kind?: Kind<any>) {
      await pack.submit(key, spec, metadata, kind);
      await pack.runs(key, kind);
    },
    /** The decider has refused it for this reason, and it has no Job of its own name. */
    async waits(key: Key | string, why: RegExp, kind?: Kind<any>) {
      await pack.reaches(key, { state: "Pending", canrun: false, message: expect.stringMatching(why) }, kind);
      await sleep(LINGER_MS);
      expect(await pack.status(key, kind)).toMatchObject({ state: "Pending", canrun: false });
      expect(await kube.get(Job, key)).toBeUndefined();
    },
    async remove(key: Key | string, kind: Kind<any> = AppWrapper) {
      await kube.delete(kind, key);
      await eventually(() => kube.get(kind, key), undefined);
    },
    async addPod(key: Key | string, node: string | undefined, spec: object, metadata: object = {}, phase = "Running") {
      await kube.create(Pod, key, { metadata, spec: { ...spec, nodeName: node, terminationGracePeriodSeconds: 0 } });
      await pack.setPhase(key, phase);
    },
    /** A pod as the Job's controller would make it. */
    async addPodOf(
      jobKey: Key | string,
      name: string,
      node: string | undefined,
      metadata: object = {},
      phase?: string,
    ) {
      const { template } = (await kube.get(Job, jobKey))!.spec!;
      await pack.addPod({ ...toKey(jobKey), name }, node, template.spec!, { ...template.metadata, ...metadata }, phase);
    },
    addForeignPod: (name: string, node: string, cpu: number) => pack.addPod(name, node, podSpec({ cpu })),
    setPhase: (key: Key | string, phase: string) => kube.patch(Pod, key, { status: { phase } }),
    complete: (key: Key | string) => kube.patch(Job, key, completeStatus()),
    async ledger() {
      const { contents } = await readLedger((name) => kube.get(QueueLedger, name));
      return contents?.entries.map(({ name }) => name).sort();
    },
    dropLedger: () => kube.delete(QueueLedger, HEAD),
    queue: async (...args: string[]) => watchbill(cluster, "queue", "--config", pack.config, ...args),
    /** Leaves no workload or pod, and two nodes of 4 cpu. */
    async reset(room: object = {}) {
      const clear = async (kind: Kind<any>, unblock = false) => {
        for (const { metadata } of await kube.list(kind)) {
          if (unblock && metadata.finalizers) await kube.patch(kind, metadata, { metadata: { finalizers: null } });
          const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}?gracePeriodSeconds=0`;
          await (kind === Pod ? kube.api.text({ method: "DELETE", path }) : kube.delete(kind, metadata)).catch(
            () => {},
          );
        }
      };
      const workloads = [AppWrapper, McadAppWrapper, QueueJob];
      await Promise.all([...workloads.map((kind) => clear(kind)), clear(Node), clear(Pod, true)]);
      await eventually(async () => (await Promise.all(workloads.map((kind) => kube.list<any>(kind)))).flat().length, 0);
      await clear(Job);
      await clear(Job, true);
      await Promise.all(["n1", "n2"].map((name) => addNode(kube, name, room)));
    },
    async stop() {
      await pack.halt();
      await kube.close();
      await cluster.stop();
    },
  };
  await watchbill(cluster, "install", "--config", pack.config);
  return pack;
}
