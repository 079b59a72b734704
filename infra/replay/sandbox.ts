import { fork } from "node:child_process";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "./channel.ts";
import type { Past, Stage } from "./protocol.ts";

const LONGEST_LAST_WORDS = 1000;
/** Node 20 knows it only as an experiment, and Node 24 no longer by that name. */
const PERMISSIONS = process.allowedNodeEnvironmentFlags.has("--permission")
  ? "--permission"
  : "--experimental-permission";

export interface Sandbox {
  stage: Stage;
  /** Fails if the process ends first, or takes longer than this. */
  within<T>(call: Promise<T>, milliseconds: number): Promise<T>;
  close(): Promise<void>;
}

/** Starts a process that can read files and ask `past`, and nothing else. */
export async function openSandbox(past: Past, signal: AbortSignal): Promise<Sandbox> {
  const scratch = await realpath(await mkdtemp(join(tmpdir(), "watchbill-replay-")));
  const child = fork(new URL("./stage.js", import.meta.url), {
    execArgv: [PERMISSIONS, "--allow-fs-read=*", `--allow-fs-write=${scratch}/`, "--no-warnings"],
    env: { ...process.env, TMPDIR: scratch, NODE_OPTIONS: undefined, NATS_URL: undefined, KUBECONFIG: undefined },
    // What a function prints would spoil the report.
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    serialization: "advanced",
    signal,
    killSignal: "SIGKILL",
  });
  let lastWords = "";
  child.stderr?.on("data", (chunk: Buffer) => (lastWords = (lastWords + chunk.toString()).slice(-LONGEST_LAST_WORDS)));
  const waiting = new Set<(error: Error) => void>();
  let ending: Error | undefined;
  const ended = new Promise<void>((resolve) => {
    const end = (how: unknown): void => {
      ending ??= new Error(
        signal.aborted ? "interrupted" : `the function ended its process (${String(how)}) ${lastWords}`.trim(),
      );
      for (const fail of waiting) fail(ending);
      resolve();
    };
    child.on("error", end).on("close", (code, killer) => end(code ?? killer));
  });

  return {
    stage: connect<Stage>(child, past),
    within: (call, milliseconds) =>
      new Promise((resolve, reject) => {
        if (ending) return reject(ending);
        const timer = setTimeout(() => reject(new Error("the function has blocked its process")), milliseconds).unref();
        waiting.add(reject);
        void call.then(resolve, reject).finally(() => (clearTimeout(timer), waiting.delete(reject)));
      }),
    async close() {
      child.kill("SIGKILL");
      await ended;
      await rm(scratch, { recursive: true, force: true });
    },
  };
}
