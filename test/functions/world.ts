import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect } from "vitest";
import { defineKind, type Kind, type KubeObject, type ObjectContext } from "../../shared/index.ts";
import { startTestCluster, type TestCluster, type TestClusterOptions } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { startRuntime, type TestRuntime, type TestService } from "../support/runtime.ts";
import { readRuns } from "../support/streams.ts";

/** A kind that takes any spec and status. */
export function anyKind(kind: string, secret?: string[]) {
  return defineKind<{ spec?: any; status?: any }>({ apiVersion: "test.example.com/v1", kind, secret });
}

export type Thing = NonNullable<ReturnType<typeof anyKind>["object"]>;

/** One cluster and one running service for a whole test file. */
export function useWorld(
  service: TestService,
  kinds: { namespaced: Kind[]; cluster?: Kind[] },
  options: TestClusterOptions = {},
) {
  const world = {
    cluster: undefined as unknown as TestCluster,
    kube: undefined as unknown as Kube,
    runtime: undefined as unknown as TestRuntime,
    async runs(fn: string, name: string) {
      const runs = await readRuns(world.cluster.natsUrl, service.name ?? "test");
      return runs.filter((run) => run.function === fn && run.key.name === name);
    },
    /** Waits for a key's runs to reach a number, and then shows that no further one follows. */
    async settlesAt(fn: string, name: string, count: number) {
      await expect.poll(async () => (await world.runs(fn, name)).length).toBeGreaterThanOrEqual(count);
      await sleep(400);
      const runs = await world.runs(fn, name);
      expect(runs).toHaveLength(count);
      return runs;
    },
  };
  beforeAll(async () => {
    world.cluster = await startTestCluster(options);
    const kube = (world.kube = await connectKube(world.cluster.kubeconfig));
    await Promise.all([
      ...kinds.namespaced.map((kind) => kube.define(kind)),
      ...(kinds.cluster ?? []).map((kind) => kube.define(kind, "Cluster")),
    ]);
    world.runtime = await (await startRuntime(world.cluster, service)).ready();
  });
  afterAll(async () => {
    await world.runtime?.stop();
    await world.kube?.close();
    await world.cluster?.stop();
  });
  return world;
}

type Step<T> = (ctx: ObjectContext<Thing>, object: Thing) => Promise<T>;

/** Lets a test be the body of a function: `act` makes the object run once, with the code that it is given. */
export function puppet(kind: Kind<Thing>) {
  const steps = new Map<string, (ctx: ObjectContext<Thing>, object: Thing) => Promise<void>>();
  let turn = 0;
  return {
    async reconcile(object: Thing, ctx: ObjectContext<Thing>) {
      const step = steps.get(object.spec?.turn);
      steps.delete(object.spec?.turn);
      await step?.(ctx, object);
    },
    async act<T>(kube: Kube, name: string, step: Step<T>) {
      const spec = { turn: `turn-${++turn}` };
      const result = new Promise<T>((resolve, reject) =>
        steps.set(spec.turn, (ctx, object) => step(ctx, object).then(resolve, reject)),
      );
      result.catch(() => {});
      await ((await kube.get(kind, name)) ? kube.patch(kind, name, { spec }) : kube.create(kind, name, { spec }));
      return result;
    },
  };
}

export const versionOf = (object: KubeObject | undefined) => object?.metadata.resourceVersion;
