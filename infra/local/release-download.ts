import { chmod, lstat, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { extract } from "tar";
import { progressLine } from "../cli/terminal.ts";
import { download } from "../http/download.ts";
import type { Unpacking } from "./package-sources.ts";
import type { Release } from "./releases.ts";

const MEGABYTE = 1_000_000;
const LARGEST_RELEASE = 1000 * MEGABYTE;

/** Downloads and verifies a release, and only then unpacks it. Gives the directory that holds its programs. */
export async function unpackRelease(release: Release, { scratch, env, signal }: Unpacking): Promise<string> {
  const { algorithm, programs, folder } = release;
  const [url, checksumUrl] = [mirrored(release.url, env), mirrored(release.checksumUrl, env)];
  const name = basename(url);
  const [file, checksumFile] = [join(scratch, name), join(scratch, "checksums")];
  process.stderr.write(`Downloading ${url}\n`);

  await download(checksumUrl, checksumFile, { env, signal, algorithm, maxBytes: MEGABYTE });
  const expected = checksumIn(await readFile(checksumFile, "utf8"), name);
  if (!expected) throw new Error(`${checksumUrl} holds no checksum of ${name}`);
  const progress = progressLine();
  const onProgress = (bytes: number, total?: number): void =>
    progress.show(() => `${name}: ${megabytes(bytes)}${total ? ` of ${megabytes(total)}` : ""} MB`);
  const options = { env, signal, algorithm, maxBytes: LARGEST_RELEASE, onProgress };
  const actual = await download(url, file, options).finally(() => progress.clear());
  if (actual !== expected) throw new Error(`${url} does not match its published checksum, and was thrown away`);

  const directory = join(scratch, folder ?? "");
  if (folder) {
    const members = programs.map((program) => `${folder}/${program}`);
    await extract({ file, cwd: scratch, strict: true, preserveOwner: false }, members);
  }
  for (const program of programs) {
    const stats = await lstat(join(directory, program)).catch(() => undefined);
    if (!stats?.isFile()) throw new Error(`${url} holds no ${program}`);
    await chmod(join(directory, program), 0o755);
  }
  return directory;
}

/** A mirror has each host as a folder. */
function mirrored(url: string, { WATCHBILL_MIRROR: mirror }: NodeJS.ProcessEnv): string {
  if (!mirror) return url;
  if (mirror === "off") throw new Error("WATCHBILL_MIRROR is off");
  if (!/^https?:\/\/[^@?#]+$/.test(mirror) || !URL.canParse(mirror)) {
    throw new Error('WATCHBILL_MIRROR must be "off", or an http or https URL with no password or query');
  }
  return url.replace("https://", () => `${mirror.replace(/\/+$/, "")}/`);
}

function checksumIn(text: string, name: string): string | undefined {
  const lines = text.trim().split("\n");
  for (const line of lines) {
    const [, hash, file] = /^([0-9a-f]{64,128})(?:\s+\*?(.+))?$/i.exec(line.trim()) ?? [];
    if (hash && (file ? basename(file) === name : lines.length === 1)) return hash.toLowerCase();
  }
  return undefined;
}

function megabytes(bytes: number): number {
  return Math.round(bytes / MEGABYTE);
}
