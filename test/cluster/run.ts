import { execFile, spawn, type ExecFileOptions } from "node:child_process";
import { promisify } from "node:util";
import { ending } from "../../infra/local/tether.ts";

/** Runs a program to its end and gives its standard output. A failure rejects with all that it printed. */
export async function run(program: string, args: string[], options: ExecFileOptions & { stdin?: string } = {}) {
  const running = promisify(execFile)(program, args, { maxBuffer: Infinity, ...options, encoding: "utf8" });
  // If it fails before reading its input, its own message says more than the broken pipe.
  running.child.stdin?.on("error", () => {}).end(options.stdin);
  try {
    return (await running).stdout;
  } catch (error: any) {
    throw new Error(`${error.message}${error.stdout}`);
  }
}

/** Lends the terminal to a program, and gives its exit code. Ctrl-C is left to it, so that we can clean up after it. */
export async function runInForeground([program, ...args]: string[], env: NodeJS.ProcessEnv = process.env) {
  const child = spawn(program!, args, { stdio: "inherit", env });
  process.on("SIGINT", () => {});
  // unshare would sit out a SIGTERM.
  process.on("SIGTERM", () => child.kill("SIGKILL"));
  const status = await ending(child);
  return typeof status === "number" ? status : 1;
}
