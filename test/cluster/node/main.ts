// Runs inside new namespaces: starts a one-node cluster in DIRECTORY, and runs COMMAND beside it.
import { delimiter, dirname, join } from "node:path";
import { startControlPlane } from "../../../infra/local/control-plane.ts";
import { startGroup } from "../../../infra/local/server-group.ts";
import { run, runInForeground } from "../run.ts";
import { NODE_ADDRESS, prepareHost } from "./host.ts";
import { ensureNodePrograms } from "./programs.ts";
import { REGISTRY, startRegistry } from "./registry.ts";
import { buildStandIns, STAND_INS } from "./stand-in-images.ts";
import { prepareVolumes } from "./volumes.ts";
import { ctr, startContainerd, startWorkers } from "./workers.ts";

const [directory = "", ...command] = process.argv.slice(2);
const programs = await ensureNodePrograms();
await prepareHost(directory);

const cluster = await startGroup({ directory, onCrash: (error) => console.error(error.message) }, async (group) => {
  await startContainerd(group);
  await startRegistry(group, programs["docker-registry"]);
  const [{ kubeconfig }] = await Promise.all([
    startControlPlane(group, {
      etcdProgram: programs.etcd,
      apiServerProgram: programs["kube-apiserver"],
      controllerManagerProgram: programs["kube-controller-manager"],
      address: NODE_ADDRESS,
      apiServerArgs: [
        "--endpoint-reconciler-type=lease",
        // As on OpenShift. It asks more of the generated roles.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
      ],
      controllerManagerArgs: [],
    }),
    buildStandIns(directory, programs),
  ]);
  const { kubelet } = await startWorkers(group, programs, kubeconfig);

  const own = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
  await run(programs.kubectl, [...own, "create", "-f", "-"], {
    stdin: JSON.stringify(await prepareVolumes(directory)),
  });
  await run(programs.kubectl, [...own, "wait", "--for=condition=Ready", `node/${NODE_ADDRESS}`, "--timeout=90s"]);
  return { kubeconfig, kubelet };
});

process.exitCode = await runInForeground(command, {
  ...process.env,
  PATH: [dirname(programs.kubectl), process.env.PATH].join(delimiter),
  KUBECONFIG: cluster.kubeconfig,
  WATCHBILL_TEST_KUBECONFIG: cluster.kubeconfig,
  WATCHBILL_TEST_OWN_NODE: "true",
  WATCHBILL_TEST_IMAGE: `${REGISTRY}/watchbill`,
  WATCHBILL_TEST_BASE_IMAGE: STAND_INS.node,
  WATCHBILL_TEST_NATS_IMAGE: STAND_INS.nats,
});

// The containers would end with the namespaces, but leave their control groups behind.
await cluster.kubelet.stop();
const tasks = (await ctr("tasks", "list", "--quiet")).split("\n").filter(Boolean);
if (tasks.length > 0) await ctr("tasks", "delete", "--force", ...tasks).catch(() => {});
await cluster.stop();
