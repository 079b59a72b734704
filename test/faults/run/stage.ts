import { setTimeout as sleep } from "node:timers/promises";
import type { Checker } from "./checker/checker.ts";
import { readReadiness } from "./checker/health.ts";
import type { Rule } from "./checker/history.ts";
import { writesSince } from "./checker/runs.ts";
import type { Load } from "./load.ts";
import type { World } from "./world/world.ts";

const POLL_MS = 400;
const QUIET_MS = 1200;

/** All that a fault can use. */
export interface Stage {
  world: World;
  load: Load;
  checker: Checker;
  /** How long anything that must happen in the end may take. */
  patienceMs: number;
}

/** What should have happened has not, so there is no sense in going on. The violation has been reported. */
export class Stuck extends Error {}

/** Waits until `look` finds nothing. Otherwise what it found last is the evidence of a violation. */
export async function eventually(
  { checker, patienceMs }: Stage,
  rule: Rule,
  what: string,
  look: () => Promise<unknown[]>,
) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(POLL_MS)) {
    const evidence = await look().catch((error: unknown) => [String(error)]);
    if (evidence.length === 0) return;
    if (Date.now() < deadline) continue;
    checker.report({ rule, what: `after ${patienceMs / 1000} s, ${what}`, evidence });
    throw new Stuck();
  }
}

export async function complaintsOf(processes: { name: string; url: string }[]) {
  const complaints = processes.map(async ({ name, url }) => {
    const { code, text } = await readReadiness(url);
    return code === 200 ? [] : `${name}: ${text.match(/^\[-\].*/gm)?.join("; ") ?? "no answer"}`;
  });
  return (await Promise.all(complaints)).flat();
}

export function untilQuiet(stage: Stage, quietMs: number) {
  const started = Date.now();
  return eventually(stage, "G4", "writes go on although nothing changes", async () => {
    await sleep(Math.max(0, started + quietMs - Date.now()));
    return writesSince(await stage.checker.history(), Date.now() - quietMs);
  });
}

/** Waits until all work is done, every process is ready, and nothing is written any more. */
export async function settle(stage: Stage, rule: "G1" | "G5" = "G1") {
  const { world, load, checker } = stage;
  await eventually(stage, rule, "the API server takes no edit", () => load.cure().then(() => []));
  await eventually(stage, rule, "work is still undone", () => checker.undone(world.release()));
  await eventually(stage, "G8", "a process still says that it is not ready", () => complaintsOf(world.processes));
  await untilQuiet(stage, QUIET_MS);
}
