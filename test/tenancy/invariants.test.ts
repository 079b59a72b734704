import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Slice, SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "../../functions/tenancy/kinds.ts";
import { childNameOf } from "../../functions/tenancy/subnamespace/spec.ts";
import {
  ClusterRoleBinding,
  isApiError,
  Namespace,
  Node,
  ResourceQuota,
  RoleBinding,
  type Key,
} from "../../shared/index.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { startTestCluster } from "../support/cluster.ts";
import { connectKube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { eventually } from "./eventually.ts";
import { follow } from "./follow.ts";
import {
  at,
  binding,
  FREE,
  nodesIn,
  readyNode,
  SELECTOR,
  subtenant,
  tenantSpec,
  units,
  workspace,
} from "./manifests.ts";

const SEED = Number(process.env.SEED ?? 20);
const STEPS = Number(process.env.STEPS ?? 90);
const BUDGET = 12;
/** Both have this budget, but that of `moving` is often lowered. Every name starts with that of its tenant. */
const TENANTS = ["steady", "moving"];
const rootOf = (name: string) => TENANTS.find((tenant) => name.replace("edgenet:tenants:", "").startsWith(tenant));

// No webhook runs: the invariants must hold without one.
test(
  `random operations, errors, cache lag and kills break no invariant (seed ${SEED})`,
  { timeout: 240_000 },
  async () => {
    const dice = fc.sample(fc.noBias(fc.nat(2 ** 20)), { seed: SEED, numRuns: 20_000 });
    let [rolled, faults] = [0, 0];
    const roll = (sides: number) => dice[rolled++]! % sides;
    const among = <T>(items: T[]) => items[roll(items.length || 1)];

    const cluster = await startTestCluster();
    const kube = await connectKube(cluster.kubeconfig);
    const proxy = await startApiProxy(cluster.kubeconfig, join(cluster.directory, "faulty"));
    const config = await writeProject(cluster.directory, {
      "serverless.yml": "service: campus\npacks:\n  tenancy: {}\n",
    });
    await watchbill(cluster, "install", "--config", config);
    const spawn = () => spawnReplica({ ...cluster, kubeconfig: proxy.kubeconfig }, config);
    const replicas = [spawn(), spawn()];
    const watches: { stop(): Promise<void> }[] = [];
    onTestFinished(async () => {
      await Promise.all([...replicas.map((replica) => replica.kill()), ...watches.map((watch) => watch.stop())]);
      await Promise.all([kube.close(), proxy.stop()]);
      await cluster.stop();
    });

    for (const name of TENANTS) {
      await kube.create(TenantResourceQuota, name, { spec: { claim: { initial: { resourcelist: units(BUDGET) } } } });
      await kube.create(Tenant, name, { spec: tenantSpec(name, { contact: { email: `${name}-owner` } }) });
    }
    for (const n of [1, 2, 3, 4]) {
      await kube.create(Node, `n${n}`, { metadata: { labels: { ...FREE, zone: "a" } }, status: readyNode(units(1)) });
    }
    await Promise.all(replicas.map((replica) => replica.ready()));
    await eventually(() =>
      kube.list(RoleBinding).then((all) => all.filter(({ metadata }) => rootOf(metadata.namespace!))),
    ).toHaveLength(2);

    const subs: (Required<Key> & { child: string; mode: string })[] = [];
    const claims: Required<Key>[] = [];
    const sources: Required<Key>[] = [];
    /** The children and the bindings whose deletion has been asked for. */
    const condemned = new Set<string>();
    const isCondemned = (name?: string): boolean =>
      !!name && (condemned.has(name) || isCondemned(subs.find(({ child }) => child === name)?.namespace));
    const violations: string[] = [];
    const check = (holds: unknown, violation: string) => void (holds || violations.push(violation));
    const cpusOf = (quotas: { metadata: Key; spec?: { hard?: Record<string, string> } }[], tenant: string) =>
      quotas.reduce(
        (sum, { metadata, spec }) =>
          sum + (rootOf(metadata.namespace!) === tenant ? Number(spec?.hard?.cpu ?? Infinity) : 0),
        0,
      );
    const strangers = (subjects: { name: string }[] | undefined, place: string) =>
      (subjects ?? []).filter(({ name }) => rootOf(name) && rootOf(name) !== rootOf(place));
    let living: string[] = TENANTS;

    watches.push(
      await follow(kube, ResourceQuota, (all) => {
        for (const tenant of TENANTS) check(cpusOf(all, tenant) <= BUDGET, `${tenant} has ${cpusOf(all, tenant)} CPUs`);
      }),
      await follow(kube, Node, (_, { object, previous }) => {
        const [[, slice, holder], [, , before]] = [object, previous!].map(({ metadata }) =>
          Object.keys(FREE).map((key) => metadata.labels![key]),
        ) as [string[], string[]];
        check([holder, "none"].includes(slice), `${object.metadata.name} is in ${slice} and ${holder}`);
        check(before === holder || [before, holder].includes("none"), `${holder} took a node from ${before}`);
      }),
      await follow(kube, RoleBinding, (_, { type, object: { metadata, subjects } }) => {
        const { namespace = "", name } = metadata;
        check(strangers(subjects, namespace).length === 0, `${namespace}/${name} binds another tenant's user`);
        check(type !== "DELETED" || condemned.has(name) || isCondemned(namespace), `${namespace}/${name} was deleted`);
      }),
      await follow(kube, ClusterRoleBinding, (_, { object: { roleRef, subjects } }) => {
        check(strangers(subjects, roleRef.name).length === 0, `${roleRef.name} is bound to another tenant's user`);
      }),
      await follow(kube, Namespace, (all, { object: { metadata } }) => {
        check(!metadata.deletionTimestamp || isCondemned(metadata.name), `namespace ${metadata.name} was deleted`);
        const active = all.filter((one) => rootOf(one.metadata.name) && !one.metadata.deletionTimestamp);
        living = active.map((one) => one.metadata.name);
        // Both tenants ask for the same few names of slices.
        const selections = active
          .map((one) => [one.metadata.annotations![SELECTOR]!, rootOf(one.metadata.name)] as const)
          .filter(([selector]) => selector.includes("private"));
        const users = new Map(selections);
        check(
          selections.every(([selector, tenant]) => users.get(selector) === tenant),
          "two tenants select one slice",
        );
      }),
      await follow(kube, SubNamespace, (_, { object }) => {
        check(
          !object.metadata.deletionTimestamp || isCondemned(childNameOf(object, "")),
          `${object.metadata.name} was deleted`,
        );
      }),
    );

    let budget = BUDGET;
    async function carve(step: number, namespace: string, spec: object) {
      const key = at(namespace, `${rootOf(namespace)}${step}`);
      subs.push({
        ...key,
        child: childNameOf({ metadata: key, spec } as SubNamespace, ""),
        mode: Object.keys(spec)[0]!,
      });
      await kube.create(SubNamespace, key, { spec });
    }
    const addWorkspace = (step: number, namespace: string) =>
      carve(step, namespace, workspace(1 + roll(4), { owner: { email: `${rootOf(namespace)}-${step}` } }));
    const resize = async () => {
      const sub = among(subs);
      if (sub) await kube.patch(SubNamespace, sub, { spec: { [sub.mode]: { resourceallocation: units(roll(6)) } } });
    };
    const operations: ((step: number, namespace: string) => Promise<unknown>)[] = [
      addWorkspace,
      addWorkspace,
      resize,
      resize,
      (step, namespace) => carve(step, namespace, subtenant(1 + roll(4), `${rootOf(namespace)}-${step}`)),
      async () => {
        const sub = among(subs);
        if (sub) await (condemned.add(sub.child), kube.delete(SubNamespace, sub));
      },
      () =>
        kube.patch(TenantResourceQuota, "moving", {
          spec: { claim: { initial: { resourcelist: units((budget = 2 + roll(BUDGET - 1))) } } },
        }),
      async (step, namespace) => {
        const key = at(namespace, `claim${step}`);
        claims.push(key);
        const { nodeselector } = nodesIn("a", 1 + roll(2));
        await kube.create(SliceClaim, key, {
          spec: { slicename: `s${roll(4)}`, nodeselector: { ...nodeselector, resources: {} } },
        });
        await carve(step, namespace, workspace(undefined, { sliceclaim: key.name }));
      },
      () => (roll(2) ? kube.delete(Slice, `s${roll(4)}`) : kube.delete(SliceClaim, among(claims) ?? "none")),
      async (step, namespace) => {
        const source = roll(3) === 0 && among(sources);
        if (source) return (condemned.add(source.name), kube.delete(RoleBinding, source));
        sources.push(at(namespace, `binding${step}`));
        return kube.create(RoleBinding, sources.at(-1)!, binding("edit", `${rootOf(namespace)}-${step}`));
      },
    ];

    // One request in 16 fails, and the watch of each kind falls behind by a delay of its own.
    const endFaults = proxy.always((call) => {
      if (call.verb !== "watch" && dice[faults++ % dice.length]! % 16 === 0) call.refuse(500);
    });
    const lag = (delayOf: () => number) => {
      for (const call of proxy.watches()) {
        if (call.onLine) continue;
        const delay = delayOf();
        call.onLine = (line) => void setTimeout(() => call.response.writableEnded || call.response.write(line), delay);
      }
    };
    for (let step = 1; step <= STEPS; step++) {
      lag(() => dice[faults++ % dice.length]! % 400);
      // An operation may meet an object that is gone, or a namespace that is going.
      await among(operations)!(step, among([...TENANTS, ...living.toSorted()])!).catch((error: unknown) => {
        if (!isApiError(error, 403, 404)) throw error;
      });
      if (step % 40 === 20) {
        await replicas[1]!.ready();
        await replicas.shift()!.kill();
        replicas.push(spawn());
      }
      await sleep(50 + roll(100));
    }
    endFaults();

    // At rest, every budget is fully accounted for, and every slice holds what it says.
    await eventually(
      async () => {
        const [quotas, nodes, slices, stored] = await Promise.all([
          kube.list(ResourceQuota),
          kube.list(Node),
          kube.list(Slice),
          kube.list(SubNamespace),
        ]);
        const labelled = nodes
          .map(({ metadata }) => `${metadata.labels!["edge-net.io/pre-reservation"]} ${metadata.name}`)
          .filter((line) => !line.startsWith("none"));
        const reserved = slices.flatMap(({ metadata, status }) =>
          (status?.reservation?.nodes ?? []).map((node) => `${metadata.name} ${node}`),
        );
        const unsettled = stored.filter(
          ({ metadata, status }) =>
            metadata.deletionTimestamp ||
            status?.observedGeneration !== metadata.generation ||
            !["Established", "Failure"].includes(status!.state!) ||
            status!.message!.includes("injected"),
        );
        return {
          cpus: TENANTS.map((tenant) => cpusOf(quotas, tenant)),
          agree: reserved.sort().join() === labelled.sort().join(),
          unsettled,
          violations,
        };
      },
      { timeout: 90_000 },
    ).toEqual({ cpus: [BUDGET, budget], agree: true, unsettled: [], violations: expect.anything() });
    expect(violations).toEqual([]);
    expect(living.length).toBeGreaterThan(TENANTS.length);
  },
);
