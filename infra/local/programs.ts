import { delimiter, join, resolve } from "node:path";
import which from "which";
import { condaForge, debian, type PackageSource } from "./package-sources.ts";
import { cacheDirectory, publish, withScratch } from "./program-cache.ts";

const ORIGINS = {
  etcd: { source: condaForge, package: "etcd=3.4" },
  "kube-apiserver": { source: condaForge, package: "kubernetes-server=1.34" },
  "kube-controller-manager": { source: condaForge, package: "kubernetes-server=1.34" },
  kubectl: { source: condaForge, package: "kubernetes-client=1.34" },
  "nats-server": { source: debian, package: "nats-server" },
} satisfies Record<string, { source: PackageSource; package: string }>;

export type ProgramName = keyof typeof ORIGINS;

export const PROGRAM_NAMES = Object.keys(ORIGINS) as ProgramName[];

export interface ProgramOptions {
  /** Supplies `PATH`, `KUBEBUILDER_ASSETS` and the place of the cache. */
  env?: NodeJS.ProcessEnv;
  /** Cancels an installation. */
  signal?: AbortSignal;
}

/** Looks in `KUBEBUILDER_ASSETS`, then on `PATH`, then in the cache. */
export async function findProgram(
  name: ProgramName,
  env: NodeJS.ProcessEnv = process.env,
): Promise<string | undefined> {
  return findIn([env.KUBEBUILDER_ASSETS, env.PATH, cachedPackage(name, env)], name);
}

/** Returns the path of each program, after installing into the cache those that are nowhere to be found. */
export async function ensurePrograms<Name extends ProgramName>(
  names: readonly Name[],
  { env = process.env, signal }: ProgramOptions = {},
): Promise<Record<Name, string>> {
  const paths = {} as Record<Name, string>;
  const lacking: Name[] = [];
  for (const name of names) {
    const found = await findProgram(name, env);
    paths[name] = found ?? join(cachedPackage(name, env), name);
    if (!found) lacking.push(name);
  }

  // A failed source does not stop the next, so that one message names everything that the user has to provide.
  const problems: string[] = [];
  for (const source of new Set(lacking.map((name) => ORIGINS[name].source))) {
    const wanted = lacking.filter((name) => ORIGINS[name].source === source);
    try {
      await install(wanted, source, env, signal);
    } catch (error) {
      signal?.throwIfAborted();
      problems.push(`Cannot install ${wanted.join(", ")} from ${source.name}: ${(error as Error).message}.`);
    }
  }
  if (problems.length > 0) {
    const advice =
      "Fix that and try again, or put your own copies on PATH or in the directory KUBEBUILDER_ASSETS names.";
    throw new Error([...problems, advice].join("\n"));
  }
  return paths;
}

async function install(
  names: ProgramName[],
  source: PackageSource,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<void> {
  const cache = cacheDirectory(env);
  const packages = [...new Set(names.map((name) => ORIGINS[name].package))];
  process.stderr.write(`Installing ${names.join(", ")} from ${source.name} into ${cache}\n`);
  await withScratch(cache, async (scratch) => {
    const directories = await source.unpack(packages, { scratch, env, signal });
    // Keeping all that came in these packages saves downloading one of them again for its other program.
    for (const name of PROGRAM_NAMES.filter((name) => packages.includes(ORIGINS[name].package))) {
      const unpacked = await findIn(directories, name);
      if (!unpacked) throw new Error(`the package ${ORIGINS[name].package} holds no ${name}`);
      await publish(unpacked, join(cachedPackage(name, env), name));
    }
  });
}

/** The version is part of the path, so that raising it here replaces what users have cached. */
function cachedPackage(name: ProgramName, env: NodeJS.ProcessEnv): string {
  return join(cacheDirectory(env), ORIGINS[name].package.replace("=", "-"));
}

async function findIn(directories: (string | undefined)[], name: string): Promise<string | undefined> {
  const found = await which(name, { path: directories.filter(Boolean).join(delimiter), nothrow: true });
  return found ? resolve(found) : undefined;
}
