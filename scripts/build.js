// Takes a checkout from nothing to a runnable dist/. It runs before any dependency is there, hence plain JavaScript.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { dependenciesAreCurrent } from "./dependencies.js";
import { run } from "./run.js";

const { values: flags } = parseArgs({ options: { "no-check": { type: "boolean" } } });
process.chdir(join(import.meta.dirname, ".."));

if (!dependenciesAreCurrent()) {
  process.stderr.write("Installing dependencies with npm ci\n");
  // Scripts would start this build again. The other two undo what `npm install --global` and `npm pack` pass down.
  await run("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-global", "--no-dry-run"]);
}

const compiler = "node_modules/typescript/bin/tsc";
// Build mode returns at once when no source has changed, but would miss new types in a dependency.
const mode = flags["no-check"] ? ["--build", "--noCheck"] : ["--project"];
await run(process.execPath, [compiler, ...mode, "tsconfig.build.json"]);

const { bin, pages = [] } = JSON.parse(readFileSync("package.json", "utf8"));
for (const page of pages) {
  if (!flags["no-check"]) await run(process.execPath, [compiler, "--project", page]);
  const { build } = await import("esbuild");
  await build({
    entryPoints: ["index.html", "icon.svg", "main.tsx", "main.css"].map((file) => `./${page}/${file}`),
    outdir: join("dist", page),
    loader: { ".html": "copy", ".svg": "copy" },
    format: "esm",
    bundle: true,
    minify: true,
  });
}
for (const command of Object.values(bin)) chmodSync(command, 0o755);
