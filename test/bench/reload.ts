import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { COMMAND, writeProject } from "../support/replica.ts";
import { median, type Figure } from "./rig.ts";

const SAVES = 7;
/** Nobody edits faster, and by then the next spare process is ready. */
const BETWEEN_SAVES_MS = 4000;
const GIVE_UP_MS = 120_000;
const ALL_PACKS = "packs: { batch: {}, observability: {}, ownership: {}, references: {}, tenancy: {} }\n";

const edition = (number: number) => `
  import { Namespace, reconciler } from "watchbill";
  export default reconciler({
    for: Namespace,
    reconcile({ metadata }) {
      if (metadata.name === "default") console.log("edition ${number} has run");
    },
  });`;

/** From the save of a handler until `watchbill dev` prints what the new code has logged. */
export async function reload(): Promise<Figure[]> {
  const figure = (project: string, times: number[]): Figure => ({
    measure: `Reload in \`dev\`, ${project}, slowest of ${SAVES}`,
    result: `${Math.max(...times).toFixed(2)} s; median ${median(times).toFixed(2)} s`,
    target: "at most 1 s",
    met: Math.max(...times) <= 1,
  });
  return [figure("one function", await timeSaves("")), figure("beside all packs", await timeSaves(ALL_PACKS))];
}

async function timeSaves(packs: string) {
  const home = await mkdtemp(join(tmpdir(), "watchbill-reload-"));
  const config = await writeProject(home, {
    "serverless.yml": `service: bench\n${packs}functions:\n  edited: { handler: edited.ts }\n`,
    "edited.ts": edition(0),
  });
  const dev = spawn(process.execPath, [COMMAND, "dev", "--config", config], { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(dev, "exit");
  const lines: string[] = [];
  const output = createInterface(dev.stdout).on("line", (line) => lines.push(line));
  async function hasRun(number: number) {
    const signal = AbortSignal.timeout(GIVE_UP_MS);
    while (!lines.includes(`edition ${number} has run`)) {
      await once(output, "line", { signal }).catch(() => {
        throw new Error(`edition ${number} never ran:\n${lines.join("\n")}`);
      });
    }
  }

  try {
    await hasRun(0);
    await sleep(2 * BETWEEN_SAVES_MS);
    const times: number[] = [];
    for (let number = 1; number <= SAVES; number++) {
      await sleep(BETWEEN_SAVES_MS);
      const saved = performance.now();
      await writeFile(join(dirname(config), "edited.ts"), edition(number));
      await hasRun(number);
      times.push((performance.now() - saved) / 1000);
    }
    return times;
  } finally {
    dev.kill("SIGTERM");
    await exited;
    await rm(home, { recursive: true, force: true });
  }
}
