import { formatKey } from "../../shared/index.ts";
import { printable, table } from "../cli/terminal.ts";
import { count } from "../history/entries.ts";
import type { FieldChange } from "../history/index.ts";
import type { Difference, Ending } from "./compare.ts";
import type { Finding, Report } from "./replay.ts";

const MOST_RUNS = 20;
const MOST_FIELDS = 12;
const LONGEST_VALUE = 120;
const HEADINGS = { changed: "~", added: "+", dropped: "-" };
const REMARKS = { changed: "", added: " (new)", dropped: " (no longer made)" };

/** The runs that differ, the reasons for doubt, and the totals. */
export function renderReport(report: Report): string {
  const { findings, runs, same, different, inconclusive } = report;
  const differing = ["different", "inconclusive"].flatMap((wanted) =>
    findings.filter(({ verdict }) => verdict === wanted),
  );
  const left = differing.length - MOST_RUNS;
  const doubted = findings.filter(({ doubts }) => doubts.length > 0);
  return [
    ...differing.slice(0, MOST_RUNS).map(renderFinding),
    left > 0 ? `${count(left, "more run")} not shown; -o json lists all.\n` : "",
    doubted.length > 0
      ? `${count(doubted.length, "run")} could not be replayed faithfully:\n${doubtTable(doubted)}`
      : "",
    `Replayed ${count(runs, "run")} of ${report.service}/${report.function}: ` +
      `${same} same, ${different} different, ${inconclusive} inconclusive.\n`,
  ]
    .filter(Boolean)
    .join("\n");
}

function renderFinding({ verdict, key, startedAt, version, differences, doubts }: Finding): string {
  const lines = [
    `${verdict.toUpperCase()}  ${formatKey(key)}  at ${startedAt}, by version ${version}`,
    ...differences.flatMap(linesOf),
    ...doubts.map(({ detail }) => `  ? ${detail}`),
  ];
  return lines.map((line) => `${printable(line)}\n`).join("");
}

function linesOf(difference: Difference): string[] {
  if (difference.type === "ending") {
    return [
      "  ~ ending",
      `      was: ${endingText(difference.recorded)}`,
      `      now: ${endingText(difference.replayed)}`,
    ];
  }
  const { type, verb, kind, key, fields } = difference;
  const left = fields.length - MOST_FIELDS;
  return [
    `  ${HEADINGS[type]} ${verb} ${kind} ${formatKey(key)}${REMARKS[type]}`,
    ...fields.slice(0, MOST_FIELDS).map((field) => `      ${fieldText(field)}`),
    ...(left > 0 ? [`      and ${count(left, "more field")}`] : []),
  ];
}

function fieldText({ path, from, to }: FieldChange): string {
  const [before = "", after = ""] = [from, to].map((value) => JSON.stringify(value));
  // Of long values, the part where they begin to differ is shown.
  let start = 0;
  while (start < before.length && before[start] === after[start]) start++;
  start = Math.max(before.length, after.length) > LONGEST_VALUE ? Math.max(0, start - LONGEST_VALUE / 4) : 0;
  const clip = (text: string): string =>
    `${start > 0 ? "…" : ""}${text.slice(start, start + LONGEST_VALUE)}${text.length > start + LONGEST_VALUE ? "…" : ""}`;
  if (from === undefined) return `+ ${path}: ${clip(after)}`;
  return to === undefined ? `- ${path}: ${clip(before)}` : `~ ${path}: ${clip(before)} → ${clip(after)}`;
}

function endingText({ outcome, requeueAfter, error }: Ending): string {
  return `${outcome}${requeueAfter === undefined ? "" : `, again after ${requeueAfter} ms`}${error ? `: ${error}` : ""}`;
}

function doubtTable(findings: Finding[]): string {
  const groups = new Map<string, { reason: string; runs: number; example: string }>();
  for (const { key, doubts } of findings) {
    for (const { reason, detail } of doubts) {
      const group = groups.get(detail) ?? { reason, runs: 0, example: formatKey(key) };
      groups.set(detail, { ...group, runs: group.runs + 1 });
    }
  }
  return table(
    ["REASON", "RUNS", "SUCH AS", "DETAIL"],
    [...groups].map(([detail, { reason, runs, example }]) => [reason, runs, example, detail]),
  );
}
