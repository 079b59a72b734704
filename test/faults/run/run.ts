import { appendFileSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watchbill } from "../../support/replica.ts";
import { startChecker } from "./checker/checker.ts";
import type { Violation } from "./checker/history.ts";
import { createDice } from "./dice.ts";
import type { FaultKind } from "./kinds.ts";
import { prepareLoad } from "./load.ts";
import { describe, type Outcome } from "./report.ts";
import { SABOTAGE } from "./sabotage.ts";
import { plan, type Planned } from "./schedule.ts";
import { complaintsOf, settle, Stuck, type Stage } from "./stage.ts";
import { createSite } from "./world/site.ts";
import { startWorld } from "./world/world.ts";

const START_WITHIN_MS = 180_000;
const MOST_SHOWN_IN_A_GROUP = 4;

export interface RunOptions {
  seed: number;
  faults: number;
  kinds: Record<string, FaultKind>;
  patienceMs: number;
  /** The group to begin with, counted from 1. */
  from?: number;
  sabotage?: string[];
  print(line: string): void;
}

/** Goes on after a violation for as long as things settle. The folder of a run that found anything is kept. */
export async function runFaults(options: RunOptions): Promise<Outcome> {
  const { seed, faults, kinds, patienceMs, from = 1, sabotage = [] } = options;
  const site = createSite(await mkdtemp(join(tmpdir(), "watchbill-faults-")));
  const groups = plan(seed, faults, kinds);
  await writeFile(join(site.directory, "schedule.json"), JSON.stringify(groups, undefined, 1));
  const outcome: Outcome = { seed, directory: site.directory, injected: [], violations: [], serverFaults: [] };
  const print = (text: string) => {
    const line = `${new Date().toISOString().slice(11, 23)} ${text}`;
    appendFileSync(join(site.directory, "run.log"), `${line}\n`);
    options.print(line);
  };
  let group = 0;

  const reported = new Set<string>();
  function report(violation: Violation) {
    if (reported.has(violation.what)) return;
    reported.add(violation.what);
    outcome.violations.push({ ...violation, group });
    appendFileSync(join(site.directory, "violations.jsonl"), `${JSON.stringify({ group, ...violation })}\n`);
    const alike = outcome.violations.filter((other) => other.group === group && other.rule === violation.rule);
    if (alike.length <= MOST_SHOWN_IN_A_GROUP) print(describe(violation));
  }
  function noteServerFault(problem: string) {
    outcome.serverFaults.push(`group ${group}: ${problem}`);
    print(`SERVER FAULT ${problem}`);
  }

  async function cause(stage: Stage, { kind, startMs, lengthMs, seed }: Planned) {
    await sleep(startMs);
    const started = Date.now();
    const hit = await kinds[kind]!.inject(stage, { dice: createDice(seed), lengthMs });
    outcome.injected.push(kind);
    print(`  ${kind}${hit ? ` (${hit})` : ""}, for the last ${Date.now() - started} ms`);
  }

  async function play(stage: Stage, planned: Planned[]) {
    print(`Group ${group} of ${groups.length}: ${planned.map(({ kind }) => kind).join(" ")}`);
    // No fault may be left half done when one of them fails.
    const causing = planned.map((fault) => cause(stage, fault));
    const caused = Promise.allSettled(causing).then(() => Promise.all(causing));
    const [first] = planned as [Planned];
    await (kinds[first.kind]!.manner === "at-rest" ? caused : stage.load.during(first.seed, stage.checker, caused));
    const healed = Date.now();
    await settle(stage, planned.some(({ kind }) => kinds[kind]!.losesData) ? "G5" : "G1");
    stage.checker.endSpells();
    await stage.checker.checkSafety();
    print(`  settled in ${Date.now() - healed} ms; ${outcome.injected.length} faults so far`);
  }

  async function diagnose({ world }: Stage) {
    for (const complaint of await complaintsOf(world.processes)) print(complaint);
    print(await watchbill(world.servers, "status", `--config=${world.config}`).catch(String));
    // A node that only lags has caught up by then.
    await world.nats.untilHealthy(AbortSignal.timeout(10_000));
    (await world.nats.ownFaults()).forEach(noteServerFault);
  }

  try {
    print(`Seed ${seed}: ${faults} faults in ${groups.length} groups. Logs are in ${site.directory}`);
    const world = await startWorld(site, {
      env: { FAULTS_BREAK: sabotage.join() },
      onProcessCrash: (what) => report({ rule: "crash", what: `${what} in group ${group}` }),
      onServerCrash: noteServerFault,
    });
    const load = await prepareLoad(world.kube);
    const stores = [
      ...world.nats.nodes.map((node) => node.dataDirectory),
      ...world.processes.map((one) => one.logFile),
    ];
    const checker = startChecker({ ...world.kubernetes, stores }, report);
    site.onClose(checker.stop);
    const stage = { world, load, checker, patienceMs };
    for (const process of world.processes) process.start();
    try {
      await settle({ ...stage, patienceMs: Math.max(patienceMs, START_WITHIN_MS) });
      for (const rule of sabotage) await SABOTAGE[rule]!.meddle?.(world);
      for (group = from; group <= groups.length; group++) await play(stage, groups[group - 1]!);
    } catch (error) {
      await checker.checkSafety();
      await diagnose(stage);
      if (!(error instanceof Stuck)) throw error;
    }
    outcome.extent = { ...checker.extent(), ...load.counts };
  } finally {
    await site.close();
  }
  if (outcome.violations.length + outcome.serverFaults.length === 0) await rm(site.directory, { recursive: true });
  return outcome;
}
