import { afterAll, afterEach, beforeAll, expect, vi } from "vitest";
import { ReferenceRule } from "../../functions/references/kinds.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { ClusterRole, ClusterRoleBinding, defineKind, Namespace, type Key, type Kind } from "../../shared/index.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { RUNTIME, startRelay, type Relay } from "./relay.ts";
import { connectUsers, type Requester } from "./users.ts";

export const NAMESPACE = "garden-dev";

const Webhooks = defineKind<{ webhooks?: any[] }>({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
});

/** Like `expect.poll(…).toMatchObject`, which hooks cannot use. */
export function eventually(look: () => Promise<unknown>, expected: object) {
  return vi.waitFor(async () => expect(await look()).toMatchObject(expected), { timeout: 20_000, interval: 50 });
}

interface PackOptions {
  settings: object;
  controllers?: boolean;
  /** The API groups that the runtime may use. The default is all. */
  runtimeGroups?: string[];
  /** Runs before the runtime starts. */
  prepare?(kube: Kube): Promise<unknown>;
}

/** A cluster for one test file, whose API server calls the pack's webhook. alice may do anything, and bob nothing yet. */
export function usePack({ settings, controllers, runtimeGroups = ["*"], prepare }: PackOptions) {
  let users: Awaited<ReturnType<typeof connectUsers>>;
  let grants = 0;

  const pack = {} as {
    cluster: TestCluster;
    kube: Kube;
    relay: Relay;
    replica: Replica;
    alice: Requester;
    bob: Requester;
  };
  const helpers = {
    as: (user: string, ...groups: string[]) => users.as(user, ...groups),
    /** Creates a fixture, which must be admitted. */
    async given(kind: Kind, key: Key | string, body: object = {}) {
      expect(await pack.alice.create(kind, key, body)).toMatchObject({ allowed: true, message: "" });
    },
    /** Resolves once the right is in force. */
    async grant(subject: { kind: string; name: string }, verbs: string[], apiGroups: string[], resources: string[]) {
      const name = `grant-${++grants}`;
      await pack.kube.create(ClusterRole, name, { rules: [{ verbs, apiGroups, resources }] });
      await pack.kube.create(ClusterRoleBinding, name, { roleRef: { kind: "ClusterRole", name }, subjects: [subject] });
      const resourceAttributes = { verb: verbs[0], group: apiGroups[0], resource: resources[0] };
      const who = subject.kind === "User" ? { user: subject.name } : { groups: [subject.name] };
      const body = JSON.stringify({ spec: { ...who, resourceAttributes } });
      const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
      await eventually(() => pack.kube.api.json({ method: "POST", path, body }), { status: { allowed: true } });
    },
    async ready(rule: string) {
      const { metadata, status } = (await pack.kube.get(ReferenceRule, rule))!;
      return status?.observedGeneration === metadata.generation ? status?.conditions?.[0] : undefined;
    },
    /** What is intercepted, as `resource OPERATIONS policy`. */
    async hooks() {
      const webhooks = (await pack.kube.list(Webhooks)).flatMap((each) => each.webhooks ?? []);
      return webhooks.flatMap(({ rules, failurePolicy }) =>
        rules.map(({ resources, operations }: any) => `${resources} ${operations} ${failurePolicy}`),
      );
    },
  };

  beforeAll(async () => {
    const cluster = (pack.cluster = await startTestCluster({ controllers }));
    const kube = (pack.kube = await connectKube(cluster.kubeconfig));
    pack.relay = await startRelay(cluster);
    users = await connectUsers(cluster.kubeconfig, kube, NAMESPACE);
    pack.alice = users.as("alice");
    pack.bob = users.as("bob");
    const text = `service: guard\npacks:\n  references: ${JSON.stringify(settings)}\n`;
    const config = await writeProject(cluster.directory, { "serverless.yml": text });
    await Promise.all([
      watchbill(cluster, "install", "--config", config),
      helpers.grant({ kind: "User", name: "alice" }, ["*"], ["*"], ["*"]),
      helpers.grant({ kind: "User", name: RUNTIME }, ["*"], runtimeGroups, ["*"]),
      kube.create(Namespace, NAMESPACE),
      prepare?.(kube),
    ]);
    const url = `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`;
    pack.replica = spawnReplica({ ...cluster, kubeconfig: pack.relay.kubeconfig }, config, ["--webhook-url", url]);
    await pack.replica.ready();
  });

  afterEach(() => pack.relay.faults.clear());

  afterAll(async () => {
    await pack.replica?.stop();
    pack.relay?.close();
    await Promise.all([users?.close(), pack.kube?.close()]);
    await pack.cluster?.stop();
  });

  return Object.assign(pack, helpers);
}
