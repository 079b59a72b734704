import { checkReach } from "../history/index.ts";
import { isoTime } from "../history/time.ts";
import { readProject } from "../project/project.ts";
import { renderReport } from "../replay/render.ts";
import { replayRuns } from "../replay/replay.ts";
import { inNamespace, periodOf, withLog } from "./audit-session.ts";
import { jsonText, print, stopSignal } from "./terminal.ts";

/** 1 is for errors, as in every command. */
const EXIT_CODES = { different: 2, inconclusive: 3 };

export interface ReplayFlags {
  config: string;
  since: string;
  until?: string;
  namespace?: string;
  output?: "json";
}

export async function replay(name: string, flags: ReplayFlags): Promise<void> {
  const { sinceMs = 0, untilMs = Date.now() } = periodOf(flags);
  const project = await readProject(flags.config);
  // The verdict stands even if the reader of the report has gone.
  process.stdout.on("error", () => process.exit());
  await withLog(async (log) => {
    // Where nothing has been removed, no run is missing however far back the period goes.
    if (log.trimmed) await checkReach(log, sinceMs);
    const selection = { function: name, namespace: flags.namespace, sinceMs, untilMs };
    const report = await replayRuns(log, project, selection, stopSignal().signal);
    if (report.runs === 0) {
      const period = `from ${isoTime(sinceMs)} to ${isoTime(untilMs)}`;
      throw new Error(`${project.name}/${name} has no runs${inNamespace(flags)} ${period}`);
    }
    if (report.same < report.runs) process.exitCode = EXIT_CODES[report.different > 0 ? "different" : "inconclusive"];
    await print(flags.output === "json" ? jsonText(report) : renderReport(report));
  });
}
