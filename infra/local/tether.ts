import { spawn, type ChildProcess, type SpawnOptions } from "node:child_process";

// The shell becomes the program, so the pid and exit status are the program's own. A subshell stays behind, reading a
// pipe that only we hold. However we end, the kernel closes that pipe, and the subshell kills the process group.
const RUN_UNTIL_INPUT_CLOSES = `
exec 3<&0 </dev/null
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
exec "$@" 3<&-
`;

export interface TetherOptions {
  /** The file descriptor that takes both standard output and standard error. */
  output: number;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/**
 * Starts a program that cannot outlive this process, even if this one gets SIGKILL; nor can its children outlive it.
 * It has a session of its own, so the terminal's Ctrl-C does not reach it.
 */
export function spawnTethered(program: string, args: string[], { output, cwd, env }: TetherOptions): ChildProcess {
  return tether([program, ...args], { cwd, env, stdio: ["pipe", output, output] });
}

/** The same for a Node module, with pipes for its output and a channel for messages. */
export function forkTethered(module: string, args: string[], env: NodeJS.ProcessEnv): ChildProcess {
  // The shell has a use for descriptor 3.
  const stdio: SpawnOptions["stdio"] = ["pipe", "pipe", "pipe", "ignore", "ipc"];
  return tether([process.execPath, ...process.execArgv, module, ...args], { env, stdio, serialization: "advanced" });
}

function tether(command: string[], options: SpawnOptions): ChildProcess {
  return spawn("/bin/sh", ["-c", RUN_UNTIL_INPUT_CLOSES, "watchbill-tether", ...command], {
    ...options,
    detached: true,
  });
}

/** Resolves, once the child has gone, to its exit code or the name of the signal that ended it. */
export function ending(child: ChildProcess): Promise<number | string> {
  return new Promise((resolve) => {
    child.once("exit", (code, signal) => resolve(code ?? String(signal)));
    child.once("error", (error) => resolve(error.message));
  });
}

export function describeEnding(ending: number | string): string {
  return typeof ending === "number" ? `exited with code ${ending}` : `was ended by ${ending}`;
}
