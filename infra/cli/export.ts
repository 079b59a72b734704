import { count } from "../history/entries.ts";
import { checkReach } from "../history/past.ts";
import { secretsOf } from "../history/secrets.ts";
import { periodOf, warn, withLog } from "./audit-session.ts";
import { escaped, print, progressLine } from "./terminal.ts";

export interface ExportFlags {
  since?: string;
  until?: string;
}

export async function exportLog(flags: ExportFlags): Promise<void> {
  const period = periodOf(flags);
  await withLog(async (log, signal) => {
    if (period.untilMs !== undefined) await checkReach(log, period.untilMs);
    if (log.trimmed && (period.sinceMs ?? 0) < Date.parse(log.since)) {
      warn(`Warning: retention has removed the records before ${log.since}.`);
    }
    const secrets = await secretsOf(log);
    const progress = progressLine();
    let exported = 0;
    let position: number | undefined;
    for await (const batch of log.scan(">", signal, period)) {
      let text = "";
      for (const record of batch) {
        const { sequence } = record;
        const isBreak = position !== undefined && sequence > position + 1;
        if (isBreak && (await log.streams.history.info()).state.first_seq > (position ?? 0) + 1) {
          const advice = "write the export to something faster, or start later with --since";
          throw new Error(`retention has removed records before they were exported; ${advice}`);
        }
        position = sequence;
        text += `${secrets.body(record)}\n`;
      }
      await print(process.stdout.isTTY ? escaped(text) : text);
      exported += batch.length;
      const share = ((position ?? log.first) - log.first) / (log.last - log.first + 1);
      if (!process.stdout.isTTY) progress.show(() => `${count(exported, "record")}, ${Math.floor(share * 100)}%`);
    }
    progress.clear();
    warn(`Exported ${count(exported, "record")}.`);
  });
}
