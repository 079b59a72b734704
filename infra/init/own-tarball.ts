import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { create } from "tar";
import { ownManifest, packageRoot } from "../project/own-package.ts";

const GLOB: Record<string, string> = { "**/": "(.*/)?", "*": "[^/]*", "{": "(", ",": "|", "}": ")", ".": "\\." };
const UNSHIPPED = ownManifest.files
  .filter((entry) => entry.startsWith("!"))
  .map((entry) => new RegExp(`^${entry.slice(1).replace(/\*\*\/|[*{,}.]/g, (part) => GLOB[part]!)}(/|$)`));

/** Packs the running package again. `npm pack` would try to build it, which an installed copy cannot do. */
export async function writeOwnTarball(file: string): Promise<void> {
  const shipped = ["package.json", "README.md", "LICENSE", ...ownManifest.files.filter((path) => path[0] !== "!")];
  await mkdir(dirname(file), { recursive: true });
  await create({ file, cwd: packageRoot, prefix: "package", gzip: true, portable: true, filter: isShipped }, shipped);
}

/** Whether no `!` entry of `files` in package.json leaves a path out. Only a checkout has any such. */
export function isShipped(path: string): boolean {
  return !UNSHIPPED.some((pattern) => pattern.test(path));
}
