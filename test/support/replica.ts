import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { packageRoot } from "../../infra/project/own-package.ts";

/** The built command. */
export const COMMAND = join(packageRoot, "dist/infra/cli/main.js");
/** For a process that a test starts. See frugal.ts. */
export const NODE_FLAGS = process.env.TEST_NODE_FLAGS?.split(" ") ?? [];
export const WIDGET_PROJECT = join(packageRoot, "test/widget/serverless.yml");

export interface Servers {
  kubeconfig: string;
  natsUrl: string;
  env?: Record<string, string>;
  /** In place of the built command. */
  command?: string;
}

const environment = ({ kubeconfig, natsUrl, env }: Servers) => ({
  ...process.env,
  ...env,
  KUBECONFIG: kubeconfig,
  NATS_URL: natsUrl,
});

/** Runs the command to its end, and gives its standard output. */
export async function watchbill(servers: Servers, ...args: string[]) {
  return (await promisify(execFile)(process.execPath, [...NODE_FLAGS, COMMAND, ...args], { env: environment(servers) }))
    .stdout;
}

/** Writes files into a new folder under `parent`, and gives the path of its serverless.yml. */
export async function writeProject(parent: string, files: Record<string, string>) {
  const directory = await mkdtemp(join(parent, "project-"));
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(directory, name)), { recursive: true });
    await writeFile(join(directory, name), text);
  }
  return join(directory, "serverless.yml");
}

export type Replica = ReturnType<typeof spawnReplica>;

/** Starts `watchbill run` as a process of its own. It stops by itself if the test's process ends. */
export function spawnReplica(servers: Servers, config: string, args: string[] = [], env: Record<string, string> = {}) {
  const child = spawn(
    process.execPath,
    [...NODE_FLAGS, servers.command ?? COMMAND, "run", "--config", config, "--port", "0", ...args],
    {
      env: { ...environment(servers), ...env },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    },
  );
  const exited = once(child, "exit").then(([code, signal]) => (code ?? signal) as number | string);
  const lines: string[] = [];
  for (const output of [child.stdout!, child.stderr!]) createInterface(output).on("line", (line) => lines.push(line));
  const logs = () =>
    lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line) as Record<string, unknown>);
  const isRunning = () => child.exitCode === null && child.signalCode === null;

  async function logged(message: string) {
    for (let read = 0, started = Date.now(); ; await sleep(10)) {
      for (; read < lines.length; read++) {
        if (lines[read]!.includes(`"msg":"${message}"`)) return JSON.parse(lines[read]!) as Record<string, unknown>;
      }
      if (!isRunning() || Date.now() - started > 60_000)
        throw new Error(`never logged "${message}":\n${lines.join("\n")}`);
    }
  }

  async function fetchPath(path: string) {
    const response = await fetch(`http://127.0.0.1:${Number((await logged("listening")).port)}${path}`);
    return { status: response.status, text: await response.text() };
  }

  const end = (signal: NodeJS.Signals) => (child.kill(signal), exited);
  const replica = {
    pid: child.pid!,
    /** The exit code, or the signal that ended it. */
    exited,
    lines,
    logs,
    isRunning,
    fetch: fetchPath,
    /** Resolves once every loop has worked. */
    async ready() {
      await logged("ready");
      return replica;
    },
    /** The sum of the series whose line starts with this text. */
    async metric(prefix: string) {
      const series = (await fetchPath("/metrics")).text.split("\n").filter((line) => line.startsWith(prefix));
      return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
    },
    stop: () => end("SIGTERM"),
    kill: () => end("SIGKILL"),
    pause: () => child.kill("SIGSTOP"),
    resume: () => child.kill("SIGCONT"),
  };
  return replica;
}
