import { execFileSync } from "node:child_process";
import { closeSync, constants, existsSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * Claims a directory, and returns the function that gives it up.
 *
 * The claim is a named pipe held open for reading. The kernel drops it when its holder dies, so unlike a pid file or
 * a heartbeat it is not fooled by a crash, a reused pid or a suspended process.
 */
export function lockDirectory(directory: string): () => void {
  const pipe = join(directory, "lock");
  const pidFile = join(directory, "lock.pid");
  if (!existsSync(pipe)) execFileSync("mkfifo", ["-m", "600", pipe]);
  if (hasReader(pipe)) {
    const holder = existsSync(pidFile) ? `process ${readFileSync(pidFile, "utf8")}` : "another process";
    throw new Error(`${directory} is in use by ${holder}. Stop that one first, or use another directory.`);
  }
  const held = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
  writeFileSync(pidFile, String(process.pid));
  return () => {
    rmSync(pidFile, { force: true });
    rmSync(pipe, { force: true });
    closeSync(held);
  };
}

function hasReader(pipe: string): boolean {
  try {
    closeSync(openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENXIO") return false;
    throw error;
  }
}
