import { changes, followChanges, type Scope } from "../history/changes.ts";
import type { Entry } from "../history/entries.ts";
import type { HistoryLog, Period } from "../history/log.ts";
import { checkReach } from "../history/past.ts";
import { timeline } from "../history/timeline.ts";
import {
  inNamespace,
  periodOf,
  scopeOf,
  targetOf,
  unknownObject,
  warn,
  withLog,
  type ScopeFlags,
  type Words,
} from "./audit-session.ts";
import { entryText } from "./change-text.ts";
import { escaped, print, stopSignal } from "./terminal.ts";

export interface HistoryFlags extends ScopeFlags {
  since?: string;
  until?: string;
  tail?: number;
  follow?: boolean;
  output?: "json";
}

export async function history(words: Words, flags: HistoryFlags): Promise<void> {
  const period = periodOf(flags);
  const { follow, output } = flags;
  await withLog(async (log, signal) => {
    const scope = await scopeOf(log, words, flags);
    if (period.untilMs !== undefined) await checkReach(log, period.untilMs, scope.kind?.watch);
    let printed = 0;
    const format = (entry: Entry): string => {
      const isFirst = printed++ === 0;
      if (!output) return entryText(entry, !scope.name);
      const json = escaped(JSON.stringify(entry));
      return follow ? `${json}\n` : `${isFirst ? "[" : ","}\n${json}`;
    };

    for await (const entries of recorded(log, scope, period, flags, signal)) await print(entries.map(format).join(""));
    if (follow) {
      for await (const entries of followChanges(log, scope, stopSignal().signal))
        await print(entries.map(format).join(""));
    } else if (output) await print(printed > 0 ? "\n]\n" : "[]\n");
    else if (printed === 0) warn(`No changes found${inNamespace(scope)}.`);
  });
}

async function* recorded(
  log: HistoryLog,
  scope: Scope,
  period: Period,
  { tail, follow }: HistoryFlags,
  signal: AbortSignal,
): AsyncGenerator<Entry[]> {
  const target = targetOf(scope);
  if (!target) {
    yield* changes(log, scope, { ...period, limit: tail }, signal);
    return;
  }
  // What comes after the log was opened is left for `--follow`.
  const found = await timeline(log, target.objectId, { ...period, limit: tail });
  if (found)
    yield found.entries.filter((entry) => !follow || !("sequence" in entry) || (entry.sequence ?? 0) <= log.last);
  else if (follow) warn(`Waiting for ${target.label}, which is not in the audit log yet.`);
  else throw await unknownObject(log, target);
}
