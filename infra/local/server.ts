import type { ChildProcess } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { becomesReady, type Probe } from "./readiness.ts";
import { describeEnding, ending, spawnTethered } from "./tether.ts";

const LOG_TAIL_LINES = 15;

export interface ServerSpec {
  name: string;
  program: string;
  args: string[];
  /** Added to this process's own. */
  env?: NodeJS.ProcessEnv;
  isReady: Probe;
  /** How long a clean stop may take before the process is killed. */
  stopWithinMs: number;
}

/** A server that died or never became ready. The message ends with the last lines of its log. */
export class ServerError extends Error {
  override readonly name = "ServerError";
  readonly server: string;

  constructor({ name, logFile }: Server, problem: string) {
    super(`${name} ${problem}. The end of ${logFile}:\n${logTail(logFile)}`);
    this.server = name;
  }
}

interface Run {
  child: ChildProcess;
  ended: Promise<number | string>;
  ready: boolean;
  endRequested: boolean;
}

/** One server process, which can be stopped and started again with the same ports and data. */
export class Server {
  readonly name: string;
  /** Holds the output since the latest start. */
  readonly logFile: string;
  readonly #spec: ServerSpec;
  readonly #directory: string;
  readonly #onCrash: (error: ServerError) => void;
  #run: Run | undefined;

  constructor(spec: ServerSpec, directory: string, onCrash: (error: ServerError) => void) {
    this.name = spec.name;
    this.logFile = join(directory, `${spec.name}.log`);
    this.#spec = spec;
    this.#directory = directory;
    this.#onCrash = onCrash;
  }

  /** Undefined while the server is not running. */
  get pid(): number | undefined {
    return this.#run?.child.pid;
  }

  /** Resolves when the server is usable. If it rejects, the process it started has gone. */
  async start(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (this.#run) throw new Error(`${this.name} is already running`);
    const run = this.#spawn();
    const died = new AbortController();
    void run.ended.then(() => died.abort());

    const passed = await becomesReady(this.#spec.isReady, AbortSignal.any([died.signal, ...(signal ? [signal] : [])]));
    run.ready = passed && !died.signal.aborted;
    if (run.ready) return;

    const problem = died.signal.aborted ? `${describeEnding(await run.ended)} while starting` : "did not become ready";
    run.child.kill("SIGKILL");
    await run.ended;
    signal?.throwIfAborted();
    throw new ServerError(this, problem);
  }

  /** Asks the server to finish, and waits until it has gone. */
  stop(): Promise<void> {
    return this.#end("SIGTERM");
  }

  /** Ends the server as a crash would, and waits until it has gone. */
  kill(): Promise<void> {
    return this.#end("SIGKILL");
  }

  #spawn(): Run {
    const log = openSync(this.logFile, "w", 0o600);
    const { program, args, env } = this.#spec;
    const child = spawnTethered(program, args, { cwd: this.#directory, env: { ...process.env, ...env }, output: log });
    closeSync(log);
    const run: Run = { child, ended: ending(child), ready: false, endRequested: false };
    this.#run = run;
    void run.ended.then((status) => {
      this.#run = undefined;
      if (run.ready && !run.endRequested) this.#onCrash(new ServerError(this, describeEnding(status)));
    });
    return run;
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    const run = this.#run;
    if (!run) return;
    run.endRequested = true;
    run.child.kill(signal);
    const overdue = setTimeout(() => run.child.kill("SIGKILL"), this.#spec.stopWithinMs);
    await run.ended;
    clearTimeout(overdue);
  }
}

function logTail(file: string): string {
  try {
    return readFileSync(file, "utf8").trimEnd().split("\n").slice(-LOG_TAIL_LINES).join("\n");
  } catch (error) {
    // The server may have died because its directory was removed.
    return (error as Error).message;
  }
}
