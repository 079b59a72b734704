import { afterAll, beforeAll, expect, vi } from "vitest";
import { choosePort } from "../../infra/local/ports.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  defineKind,
  Namespace,
  type Key,
  type KubeObject,
} from "../../shared/index.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, writeProject, type Replica } from "../support/replica.ts";
import { readRuns } from "../support/streams.ts";
import { startProxy, type ApiProxy } from "./proxy.ts";

/** For waits in hooks, where `expect.poll` is not available. */
const PATIENCE = { timeout: 20_000, interval: 100 };

export const KEY = "example.com/owners";
export const SEAL = `${KEY}.seal`;
export const App = defineKind({ apiVersion: "example.com/v1", kind: "App" });
/** The pack may list and watch it, but not get it. */
export const Vault = defineKind({ apiVersion: "restricted.example.com/v1", kind: "Vault" });
/** Opted in, and never installed. */
export const Ghost = defineKind({ apiVersion: "absent.example.com/v1", kind: "Ghost" });
export const Event = defineKind<{ involvedObject: { uid: string }; reason: string; message: string }>({
  apiVersion: "v1",
  kind: "Event",
});

export const named = ({ apiVersion, kind }: { apiVersion: string; kind: string }) => ({ apiVersion, kind });
export const CONFIG_MAPS = { ...named(ConfigMap), annotation: KEY, owners: [App, Vault, Ghost].map(named) };

export function entryFor({ apiVersion, kind, metadata: { name, namespace = "", uid } }: KubeObject) {
  return { apiVersion, kind, name, namespace, uid };
}

/** An entry for an App that never existed. */
export const deadEntry = (name = "nobody") => ({ ...named(App), name, namespace: "team-a", uid: `uid-of-${name}` });
export const ownedBy = (...entries: object[]) => ({ annotations: { [KEY]: JSON.stringify(entries) } });
export const shared = (name: string) => ({ namespace: "shared", name });

/** A cluster for one test file, on which a replica runs the pack through a proxy, under real RBAC. */
export function usePack(initial: object = {}) {
  const pack = {
    cluster: undefined as unknown as TestCluster,
    kube: undefined as unknown as Kube,
    proxy: undefined as unknown as ApiProxy,
    replica: undefined as unknown as Replica,
    async restart(settings: object = initial, { webhook = true } = {}) {
      await pack.replica?.stop();
      const { directory, natsUrl } = pack.cluster;
      const text = `service: gc\npacks:\n  ownership: ${JSON.stringify({ collect: [CONFIG_MAPS], ...settings })}\n`;
      const config = await writeProject(directory, { "serverless.yml": text });
      const args = webhook ? ["--webhook-url", `https://127.0.0.1:${await choosePort(directory, "webhook")}`] : [];
      pack.replica = spawnReplica({ natsUrl, kubeconfig: pack.proxy.kubeconfig }, config, args);
      await pack.replica.ready();
      if (webhook && !("trustUnsealed" in settings)) await vi.waitUntil(isSealing, PATIENCE);
    },
    app: (name: string, namespace = "team-a") => pack.kube.create(App, { namespace, name }),
    remove: (object: KubeObject) => pack.kube.delete(defineKind(object), object.metadata),
    dependent: (name: string, metadata: object) => pack.kube.create(ConfigMap, shared(name), { metadata }),
    get: (name: string) => pack.kube.get(ConfigMap, shared(name)),
    async owners(name: string) {
      const text = (await pack.get(name))?.metadata.annotations?.[KEY];
      return text && JSON.parse(text);
    },
    collected: (name: string) => expect.poll(() => pack.get(name)).toBeUndefined(),
    async events({ metadata: { uid } }: KubeObject) {
      const events = (await pack.kube.list(Event)).filter(({ involvedObject }) => involvedObject.uid === uid);
      return events.map(({ reason, message }) => `${reason}: ${message}`);
    },
    /** Waits for an Event, and shows that the object is as it was. */
    async keptWith(object: KubeObject, report: RegExp) {
      await expect.poll(() => pack.events(object)).toContainEqual(expect.stringMatching(report));
      expect(await pack.kube.get(defineKind(object), object.metadata)).toEqual(object);
    },
    runs: async ({ name }: Key) => (await readRuns(pack.cluster.natsUrl, "gc")).filter(({ key }) => key.name === name),
    /** Waits until an object has been judged so many times. */
    judged: ({ metadata }: KubeObject, times = 1) =>
      expect.poll(async () => (await pack.runs(metadata)).length).toBeGreaterThanOrEqual(times),
    async grant(user: string, rules: object[]) {
      await pack.kube.create(ClusterRole, user, { rules });
      await pack.kube.create(ClusterRoleBinding, user, {
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: user },
        subjects: [{ kind: "User", name: user }],
      });
      const canPatch = () => pack.cluster.kubectl(["auth", "can-i", "patch", "configmaps", `--as=${user}`]);
      await vi.waitFor(canPatch, PATIENCE);
    },
  };

  /** The API server takes a moment to notice a webhook, and the key is made after the start. */
  async function isSealing() {
    const metadata = { annotations: { [KEY]: "[]" } };
    const probe = await pack.dependent("probe", metadata);
    await pack.remove(probe);
    return SEAL in probe.metadata.annotations!;
  }

  beforeAll(async () => {
    pack.cluster = await startTestCluster();
    const kube = (pack.kube = await connectKube(pack.cluster.kubeconfig));
    const groups = ["", "apps", "example.com", "admissionregistration.k8s.io", "authorization.k8s.io"];
    await Promise.all([
      kube.define(App),
      kube.define(Vault),
      ...["team-a", "team-b", "shared"].map((name) => kube.create(Namespace, name)),
      pack.grant("collector", [
        { apiGroups: groups, resources: ["*"], verbs: ["*"] },
        { apiGroups: ["restricted.example.com"], resources: ["*"], verbs: ["list", "watch"] },
      ]),
    ]);
    pack.proxy = await startProxy(pack.cluster, "collector");
    await pack.restart();
  });

  afterAll(async () => {
    await pack.replica?.stop();
    pack.proxy?.close();
    await pack.kube?.close();
    await pack.cluster?.stop();
  });

  return pack;
}
