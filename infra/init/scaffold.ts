import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { stringify } from "yaml";
import { ownManifest, packageRoot } from "../project/own-package.ts";

const TEMPLATE = join(packageRoot, "template");
/** The template is a working project of this name. */
const TEMPLATE_NAME = /\bshop\b/g;
/** npm leaves a file called .gitignore out of a package. */
const RENAMED: Record<string, string> = { gitignore: ".gitignore" };

/** The files of a new project, by their paths in it. `watchbill` is where npm finds this package. */
export async function projectFiles(name: string, watchbill: string): Promise<Map<string, string>> {
  const files = new Map([["package.json", `${JSON.stringify(manifestOf(name, watchbill), undefined, 2)}\n`]]);
  for (const entry of await readdir(TEMPLATE, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const source = join(entry.parentPath, entry.name);
    const path = relative(TEMPLATE, source);
    const text = (await readFile(source, "utf8")).replace(TEMPLATE_NAME, name);
    // A name such as 2024 needs quotes.
    files.set(RENAMED[path] ?? path, text.replace(`service: ${name}\n`, stringify({ service: name })));
  }
  return files;
}

export async function writeProjectFiles(folder: string, files: Map<string, string>): Promise<void> {
  for (const [path, text] of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text, { flag: "wx" });
  }
}

function manifestOf(name: string, watchbill: string): object {
  const ranges = { ...ownManifest.dependencies, ...ownManifest.devDependencies };
  const asOurs = (...names: string[]): object => Object.fromEntries(names.map((each) => [each, ranges[each]]));
  return {
    name,
    private: true,
    type: "module",
    scripts: { start: "exec watchbill dev", test: "tsc && vitest run" },
    dependencies: { watchbill, ...asOurs("zod") },
    devDependencies: asOurs("@types/node", "typescript", "vitest"),
  };
}
