import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { create } from "tar";
import { ownManifest, packageRoot } from "../project/own-package.ts";

/** What `files` in package.json leaves out. Only a checkout has any of it. */
const UNSHIPPED = /^(shared|infra|functions)\/.*\.test\.ts$|^dist\/(test|\.tsbuildinfo)(\/|$)/;

/** Packs the running package again. `npm pack` would try to build it, which an installed copy cannot do. */
export async function writeOwnTarball(file: string): Promise<void> {
  const shipped = ["package.json", "README.md", "LICENSE", ...ownManifest.files.filter((path) => path[0] !== "!")];
  await mkdir(dirname(file), { recursive: true });
  await create(
    { file, cwd: packageRoot, prefix: "package", gzip: true, portable: true, filter: (path) => !UNSHIPPED.test(path) },
    shipped,
  );
}
