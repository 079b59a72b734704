import { afterAll, beforeAll, expect } from "vitest";
import { SubNamespace, Tenant, TenantResourceQuota, type Status } from "../../functions/tenancy/kinds.ts";
import { childNameOf } from "../../functions/tenancy/subnamespace/spec.ts";
import { choosePort } from "../../infra/local/ports.ts";
import {
  defineKind,
  Namespace,
  NetworkPolicy,
  Node,
  ResourceQuota,
  RoleBinding,
  type Key,
  type Kind,
  type KubeObject,
} from "../../shared/index.ts";
import { connectUsers } from "../references/users.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, crdName, CustomResourceDefinition, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { DNSEndpoint } from "../../functions/tenancy/optional-kinds.ts";
import { textOf } from "../../infra/nats/bus.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { readAll, withBus } from "../support/streams.ts";
import { eventually } from "./eventually.ts";
import { at, FREE, readyNode, tenantSpec, units } from "./manifests.ts";
import { declaredRights } from "./rights.ts";

const Event = defineKind<{ involvedObject: { kind: string; name: string }; type: string; reason: string }>({
  apiVersion: "v1",
  kind: "Event",
});
const RuntimeClass = defineKind({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass" });

/** It stands in for ExternalDNS, and records what it is given. */
const EXTERNAL_DNS = {
  metadata: { annotations: { "api-approved.kubernetes.io": "unapproved" } },
  spec: {
    group: "externaldns.k8s.io",
    scope: "Namespaced",
    names: { kind: "DNSEndpoint", plural: "dnsendpoints" },
    versions: [
      {
        name: "v1alpha1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
};

export const SETTINGS = {
  inheritedLabels: ["example.org/*"],
  maxDepth: 3,
  sandboxRuntimeClass: "sandbox",
  nodes: { allowedRanges: ["127.0.0.1/32"], namespace: "default", dns: true, graceSeconds: 2 },
};

let config: string;
let kubeconfig: string;
let users: Awaited<ReturnType<typeof connectUsers>>;

/**
 * Two replicas of a user's project that names the pack, with the rights that it declares. No controller manager runs,
 * so whatever is deleted was deleted by the pack, and a namespace that is gone stays Terminating.
 */
export const pack = {
  cluster: undefined as unknown as TestCluster,
  kube: undefined as unknown as Kube,
  replicas: [] as Replica[],
  as: (user: string, ...groups: string[]) => users.as(user, ...groups),
  admin: () => users.as("root", "system:masters"),

  async spawn(purpose: string) {
    const url = `https://127.0.0.1:${await choosePort(pack.cluster.directory, purpose)}`;
    const replica = spawnReplica({ ...pack.cluster, kubeconfig }, config, ["--webhook-url", url]);
    pack.replicas.push(replica);
    return replica;
  },
  async start() {
    const started = [await pack.spawn("first"), await pack.spawn("second")];
    await Promise.all(started.map((replica) => replica.ready()));
    await pack.untilAdmitting();
  },
  async untilAdmitting() {
    const attempt = () => pack.admin().tryCreate(SubNamespace, "probe", { spec: {} });
    await eventually(attempt).toMatchObject({ code: 403 });
    const tenant = () => pack.admin().tryCreate(Tenant, "kube-probe", { spec: tenantSpec("") });
    await eventually(tenant).toMatchObject({ code: 403 });
  },
  /** In turn, so that the last one knows that it is, and removes the webhooks. */
  async stop() {
    for (const replica of pack.replicas.splice(0)) await replica.stop();
  },
  /** New settings make the next start run every key again. */
  async configure(tenancy: object) {
    const text = `service: campus\npacks:\n  tenancy: ${JSON.stringify(tenancy)}\n`;
    config = await writeProject(pack.cluster.directory, { "serverless.yml": text });
  },

  createTenant: (name: string, spec: object = {}, metadata: object = {}) =>
    pack.kube.create(Tenant, name, { metadata, spec: tenantSpec(name, spec) }),
  createQuota: (name: string, spec: object = { claim: { initial: { resourcelist: { cpu: 8, memory: "8Gi" } } } }) =>
    pack.kube.create(TenantResourceQuota, name, { spec }),
  setBudget: (name: string, resourcelist: object) =>
    pack.kube.patch(TenantResourceQuota, name, { spec: { claim: { initial: { resourcelist } } } }),
  /** Waits until the status describes the latest spec and matches, and gives the object. */
  async reaches<T extends KubeObject & { status?: Status }>(kind: Kind<T>, key: Key | string, status: object) {
    let object: T | undefined;
    const current = async () => {
      object = await pack.kube.get(kind, key);
      return { ...object?.status, current: object?.status?.observedGeneration === object?.metadata.generation };
    };
    // The message says why, if it never does.
    await eventually(current).toMatchObject({ message: expect.any(String), ...status, current: true });
    return object!;
  },
  async establish(name: string, spec: object = {}) {
    await pack.createTenant(name, spec);
    return pack.reaches(Tenant, name, { state: "Established" });
  },
  async establishWithQuota(name: string, spec: object = {}) {
    await Promise.all([pack.establish(name, spec), pack.createQuota(name)]);
    return pack.reaches(TenantResourceQuota, name, { state: "Applied" });
  },
  /** Creates a SubNamespace, waits for its state, and gives the name of its child. */
  async carve(namespace: string, name: string, spec: object, status: object = { state: "Established" }) {
    const sub = await pack.kube.create(SubNamespace, at(namespace, name), { spec });
    await pack.reaches(SubNamespace, at(namespace, name), status);
    return childNameOf(sub, "");
  },
  addNode: (name: string, zone: string, capacity: object = units(2)) =>
    pack.kube.create(Node, name, { metadata: { labels: { ...FREE, zone } }, status: readyNode(capacity) }),

  limits: async (namespace: string) =>
    (await pack.kube.list(ResourceQuota, namespace)).find(({ metadata }) => /^(core|sub)-quota$/.test(metadata.name))
      ?.spec?.hard,
  phaseOf: async (name: string) => (await pack.kube.get(Namespace, name))?.status?.phase,
  events: async ({ kind }: Kind, name: string) =>
    (await pack.kube.list(Event, "default"))
      .filter(({ involvedObject }) => involvedObject.kind === kind && involvedObject.name === name)
      .map(({ type, reason }) => `${type} ${reason}`),
  async can(user: string, resourceAttributes: Record<string, string>, groups: string[] = []) {
    const body = JSON.stringify({ spec: { user, groups, resourceAttributes } });
    const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    return (await pack.kube.api.json<{ status: { allowed: boolean } }>({ method: "POST", path, body })).status.allowed;
  },
  /** The messages in NATS and the log lines that hold a text, or its base64 form. */
  async tracesOf(text: string) {
    const messages = await withBus(pack.cluster.natsUrl, async (bus) => {
      const { state, events } = await openPlatform(bus, "read");
      return [...(await readAll(state)), ...(await readAll(events))].map(({ data }) => textOf(data));
    });
    const all = [...messages, ...pack.replicas.flatMap(({ lines }) => lines)];
    return all.filter((one) => one.includes(text) || one.includes(btoa(text)));
  },
  /** Does the last step of the namespace controller's job. */
  async finishDeleting(name: string) {
    const body = JSON.stringify({ ...(await pack.kube.get(Namespace, name)), spec: { finalizers: [] } });
    for (const kind of [RoleBinding, NetworkPolicy, ResourceQuota] as Kind[]) {
      for (const { metadata } of await pack.kube.list(kind, name)) await pack.admin().delete(kind, metadata);
    }
    await pack.kube.api.json({ method: "PUT", path: `/api/v1/namespaces/${name}/finalize`, body });
  },
};

export function usePack() {
  beforeAll(async () => {
    pack.cluster = await startTestCluster({
      apiServerArgs: ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"],
    });
    pack.kube = await connectKube(pack.cluster.kubeconfig);
    users = await connectUsers(pack.cluster.kubeconfig, pack.kube, "default");
    await pack.configure(SETTINGS);
    await Promise.all([
      watchbill(pack.cluster, "install", "--config", config),
      pack.kube.create(RuntimeClass, "sandbox", { handler: "sandbox" }),
      pack.kube.create(CustomResourceDefinition, crdName(DNSEndpoint), EXTERNAL_DNS),
    ]);
    kubeconfig = await declaredRights(pack.cluster, pack.kube, config);
    await pack.start();
  });

  afterAll(async () => {
    await Promise.all(pack.replicas.map((replica) => replica.kill()));
    await Promise.all([users?.close(), pack.kube?.close()]);
    await pack.cluster?.stop();
  });
}

export function condition({ status }: { status?: Status }, type: string) {
  return status?.conditions?.find((candidate) => candidate.type === type);
}

export function refused(message: string) {
  return { allowed: false, message: expect.stringContaining(message) };
}
