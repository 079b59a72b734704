import type { ChildProcess } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { describeEnding, ending, spawnTethered } from "../../../../infra/local/tether.ts";

export interface ProcessSpec {
  name: string;
  /** Has `/readyz` and `/metrics`. */
  url: string;
  logFile: string;
  args(): string[];
  env: Record<string, string>;
  onCrash(problem: string): void;
}

/** A Watchbill process under something that restarts it. Its log is kept across restarts. */
export function createProcess({ name, url, logFile, args, env, onCrash }: ProcessSpec) {
  let current: { child: ChildProcess; ended: Promise<unknown> } | undefined;

  function start() {
    const output = openSync(logFile, "a");
    const child = spawnTethered(process.execPath, args(), { output, env: { ...process.env, ...env } });
    closeSync(output);
    const ended = ending(child).then((how) => {
      if (current?.child !== child) return;
      onCrash(`${name} ${describeEnding(how)}`);
      start();
    });
    current = { child, ended };
  }

  async function end(signal: "SIGKILL" | "SIGTERM") {
    const last = current;
    current = undefined;
    last?.child.kill(signal);
    const overdue = setTimeout(() => {
      onCrash(`${name} did not stop within a minute`);
      last?.child.kill("SIGKILL");
    }, 60_000);
    await last?.ended;
    clearTimeout(overdue);
  }

  return {
    name,
    url,
    logFile,
    start,
    end,
    get pid() {
      return current?.child.pid;
    },
  };
}
