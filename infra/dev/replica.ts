import { fork, type ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { printable } from "../cli/terminal.ts";

const STOP_WITHIN_MS = 3000;

export interface Replica {
  /** Resolves when every loop works, or the process has ended. */
  ready: Promise<void>;
  /** Resolves when the process ends, to whether starting it again might help. */
  ended: Promise<boolean>;
  stop(): Promise<void>;
}

/** Starts `watchbill run` as a child, so that new code gets a new process and a crash spares the cluster. */
export function startReplica(args: string[], env: Record<string, string>): Replica {
  const child: ChildProcess = fork(new URL("../cli/main.js", import.meta.url), ["run", ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit", "ipc"],
    // Out of the terminal's reach, so that it can hand over before its servers go.
    detached: true,
  });
  if (child.stdout) createInterface(child.stdout).on("line", (line) => console.log(readable(line)));
  let started = false;
  const ended = new Promise<boolean>((resolve) => child.on("close", (code) => resolve(started || code !== 1)));
  const ready = new Promise<void>((resolve) => {
    child.on("message", (message) => (message === "ready" ? resolve() : (started = true)));
    child.on("close", () => resolve());
  });
  return {
    ready,
    ended,
    async stop() {
      child.kill("SIGTERM");
      const impatience = setTimeout(() => child.kill("SIGKILL"), STOP_WITHIN_MS);
      await ended;
      clearTimeout(impatience);
    },
  };
}

/** One of our log lines as a person would read it. What a function prints by itself stays as it is. */
function readable(line: string): string {
  if (!/^\{"level":"\w+","time":".*\}$/.test(line)) return line;
  const {
    level,
    time,
    msg,
    function: name,
    key,
    stack,
    ...rest
  } = JSON.parse(line) as Record<string, string | undefined>;
  const fields = Object.entries(rest)
    .filter(([field]) => !["pid", "hostname", "run"].includes(field))
    .map(([field, value]) => `${field}=${JSON.stringify(value)}`);
  const words = [time?.slice(11, 19), level?.toUpperCase().padEnd(5), name, key, msg, ...fields];
  const frames = stack?.split("\n").filter((frame) => /^\s+at /.test(frame)) ?? [];
  return [words.filter(Boolean).join(" "), ...frames.slice(0, 3)].map(printable).join("\n");
}
