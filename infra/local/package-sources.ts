import { mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import which from "which";
import { describeEnding, ending, spawnTethered } from "./tether.ts";

export interface Unpacking {
  /** An empty directory that the caller removes. */
  scratch: string;
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

export interface PackageSource {
  name: string;
  /** Fetches packages without root, and returns the directories that then hold their programs. */
  unpack(packages: string[], unpacking: Unpacking): Promise<string[]>;
}

export const condaForge: PackageSource = {
  name: "conda-forge",
  async unpack(packages, { scratch, env, signal }) {
    const client = await findClient(["micromamba", "mamba", "conda"], env);
    announce(packages, condaForge);
    const prefix = join(scratch, "prefix");
    const channel = ["--override-channels", "--channel", "conda-forge"];
    await run(client, ["create", "--yes", "--prefix", prefix, ...channel, ...packages], {
      scratch,
      signal,
      // A package cache of its own means that installs share no files, and that the downloads go with the scratch.
      env: { ...env, CONDA_PKGS_DIRS: join(scratch, "downloads"), CONDA_REGISTER_ENVS: "false" },
    });
    return [join(prefix, "bin")];
  },
};

export const debian: PackageSource = {
  name: "Debian",
  async unpack(packages, unpacking) {
    const { scratch, env } = unpacking;
    const apt = await findClient(["apt-get"], env);
    const dpkgDeb = await findClient(["dpkg-deb"], env);
    announce(packages, debian);
    const settings = await writePrivateAptSettings(scratch);
    await run(apt, ["--quiet", "--config-file", settings, "update"], unpacking);
    await run(apt, ["--quiet", "--config-file", settings, "download", ...packages], unpacking);

    const root = join(scratch, "root");
    const archives = (await readdir(scratch)).filter((file) => file.endsWith(".deb"));
    for (const archive of archives) await run(dpkgDeb, ["--extract", archive, root], unpacking);
    return [join(root, "usr/sbin"), join(root, "usr/bin")];
  },
};

function announce(packages: string[], { name }: PackageSource): void {
  process.stderr.write(`Installing ${packages.join(", ")} from ${name}\n`);
}

/** Keeps the system's sources, keys and proxies, but none of its state, nor the hooks that assume root. */
async function writePrivateAptSettings(scratch: string): Promise<string> {
  await mkdir(join(scratch, "state/lists/partial"), { recursive: true });
  await mkdir(join(scratch, "cache/archives/partial"), { recursive: true });
  const file = join(scratch, "apt.conf");
  const settings = [
    `Dir::State "${join(scratch, "state")}";`,
    `Dir::State::Lists "${join(scratch, "state/lists")}";`,
    `Dir::Cache "${join(scratch, "cache")}";`,
    `Acquire::Languages "none";`,
    "#clear APT::Update::Pre-Invoke;",
    "#clear APT::Update::Post-Invoke;",
    "#clear APT::Update::Post-Invoke-Success;",
  ];
  await writeFile(file, settings.join("\n") + "\n");
  return file;
}

async function findClient(names: string[], env: NodeJS.ProcessEnv): Promise<string> {
  for (const name of names) {
    const path = await which(name, { path: env.PATH, nothrow: true });
    if (path) return path;
  }
  const wanted = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(names);
  throw new Error(`that needs ${wanted} on PATH`);
}

async function run(client: string, args: string[], { scratch, env, signal }: Unpacking): Promise<void> {
  signal?.throwIfAborted();
  const child = spawnTethered(client, args, { cwd: scratch, env, output: 2 });
  const cancel = (): void => void child.stdin?.destroy();
  signal?.addEventListener("abort", cancel);
  const status = await ending(child);
  signal?.removeEventListener("abort", cancel);
  if (status !== 0) throw new Error(`${basename(client)} ${describeEnding(status)} (its output is above)`);
}
