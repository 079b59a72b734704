import { mkdir, mkdtemp, open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

const SCRATCH_PREFIX = "installing-";
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/** Where installed programs are kept, for every checkout and project of this user. */
export function cacheDirectory(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.WATCHBILL_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "watchbill"));
}

/** Lends a directory of its own to one installation. It lies in the cache, so that a rename out of it is atomic. */
export async function withScratch(cache: string, install: (scratch: string) => Promise<void>): Promise<void> {
  await mkdir(cache, { recursive: true });
  await removeAbandonedScratch(cache);
  const scratch = await mkdtemp(join(cache, SCRATCH_PREFIX));
  try {
    await install(scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Others see the whole program or none, also after a power cut. Of concurrent installs, the last replaces its twin. */
export async function publish(unpacked: string, destination: string): Promise<void> {
  const program = await realpath(unpacked);
  const file = await open(program);
  await file.sync().finally(() => file.close());
  await mkdir(dirname(destination), { recursive: true });
  await rename(program, destination);
}

async function removeAbandonedScratch(cache: string): Promise<void> {
  for (const entry of await readdir(cache)) {
    if (!entry.startsWith(SCRATCH_PREFIX)) continue;
    const path = join(cache, entry);
    // A concurrent installation may finish, and remove its directory, at any moment.
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
  }
}
