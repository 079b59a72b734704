import { LRUCache } from "lru-cache";
import { formatKey, messageOf, type Key } from "../../shared/index.ts";
import { runsOf, type HistoryLog, type Run } from "../history/index.ts";
import { inChunks } from "../loops/waiting.ts";
import { bundleHandlers } from "../project/bundle.ts";
import type { Project } from "../project/project.ts";
import type { Difference } from "./compare.ts";
import type { Doubt } from "./doubts.ts";
import { pastOf } from "./past.ts";
import type { Order } from "./protocol.ts";
import { openSandbox } from "./sandbox.ts";

const AT_ONCE = 32;
const LOAD_WITHIN_MS = 60_000;
/** On top of its timeout, by which a run ends unless it blocks the process. */
const GRACE_MS = 10_000;
const KEYS_REMEMBERED = 100_000;

/** `inconclusive`: it differs, but perhaps only because the replay lacked something that the real run had. */
export type Verdict = "same" | "different" | "inconclusive";

export interface Finding {
  run: string;
  key: Key;
  startedAt: string;
  /** Of the code and settings that made the recorded run. */
  version: string;
  verdict: Verdict;
  differences: Difference[];
  doubts: Doubt[];
}

export interface Report extends Record<Verdict, number> {
  service: string;
  function: string;
  /** Of today's code and settings. */
  version: string;
  runs: number;
  /** Each run that differs or was not replayed faithfully, oldest first. */
  findings: Finding[];
}

export interface Selection {
  function: string;
  namespace?: string;
  sinceMs: number;
  untilMs: number;
}

/** Runs a project's present code against the state that each recorded run of a function saw. Nothing is written. */
export async function replayRuns(
  log: HistoryLog,
  project: Project,
  { function: name, namespace, ...period }: Selection,
  signal: AbortSignal,
): Promise<Report> {
  const bundles = await bundleHandlers(project);
  const sandbox = await openSandbox(pastOf(log, period, signal), signal);
  const { stage } = sandbox;
  try {
    const { version, timeoutMs } = await sandbox.within(stage.load(project.configPath, bundles, name), LOAD_WITHIN_MS);
    const counts = { runs: 0, same: 0, different: 0, inconclusive: 0 };
    const report: Report = { service: project.name, function: name, version, ...counts, findings: [] };
    const lastWrites = new LRUCache<string, Order["earlierWrites"]>({ max: KEYS_REMEMBERED });

    async function replay(record: Run): Promise<Finding> {
      const { id, key, startedAt } = record;
      const earlierWrites = lastWrites.get(formatKey(key)) ?? [];
      const writes = record.writes.map((write) => ({ object: write.object, key: write.key }));
      if (writes.length > 0) lastWrites.set(formatKey(key), writes);
      const { differences, doubts } = await sandbox
        .within(stage.replay({ record, earlierWrites }), Math.max(timeoutMs, record.durationMs) + GRACE_MS)
        .catch((cause: unknown) => {
          throw new Error(`${messageOf(cause)}, at or near the run for ${formatKey(key)} of ${startedAt}`, { cause });
        });
      // The clock is set back so closely that it explains no difference.
      const isExcused = doubts.some(({ reason }) => reason !== "clock");
      const verdict = differences.length === 0 ? "same" : isExcused ? "inconclusive" : "different";
      return { run: id, key, startedAt, version: record.version, verdict, differences, doubts };
    }

    for await (const batch of runsOf(log, { service: project.name, function: name, namespace }, period, signal)) {
      for (const finding of await inChunks(batch, replay, AT_ONCE)) {
        report.runs++;
        report[finding.verdict]++;
        if (finding.verdict !== "same" || finding.doubts.length > 0) report.findings.push(finding);
      }
    }
    return report;
  } finally {
    await sandbox.close();
  }
}
