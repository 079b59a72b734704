import { run } from "./run.ts";
import { items, kubectl, target } from "./target.ts";

/** The pods of a service, or of the platform (`system`), that are not on their way out. */
export async function podsOf(service: string, role?: string) {
  const labels = [`watchbill.dev/service=${service}`, ...(role ? [`watchbill.dev/role=${role}`] : [])];
  const pods = await items(`pods --all-namespaces --field-selector=status.phase=Running --selector=${labels}`);
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}

export const addressOf = ({ metadata }: any) => `--namespace=${metadata.namespace} ${metadata.name}`;

/** Changes if any of these pods is replaced or restarted. */
export async function incarnationsOf(service: string, role?: string) {
  return (await podsOf(service, role)).map(({ metadata, status }) => ({
    name: metadata.name,
    containers: status.containerStatuses.map(({ containerID }: any) => containerID),
  }));
}

/** On our own node this is SIGKILL. Elsewhere the kubelet sends SIGTERM first, and waits a second or two. */
export async function kill(pod: any) {
  for (const { containerID } of target.isOwnNode ? pod.status.containerStatuses : []) {
    await run("ctr", ["--namespace=k8s.io", "tasks", "kill", "--signal=KILL", containerID.split("//")[1]]);
  }
  await kubectl(`delete pod ${addressOf(pod)} --grace-period=0 --force`);
}

export function logOf(pod: any, ...flags: string[]) {
  return kubectl(["logs", ...addressOf(pod).split(" "), "--all-containers", ...flags]);
}

/** What a failed deploy leaves to go by, since the cluster may be gone by the time anyone looks. */
export async function describeTrouble() {
  const pods = await items("pods --all-namespaces --selector=watchbill.dev/service");
  const logs = pods.map(async (pod) => `--- ${addressOf(pod)}\n${await logOf(pod, "--tail=15").catch(String)}`);
  return [await kubectl("get pods --all-namespaces"), ...(await Promise.all(logs))].join("\n");
}
