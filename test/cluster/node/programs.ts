import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import which from "which";
import { condaForge, debian, type PackageSource } from "../../../infra/local/package-sources.ts";
import { cacheDirectory, withScratch } from "../../../infra/local/program-cache.ts";
import { ensurePrograms, PROGRAM_NAMES } from "../../../infra/local/programs.ts";
import "../../local/no-downloads.ts";

export const CNI_PLUGINS = "/usr/lib/cni";

/** These need libraries and helpers all over the system, so installing them is left to its owner. */
const SYSTEM_PACKAGES = {
  buildah: "buildah",
  busybox: "busybox-static",
  containerd: "containerd",
  ip: "iproute2",
  iptables: "iptables",
  runc: "runc",
  unshare: "util-linux",
  [join(CNI_PLUGINS, "bridge")]: "containernetworking-plugins",
};

const CACHED_PACKAGES = {
  coredns: [condaForge, "coredns=1"],
  "docker-registry": [debian, "docker-registry"],
  kubelet: [condaForge, "kubernetes-node=1.34"],
  "kube-proxy": [condaForge, "kubernetes-node=1.34"],
  "kube-scheduler": [condaForge, "kubernetes-server=1.34"],
  node: [condaForge, "nodejs=24"],
} as const;

export type NodePrograms = Awaited<ReturnType<typeof ensureNodePrograms>>;

/** Gives the path of each program. It installs what it can into the cache, and otherwise says what is missing. */
export async function ensureNodePrograms() {
  if (process.platform !== "linux" || process.getuid?.() !== 0) {
    throw new Error("The one-node cluster needs Linux and root. To use another, set WATCHBILL_TEST_KUBECONFIG.");
  }
  const missing = Object.entries(SYSTEM_PACKAGES).filter(([program]) => !which.sync(program, { nothrow: true }));
  if (missing.length > 0) {
    const [programs, packages] = [missing.map(([program]) => program), missing.map(([, name]) => name)];
    throw new Error(`The one-node cluster lacks ${programs.join(", ")}. Run: apt-get install ${packages.join(" ")}`);
  }
  const cached = {} as Record<keyof typeof CACHED_PACKAGES, string>;
  for (const [program, [source, spec]] of Object.entries(CACHED_PACKAGES)) {
    cached[program as keyof typeof cached] = join(await ensureEnvironment(source, spec), "bin", program);
  }
  return { ...(await ensurePrograms(PROGRAM_NAMES)), ...cached };
}

/** The whole environment is kept, since Node needs the libraries beside it. */
async function ensureEnvironment(source: PackageSource, spec: string) {
  const cache = cacheDirectory();
  const environment = join(cache, `environment-${spec.replace("=", "-")}`);
  if (existsSync(environment)) return environment;
  await withScratch(cache, async (scratch) => {
    const [programs] = await source.unpack([spec], { scratch, env: process.env }).catch((error: Error) => {
      throw new Error(`Cannot install ${spec} from ${source.name}: ${error.message}.`);
    });
    await rename(dirname(programs!), environment);
  });
  return environment;
}
