import { verify, type Anchor, type Verification } from "../audit/verify.ts";
import { count } from "../history/entries.ts";
import { withLog } from "./audit-session.ts";
import { jsonText, print, printable, progressLine, styled } from "./terminal.ts";

const MOST_SHOWN = 20;

export interface VerifyFlags {
  anchor?: string;
  output?: "json";
}

export async function verifyLog(flags: VerifyFlags): Promise<void> {
  const anchor = flags.anchor === undefined ? undefined : parseAnchor(flags.anchor);
  await withLog(async (log, signal) => {
    const progress = progressLine();
    const onProgress = (sequence: number): void =>
      progress.show(() => `Checked ${Math.floor((100 * (sequence - log.first)) / (log.last - log.first + 1))}%`);
    const result = await verify(log, { anchor, onProgress }, signal);
    progress.clear();
    await print(flags.output ? jsonText(result) : render(result, !!anchor));
    if (!result.intact) process.exitCode = 1;
  });
}

function parseAnchor(text: string): Anchor {
  const [, sequence, link] = /^(\d+):([0-9a-f]{64})$/.exec(text.trim()) ?? [];
  if (!link) throw new Error("--anchor must be as an earlier verify printed it: a number, a colon and 64 hex digits");
  return { sequence: Number(sequence), link };
}

function render(
  { intact, records, since, anchor, problems, notices, limits }: Verification,
  isAnchored: boolean,
): string {
  const section = (title: string, lines: string[]): string => {
    const more = lines.length > MOST_SHOWN ? [`and ${lines.length - MOST_SHOWN} more; see -o json`] : [];
    const listed = [...lines.slice(0, MOST_SHOWN), ...more].map((line) => `  ${printable(line)}\n`);
    return lines.length > 0 ? `${title}\n${listed.join("")}` : "";
  };
  const extent = `${count(records, "record")} since ${since}`;
  const messages = problems.map(({ message }) => message);
  return [
    intact
      ? `${styled("green", "Intact:")} ${extent} match the chain${isAnchored ? " and the anchor" : ""}.\n`
      : section(`${styled("red", "Not intact:")} ${count(problems.length, "problem")} among ${extent}.`, messages),
    section(
      "The log itself records:",
      notices.map(({ time, type, message }) => `${time}  ${type}: ${message}`),
    ),
    section("What this cannot prove:", limits),
    section(
      "Keep this outside the cluster, and give it to a later check:",
      intact && anchor ? [`--anchor ${anchor}`] : [],
    ),
  ]
    .filter(Boolean)
    .join("\n");
}
