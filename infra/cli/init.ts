import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { PLATFORM } from "../deploy/manifests/objects.ts";
import { writeOwnTarball } from "../init/own-tarball.ts";
import { projectFiles, writeProjectFiles } from "../init/scaffold.ts";
import { packageVersion } from "../project/own-package.ts";
import { serviceName } from "../project/schema-parts.ts";
import { printable, shellQuote } from "./terminal.ts";

const TARBALL = `vendor/watchbill-${packageVersion}.tgz`;

export interface InitFlags {
  name?: string;
  from?: string;
  install: boolean;
}

export async function init(path: string, flags: InitFlags): Promise<void> {
  const folder = resolve(path);
  const name = flags.name ?? basename(folder);
  const mistake = serviceName.safeParse(name).error?.issues[0]?.message;
  if (mistake) throw new Error(`"${printable(name)}" cannot name a service: expected ${mistake}; give one with --name`);
  if (name === PLATFORM) throw new Error(`"${name}" is the platform's name; give the service another with --name`);

  const files = await projectFiles(name, flags.from ?? `file:${TARBALL}`);
  // A repository that was just made often has these two.
  for (const kept of ["README.md", ".gitignore"].filter((file) => existsSync(join(folder, file)))) {
    console.error(`Keeping your ${kept}.${kept === ".gitignore" ? " It should list node_modules/." : ""}`);
    files.delete(kept);
  }
  const taken = [...files.keys(), TARBALL].filter((file) => existsSync(join(folder, file)));
  if (taken.length > 0) throw new Error(`${folder} already has ${taken.join(", ")}; choose a new folder`);
  await writeProjectFiles(folder, files);
  if (!flags.from) await writeOwnTarball(join(folder, TARBALL));
  if (flags.install) await installDependencies(folder);

  const enter = relative(".", folder);
  const steps = [enter && `cd ${shellQuote(enter)}`, !flags.install && "npm install", "npm start", "npm test"];
  console.log(`\nCreated ${name}. Next:\n\n${steps.flatMap((step) => (step ? `  ${step}\n` : [])).join("")}`);
}

async function installDependencies(folder: string): Promise<void> {
  console.error("Installing dependencies with npm");
  const npm = spawn("npm", ["install", "--include=dev", "--no-audit", "--no-fund"], { cwd: folder, stdio: "inherit" });
  const [code] = (await once(npm, "exit").catch(() => [])) as [number?];
  if (code !== 0) throw new Error(`the project is written, but npm failed; run "npm install" in ${folder}`);
}
