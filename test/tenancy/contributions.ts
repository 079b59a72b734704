import { readFile } from "node:fs/promises";
import { parse, stringify } from "yaml";
import { NodeContribution } from "../../functions/tenancy/kinds.ts";
import { ConfigMap, Secret } from "../../shared/index.ts";
import { newKeyPair, startMachine } from "./machine.ts";
import { at } from "./manifests.ts";
import { pack } from "./pack.ts";

let prepared: Promise<string> | undefined;

/** Gives the cluster what kubeadm and its operator would, and gives the public half of its SSH key. */
async function prepare() {
  const key = newKeyPair();
  const { clusters } = parse(await readFile(pack.cluster.kubeconfig, "utf8"));
  await pack.kube.create(ConfigMap, at("kube-public", "cluster-info"), {
    data: { kubeconfig: stringify({ clusters }) },
  });
  await pack.kube.create(Secret, "node-ssh-key", { stringData: { "ssh-privatekey": key.private } });
  return key.public;
}

export type Machine = Awaited<ReturnType<typeof startMachine>>;

export async function newMachine(host?: string) {
  return startMachine(pack.cluster.directory, await (prepared ??= prepare()), host);
}

export function contribute(
  name: string,
  { host, port, hostKey }: Machine,
  spec: object = {},
  annotations: object = {},
) {
  return pack.kube.create(NodeContribution, name, {
    metadata: { annotations: { "edge-net.io/ssh-host-key": hostKey, ...annotations } },
    spec: { host, port, enabled: true, ...spec },
  });
}

export async function tokensOf(name: string) {
  const secrets = await pack.kube.list(Secret, "kube-system");
  return secrets.filter(({ metadata }) => metadata.ownerReferences?.[0]?.name === name);
}
