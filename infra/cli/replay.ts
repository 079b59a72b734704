import { checkReach, openLog, parseTime } from "../history/index.ts";
import { isoTime } from "../history/time.ts";
import { Bus } from "../nats/bus.ts";
import { readProject } from "../project/project.ts";
import { renderReport } from "../replay/render.ts";
import { replayRuns } from "../replay/replay.ts";
import { natsUrl } from "./environment.ts";
import { stopSignal } from "./terminal.ts";

/** 1 is for errors, as in every command. */
const EXIT_CODES = { different: 2, inconclusive: 3 };

export interface ReplayFlags {
  config: string;
  since: string;
  until?: string;
  namespace?: string;
  output?: "json";
}

export async function replay(name: string, { config, since, until, namespace, output }: ReplayFlags): Promise<void> {
  const [sinceMs, untilMs] = [parseTime(since), parseTime(until ?? "now")];
  if (sinceMs > untilMs) throw new Error(`--since ${since} is later than ${until ? `--until ${until}` : "now"}`);
  const project = await readProject(config);
  const bus = await Bus.connect(natsUrl());
  try {
    const log = await openLog(bus);
    // Where nothing has been removed, no run is missing however far back the period goes.
    if (log.trimmed) await checkReach(log, sinceMs);
    const report = await replayRuns(log, project, { function: name, namespace, sinceMs, untilMs }, stopSignal().signal);
    if (report.runs === 0) {
      const where = namespace ? ` in the namespace ${namespace}` : "";
      throw new Error(`${project.name}/${name} has no runs${where} from ${isoTime(sinceMs)} to ${isoTime(untilMs)}`);
    }
    process.stdout.write(output === "json" ? `${JSON.stringify(report, undefined, 2)}\n` : renderReport(report));
    if (report.same < report.runs) process.exitCode = EXIT_CODES[report.different > 0 ? "different" : "inconclusive"];
  } finally {
    await bus.close();
  }
}
