import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CHECKS } from "./checks.ts";
import type { Job } from "./worker.ts";

const numRuns = Number(process.env.FUZZ_RUNS ?? 200);
const seed = Number(process.env.FUZZ_SEED ?? 1);

/** A check takes a fraction of a second. One that is quadratic in the large inputs would take many minutes. */
const DEADLINE_MS = 30_000 + 20 * numRuns;
/** The stack is that of a main thread, where the parsers really run. */
const resourceLimits = { maxOldGenerationSizeMb: 256, stackSizeMb: 1 };

let folder: string;
let worker: Worker | undefined;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "watchbill-fuzz-"));
  const entry = join(import.meta.dirname, "worker.ts");
  await build({ entryPoints: [entry], outfile: join(folder, "worker.cjs"), bundle: true, platform: "node" });
});

afterAll(async () => {
  await worker?.terminate();
  await rm(folder, { recursive: true, force: true });
});

/** Gives what went wrong, if anything. A worker that hangs or runs out of memory is replaced. */
async function run(job: Job): Promise<string | undefined> {
  const current = (worker ??= new Worker(join(folder, "worker.cjs"), { resourceLimits, execArgv: [] }));
  let deadline: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      deadline = setTimeout(() => reject(new Error(`no answer within ${DEADLINE_MS} ms`)), DEADLINE_MS);
      current.removeAllListeners("error").once("message", resolve).once("error", reject).postMessage(job);
    });
  } catch (error) {
    worker = undefined;
    await current.terminate();
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

describe.each(Object.keys(CHECKS))("%s", (parser) => {
  test.each(Object.keys(CHECKS[parser]!))("%s", { timeout: 2 * DEADLINE_MS }, async (check) => {
    expect(await run({ parser, check, parameters: { numRuns, seed } })).toBeUndefined();
  });
});
