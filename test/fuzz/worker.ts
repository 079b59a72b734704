import { inspect } from "node:util";
import { parentPort } from "node:worker_threads";
import fc from "fast-check";
import { CHECKS } from "./checks.ts";

export interface Job {
  parser: string;
  check: string;
  parameters: { numRuns: number; seed: number };
}

async function run({ parser, check, parameters }: Job): Promise<string | undefined> {
  fc.configureGlobal(parameters);
  try {
    await CHECKS[parser]![check]!();
    return undefined;
  } catch (error) {
    return inspect(error, { maxStringLength: 200 }).slice(0, 5000);
  }
}

parentPort!.on("message", (job: Job) => void run(job).then((failure) => parentPort!.postMessage(failure)));
