import { afterAll, beforeAll, expect } from "vitest";
import { Tenant, TenantResourceQuota, type Status } from "../../functions/tenancy/kinds.ts";
import { defineKind, ResourceQuota, type Kind, type KubeObject } from "../../shared/index.ts";
import { startTestCluster, type TestCluster, type TestClusterOptions } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";

export const OWNER = "owner@example.org";

const Event = defineKind<{ involvedObject: { kind: string; name: string }; type: string; reason: string }>({
  apiVersion: "v1",
  kind: "Event",
});

/** A cluster for one test file, on which two replicas run a user's project that names the pack. */
export function usePack(options: TestClusterOptions = {}) {
  let config: string;
  let replicas: Replica[] = [];

  const pack = {
    cluster: undefined as unknown as TestCluster,
    kube: undefined as unknown as Kube,
    async start() {
      replicas = [spawnReplica(pack.cluster, config), spawnReplica(pack.cluster, config)];
      await Promise.all(replicas.map((replica) => replica.ready()));
    },
    stop: () => Promise.all(replicas.map((replica) => replica.stop())),
    /** New settings make the next start run every key again. */
    async configure(tenancy: object) {
      const text = `service: campus\npacks:\n  tenancy: ${JSON.stringify(tenancy)}\n`;
      config = await writeProject(pack.cluster.directory, { "serverless.yml": text });
    },
    createTenant: (name: string, spec: object = {}, metadata: object = {}) =>
      pack.kube.create(Tenant, name, {
        metadata,
        spec: { fullname: name, shortname: name, url: "", contact: { email: OWNER }, enabled: true, ...spec },
      }),
    createQuota: (name: string, spec: object = { claim: { initial: { resourcelist: { cpu: 8, memory: "8Gi" } } } }) =>
      pack.kube.create(TenantResourceQuota, name, { spec }),
    /** Waits until the status describes the latest spec and matches, and gives the object. */
    async reaches<T extends KubeObject & { status?: Status }>(kind: Kind<T>, name: string, status: object) {
      let object: T | undefined;
      const current = async () => {
        object = await pack.kube.get(kind, name);
        return { ...object?.status, current: object?.status?.observedGeneration === object?.metadata.generation };
      };
      await expect.poll(current).toMatchObject({ ...status, current: true });
      return object!;
    },
    async establish(name: string, spec: object = {}) {
      await pack.createTenant(name, spec);
      return pack.reaches(Tenant, name, { state: "Established" });
    },
    async establishWithQuota(name: string) {
      await Promise.all([pack.establish(name), pack.createQuota(name)]);
      return pack.reaches(TenantResourceQuota, name, { state: "Applied" });
    },
    limits: async (namespace: string) =>
      (await pack.kube.get(ResourceQuota, { namespace, name: "core-quota" }))?.spec?.hard,
    events: async ({ kind }: Kind, name: string) =>
      (await pack.kube.list(Event))
        .filter(({ involvedObject }) => involvedObject.kind === kind && involvedObject.name === name)
        .map(({ type, reason }) => `${type} ${reason}`),
    async can(user: string, resourceAttributes: Record<string, string>) {
      const body = JSON.stringify({ spec: { user, resourceAttributes } });
      const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
      return (await pack.kube.api.json<{ status: { allowed: boolean } }>({ method: "POST", path, body })).status
        .allowed;
    },
  };

  beforeAll(async () => {
    pack.cluster = await startTestCluster(options);
    pack.kube = await connectKube(pack.cluster.kubeconfig);
    await pack.configure({});
    await watchbill(pack.cluster, "install", "--config", config);
    await pack.start();
  });

  afterAll(async () => {
    await pack.stop();
    await pack.kube?.close();
    await pack.cluster?.stop();
  });

  return pack;
}

export function condition({ status }: { status?: Status }, type: string) {
  return status?.conditions?.find((candidate) => candidate.type === type);
}
