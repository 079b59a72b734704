import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, readFile, stat, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { temporaryDirectory, writeFiles } from "./sandbox.ts";

const repository = join(import.meta.dirname, "../..");

const COMMAND = `
declare const process: any;
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => (console.log(signal), process.exit(0)));
console.log(process.argv.slice(2).join(" "));
setTimeout(() => {}, 30_000);
`;

/** A clone with the real scripts around a tiny command. Its one dependency is a link to our compiler. */
async function freshClone(command = COMMAND) {
  const clone = await temporaryDirectory();
  const { scripts, bin } = JSON.parse(await readFile(join(repository, "package.json"), "utf8"));
  const compilerOptions = { rootDir: ".", outDir: "dist", types: [], skipLibCheck: true, incremental: true };
  await cp(join(repository, "scripts"), join(clone, "scripts"), { recursive: true });
  await writeFiles(clone, {
    "package.json": JSON.stringify({ type: "module", scripts, bin, devDependencies: { typescript: "file:compiler" } }),
    "compiler/package.json": JSON.stringify({ name: "typescript", version: "1.0.0" }),
    "tsconfig.build.json": JSON.stringify({ compilerOptions, include: ["infra"] }),
    "infra/cli/main.ts": command,
  });
  await symlink(join(repository, "node_modules/typescript/bin"), join(clone, "compiler/bin"));
  await npm(clone, "install", "--package-lock-only", "--ignore-scripts");
  return clone;
}

const env = { ...process.env, npm_config_offline: "true", npm_config_audit: "false" };
const npm = (cwd, ...args) => promisify(execFile)("npm", args, { cwd, env });

test("a build installs dependencies only when the lockfile asks for others, and the command is executable", async () => {
  const clone = await freshClone();
  expect((await npm(clone, "run", "build")).stderr).toContain("npm ci");
  expect((await stat(join(clone, "dist/infra/cli/main.js"))).mode & 0o111).toBe(0o111);
  expect((await npm(clone, "run", "build")).stderr).not.toContain("npm ci");

  await writeFiles(clone, { "compiler/package.json": JSON.stringify({ name: "typescript", version: "2.0.0" }) });
  const lockfile = await readFile(join(clone, "package-lock.json"), "utf8");
  await writeFiles(clone, { "package-lock.json": lockfile.replaceAll("1.0.0", "2.0.0") });
  expect((await npm(clone, "run", "build")).stderr).toContain("npm ci");
});

test("a type error fails the build, even after a quick build has passed over it", async () => {
  const clone = await freshClone(`const count: number = "three"; console.log(count);`);
  expect((await npm(clone, "start")).stdout).toContain("three");
  await expect(npm(clone, "run", "build")).rejects.toThrow("TS2322");
});

test.each([
  { signal: "SIGINT", target: "its process group", sign: -1 },
  { signal: "SIGTERM", target: "npm alone", sign: 1 },
])("npm start passes on arguments, and $signal sent to $target", async ({ signal, sign }) => {
  const cwd = await freshClone(COMMAND);
  const started = spawn("npm", ["start", "--silent", "--", "--port", "1"], { cwd, env, detached: true });
  onTestFinished(() => void started.kill());
  let output = "";
  started.stdout.on("data", (chunk) => (output += chunk));
  await expect.poll(() => output).toBe("dev --port 1\n");
  process.kill(sign * started.pid, signal);
  await once(started, "close");
  expect(output).toContain(signal);
});
