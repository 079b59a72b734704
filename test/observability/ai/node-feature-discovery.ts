import { expect, test } from "vitest";
import { NodeFeatureDiscovery } from "../../../functions/observability/ai/node-feature-discovery/kind.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  DaemonSet,
  Service,
  ServiceAccount,
} from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space, type usePack } from "../pack.ts";
import { annotationsOf, containerOf, podOf } from "./pods.ts";

const NAME = "opni-nfd-server";
const image = "k8s.gcr.io/nfd/node-feature-discovery:v0.7.0";
const own = {
  metadata: { name: NAME },
  spec: {
    operand: { image, imagePullPolicy: "Always", namespace: "elsewhere" },
    extraLabelNs: ["nvidia.com"],
    workerConfig: { configData: "core: { sleepInterval: 30s }\n" },
  },
};

export function discoveryScenarios(pack: ReturnType<typeof usePack>) {
  let space: Space;
  const trueConditions = async () =>
    (await space.reaches(NodeFeatureDiscovery, NAME))
      .status!.conditions!.filter(({ status }) => status === "True")
      .map(({ type }) => type);
  const subjects = async () =>
    (await space.get(ClusterRoleBinding, "nfd-master"))?.subjects?.map(({ namespace }) => namespace);

  test("runs a master and workers, and is Available once both are ready", async () => {
    space = await pack.space("nfd-a");
    const [document] = hasSamples ? await sample("opni/_v1_nodefeaturediscovery.yaml") : [own];
    await space.apply(NodeFeatureDiscovery, document);
    const [master, worker] = [await space.until(DaemonSet, "nfd-master"), await space.until(DaemonSet, "nfd-worker")];
    expect(containerOf(master).args).toEqual(["--port=12000", "--extra-label-ns=nvidia.com"]);
    for (const one of [master, worker]) expect(containerOf(one)).toMatchObject({ image, imagePullPolicy: "Always" });
    expect(podOf(master).tolerations!.map(({ key }) => key)).toContain("node-role.kubernetes.io/control-plane");
    expect(containerOf(worker).mounts["/host-etc/os-release"].hostPath.path).toBe("/etc/os-release");
    expect((await space.get(ConfigMap, "nfd-worker"))!.data).toEqual({
      "nfd-worker-conf": document.spec.workerConfig.configData,
      "custom-conf": "",
    });

    await space.reaches(NodeFeatureDiscovery, NAME, { unsupported: ["spec.operand.namespace"] });
    await space.rollOut(DaemonSet, "nfd-master");
    await poll(trueConditions).toEqual(["Progressing"]);
    await space.rollOut(DaemonSet, "nfd-worker");
    await poll(trueConditions).toEqual(["Available"]);
    expect((await space.get(ClusterRole, "nfd-master"))!.rules).toMatchObject([
      { resources: ["nodes", "nodes/status"] },
    ]);

    await space.patch(DaemonSet, "nfd-master", { status: { desiredNumberScheduled: 0, numberReady: 0 } });
    await space.reaches(NodeFeatureDiscovery, NAME, { state: "Working", message: "no node can run nfd-master" });
  });

  test("a new port reaches all three and keeps the cluster IP, and a new config rolls the workers", async () => {
    const [before, oldWorker] = [await space.until(Service, "nfd-master"), await space.until(DaemonSet, "nfd-worker")];
    const spec = { operand: { servicePort: 13000 }, labelWhiteList: "$(a)", workerConfig: { configData: "{}" } };
    await space.patch(NodeFeatureDiscovery, NAME, { spec });
    await space.reaches(NodeFeatureDiscovery, NAME, { state: "Working" });
    expect((await space.get(Service, "nfd-master"))!.spec).toMatchObject({
      clusterIP: before.spec!.clusterIP,
      ports: [{ name: "nfd", port: 13000, targetPort: 13000 }],
    });
    const [master, worker] = [await space.until(DaemonSet, "nfd-master"), await space.until(DaemonSet, "nfd-worker")];
    expect(containerOf(master).args).toEqual([
      "--port=13000",
      "--extra-label-ns=nvidia.com",
      "--label-whitelist=$$(a)",
    ]);
    expect(containerOf(worker).args).toEqual(["--server=nfd-master:13000"]);
    expect(annotationsOf(worker)).not.toEqual(annotationsOf(oldWorker));
  });

  test("no rights go to a namespace that is not listed, or to someone else's account", async () => {
    const [unlisted, taken] = [await pack.space("nfd-unlisted"), await pack.space("nfd-taken")];
    await taken.create(ServiceAccount, "nfd-master");
    for (const one of [unlisted, taken]) await one.apply(NodeFeatureDiscovery, own);
    await space.create(NodeFeatureDiscovery, "second", { spec: own.spec });
    const refused = (text: string | RegExp) => ({ state: "Error", message: expect.stringMatching(text) });
    await unlisted.reaches(NodeFeatureDiscovery, NAME, refused("nfdNamespaces must list nfd-unlisted"));
    await taken.reaches(NodeFeatureDiscovery, NAME, refused("already exists"));
    await space.reaches(NodeFeatureDiscovery, "second", refused(NAME));
    await space.rerun(NodeFeatureDiscovery, NAME);
    expect(await subjects()).toEqual(["nfd-a"]);
    for (const one of [unlisted, taken]) expect(await one.names(DaemonSet)).toEqual([]);
    await space.delete(NodeFeatureDiscovery, "second");
    await space.gone(NodeFeatureDiscovery, "second");
  });

  test("the binding has a subject for each resource, is repaired, and goes with the last", async () => {
    const other = await pack.space("nfd-b");
    await other.apply(NodeFeatureDiscovery, own);
    await poll(subjects).toEqual(["nfd-a", "nfd-b"]);
    await space.delete(ClusterRoleBinding, "nfd-master");
    await poll(subjects).toEqual(["nfd-a", "nfd-b"]);
    await space.delete(NodeFeatureDiscovery, NAME);
    await poll(subjects).toEqual(["nfd-b"]);
    await other.delete(NodeFeatureDiscovery, NAME);
    await other.gone(NodeFeatureDiscovery, NAME);
    await poll(async () => [await subjects(), await space.get(ClusterRole, "nfd-master")]).toEqual([
      undefined,
      undefined,
    ]);
  });
}
