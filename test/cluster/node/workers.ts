import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Probe } from "../../../infra/local/readiness.ts";
import type { StartingGroup } from "../../../infra/local/server-group.ts";
import { run } from "../run.ts";
import { BRIDGE, NODE_ADDRESS, POD_NETWORK } from "./host.ts";
import { CNI_PLUGINS, type NodePrograms } from "./programs.ts";
import { REGISTRY } from "./registry.ts";
import { STAND_INS } from "./stand-in-images.ts";

// It is the default, which is free because the node has a /run of its own.
const CONTAINERD_SOCKET = "/run/containerd/containerd.sock";
const stopWithinMs = 2_000;

export const ctr = (...args: string[]) => run("ctr", ["--namespace", "k8s.io", ...args]);

const answers =
  (url: string): Probe =>
  async (signal) =>
    (await fetch(url, { signal })).ok;

async function writeConfig({ directory }: StartingGroup, name: string, text: string) {
  await writeFile(join(directory, name), text);
  return join(directory, name);
}

export async function startContainerd(group: StartingGroup) {
  const ipam = { type: "host-local", subnet: POD_NETWORK };
  const plugins = [{ type: "bridge", bridge: BRIDGE, isDefaultGateway: true, hairpinMode: true, ipam }];
  await writeConfig(group, "pods.conflist", JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins }));
  const config = `
    version = 2
    root = ${JSON.stringify(join(group.directory, "containerd"))}
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${STAND_INS.pause}"
    registry.mirrors."${REGISTRY}".endpoint = ["http://${REGISTRY}"]
    restrict_oom_score_adj = true
    cni = { bin_dir = "${CNI_PLUGINS}", conf_dir = ${JSON.stringify(group.directory)} }
  `;
  await group.start({
    name: "containerd",
    program: "containerd",
    args: ["--config", await writeConfig(group, "containerd.toml", config)],
    isReady: async () => Boolean(await ctr("version")),
    stopWithinMs,
  });
}

/** Starts all that turns a control plane and containerd into a node with Services and DNS. */
export async function startWorkers(group: StartingGroup, programs: NodePrograms, kubeconfig: string) {
  const kubeletConfig = stringify({
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    // The disk is the machine's, and may be nearly full of other things.
    imageGCHighThresholdPercent: 100,
    evictionHard: { "nodefs.available": "0%" },
    podLogsDir: join(group.directory, "pod-logs"),
    clusterDNS: [NODE_ADDRESS],
    clusterDomain: "cluster.local",
    resolvConf: "",
  });
  const corefile = `.:53 {
    bind ${NODE_ADDRESS}
    ready 127.0.0.1:8181
    kubernetes cluster.local {
      kubeconfig ${kubeconfig} watchbill-local
    }
  }\n`;
  const identity = [`--kubeconfig=${kubeconfig}`, `--hostname-override=${NODE_ADDRESS}`];
  const servers = [
    {
      name: "kubelet",
      args: [
        ...identity,
        `--config=${await writeConfig(group, "kubelet.yaml", kubeletConfig)}`,
        `--root-dir=${join(group.directory, "kubelet")}`,
        `--node-ip=${NODE_ADDRESS}`,
      ],
      isReady: answers("http://127.0.0.1:10248/healthz"),
    },
    {
      name: "kube-scheduler",
      args: [`--kubeconfig=${kubeconfig}`, "--leader-elect=false", "--secure-port=0"],
      isReady: async () => true,
    },
    {
      name: "kube-proxy",
      args: [
        ...identity,
        `--cluster-cidr=${POD_NETWORK}`,
        // Zero leaves the kernel's settings alone.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
      ],
      isReady: answers("http://127.0.0.1:10256/healthz"),
    },
    {
      name: "coredns",
      args: ["-conf", await writeConfig(group, "Corefile", corefile)],
      isReady: answers("http://127.0.0.1:8181/ready"),
    },
  ] as const;
  const [kubelet] = await Promise.all(
    servers.map(({ name, args, isReady }) =>
      group.start({ name, program: programs[name], args: [...args], isReady, stopWithinMs }),
    ),
  );
  return { kubelet: kubelet! };
}
