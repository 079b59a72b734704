import { delimiter, join, resolve } from "node:path";
import which from "which";
import { messageOf } from "../../shared/index.ts";
import { condaForge, debian, type PackageSource } from "./package-sources.ts";
import { cacheDirectory, publish, withScratch } from "./program-cache.ts";
import { releaseOf, type Platform } from "./releases.ts";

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
  /** Supplies `PATH`, `KUBEBUILDER_ASSETS`, the place of the cache, the mirror and proxies. */
  env?: NodeJS.ProcessEnv;
  platform?: Platform;
  /** Cancels an installation. */
  signal?: AbortSignal;
}

export type ClusterPrograms = Record<Exclude<ProgramName, "kube-controller-manager">, string> & {
  "kube-controller-manager"?: string;
};

/** Looks in `KUBEBUILDER_ASSETS`, then on `PATH`, then in the cache. */
export async function findProgram(
  name: ProgramName,
  env: NodeJS.ProcessEnv = process.env,
  platform: Platform = process,
): Promise<string | undefined> {
  const release = releaseOf(name, platform);
  const downloaded = release && join(cacheDirectory(env), release.id);
  return findIn([env.KUBEBUILDER_ASSETS, env.PATH, cachedPackage(name, env), downloaded], name);
}

/**
 * Returns the path of each program, after installing into the cache those that are nowhere to be found: from a package
 * if that works, and else from its makers' release.
 */
export async function ensurePrograms<Name extends ProgramName>(
  names: readonly Name[],
  { env = process.env, platform = process, signal }: ProgramOptions = {},
): Promise<Record<Name, string>> {
  const paths = {} as Record<Name, string>;
  async function lacking(): Promise<Name[]> {
    for (const name of names) paths[name] ||= (await findProgram(name, env, platform)) ?? "";
    return names.filter((name) => !paths[name]);
  }
  // A failure does not stop the next attempt, so that one message names everything that the user has to provide.
  const problems: { wanted: Name[]; text: string }[] = [];
  async function attempt(wanted: Name[], from: string, install: () => Promise<void>): Promise<void> {
    await install().catch((error: unknown) => {
      signal?.throwIfAborted();
      const text = `Cannot install ${wanted.join(", ")} from ${from}: ${messageOf(error)}`;
      problems.push({ wanted, text: text.replace(/(?<!\?)$/, ".") });
    });
  }

  const unfound = await lacking();
  for (const source of new Set(unfound.map((name) => ORIGINS[name].source))) {
    const wanted = unfound.filter((name) => ORIGINS[name].source === source);
    await attempt(wanted, source.name, () => installPackages(wanted, source, env, signal));
  }
  const unpackaged = await lacking();
  const urlOf = (name: Name): string | undefined => releaseOf(name, platform)?.url;
  for (const url of new Set(unpackaged.map(urlOf))) {
    const wanted = unpackaged.filter((name) => urlOf(name) === url);
    await attempt(wanted, "a release", () => installRelease(wanted[0]!, platform, env, signal));
  }

  const missing = await lacking();
  if (missing.length === 0) return paths;
  const reasons = problems.filter(({ wanted }) => wanted.some((name) => missing.includes(name)));
  const advice = "Fix that and try again, or put your own copies on PATH or in the directory KUBEBUILDER_ASSETS names.";
  throw new Error([...reasons.map(({ text }) => text), advice].join("\n"));
}

/** Where the controller manager has no release, as on macOS, a cluster does without it unless it is at hand. */
export async function ensureClusterPrograms(
  controllers: boolean,
  options: ProgramOptions = {},
): Promise<ClusterPrograms> {
  const { env = process.env, platform = process } = options;
  const manager = "kube-controller-manager";
  if (controllers && releaseOf(manager, platform)) return ensurePrograms(PROGRAM_NAMES, options);
  const programs = await ensurePrograms(
    PROGRAM_NAMES.filter((name) => name !== manager),
    options,
  );
  return { ...programs, [manager]: controllers ? await findProgram(manager, env, platform) : undefined };
}

async function installPackages(
  names: ProgramName[],
  source: PackageSource,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<void> {
  const packages = [...new Set(names.map((name) => ORIGINS[name].package))];
  await withScratch(cacheDirectory(env), async (scratch) => {
    const directories = await source.unpack(packages, { scratch, env, signal });
    // Keeping all that came in these packages saves downloading one of them again for its other program.
    for (const name of PROGRAM_NAMES.filter((name) => packages.includes(ORIGINS[name].package))) {
      const unpacked = await findIn(directories, name);
      if (!unpacked) throw new Error(`the package ${ORIGINS[name].package} holds no ${name}`);
      await publish(unpacked, join(cachedPackage(name, env), name));
    }
  });
}

async function installRelease(
  name: ProgramName,
  platform: Platform,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<void> {
  const release = releaseOf(name, platform);
  if (!release) throw new Error(`there is none for ${platform.platform} on ${platform.arch}`);
  const { unpackRelease } = await import("./release-download.ts");
  const cache = cacheDirectory(env);
  await withScratch(cache, async (scratch) => {
    const directory = await unpackRelease(release, { scratch, env, signal });
    for (const program of release.programs) await publish(join(directory, program), join(cache, release.id, program));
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
