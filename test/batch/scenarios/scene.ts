import { afterAll, beforeAll } from "vitest";
import { defineKind, Namespace } from "../../../shared/index.ts";
import { connectUsers } from "../../references/users.ts";
import { startPack, type Pack } from "../pack.ts";

export const DRAIN = "batch.watchbill.dev/drain";
export const GPU = "nvidia.com/gpu";
export const Task = defineKind({ apiVersion: "lab.example.com/v1", kind: "Task" });

export let pack: Pack;
export let users: Awaited<ReturnType<typeof connectUsers>>;

/** Starts the one cluster that all scenarios share. */
export function useScene() {
  beforeAll(async () => {
    pack = await startPack();
    users = await connectUsers(pack.cluster.kubeconfig, pack.kube, "team");
    await Promise.all([
      ...["team", "test", "start-up", "quota-errors"].map((name) => pack.kube.create(Namespace, name)),
      pack.kube.define(Task),
      pack.kube.define(defineKind({ apiVersion: "ray.io/v1alpha1", kind: "RayCluster" })),
      pack.reset(),
    ]);
  });

  afterAll(async () => {
    await users?.close();
    await pack?.stop();
  });
}

export const exists = async (kind: any, name: string) => !!(await pack.kube.get(kind, name));
export const annotate = (kind: any, key: any, annotations: object) =>
  pack.kube.patch(kind, key, { metadata: { annotations } });
export const conditionsOf = async (name: string) =>
  (await pack.status(name))!.conditions!.map(({ type, reason }) => `${type} ${reason ?? ""}`.trim());
