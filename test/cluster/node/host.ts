import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../run.ts";

export const BRIDGE = "cni0";
export const NODE_ADDRESS = "10.244.0.1";
export const POD_NETWORK = "10.244.0.0/24";

/** The kubelet, containerd and buildah write to these whatever they are told. */
const SHARED_DIRECTORIES = ["/run", "/var/lib", "/var/log"];

/** The kubelet would set these for the whole machine, unless it finds them so. */
const KERNEL_SETTINGS = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
};

/** Turns new network and mount namespaces into a node's machine, and keeps the real one as it is. */
export async function prepareHost(directory: string) {
  const ip = (command: string) => run("ip", command.split(" "));
  await ip("link set lo up");
  // Without an address of its own, a bridge changes it as pods come and go.
  await ip(`link add ${BRIDGE} address 02:00:00:00:00:01 up type bridge`);
  await ip(`address add ${NODE_ADDRESS}/24 dev ${BRIDGE}`);
  await ip(`route add default dev ${BRIDGE}`);

  for (const path of SHARED_DIRECTORIES) await run("mount", ["--types", "tmpfs", "tmpfs", path]);
  await mkdir(join(directory, "kernel"));
  for (const [setting, value] of Object.entries(KERNEL_SETTINGS)) {
    const standIn = join(directory, "kernel", setting.replace("/", "."));
    await writeFile(standIn, `${value}\n`);
    await run("mount", ["--bind", standIn, join("/proc/sys", setting)]);
  }
}
