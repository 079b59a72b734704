import { execFile } from "node:child_process";
import { join } from "node:path";
import { COMMAND } from "../support/replica.ts";

/** Runs the command in a folder to its end. It knows of no cluster and no NATS but those in `env`. */
export function runCommand(folder: string, args: string[], env: Record<string, string> = {}) {
  const options = {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: join(folder, "home"), WATCHBILL_MIRROR: "off", ...env },
  };
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, [COMMAND, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    ),
  );
}
