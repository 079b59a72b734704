import { formatKey } from "../../shared/index.ts";
import { changeLines } from "../cli/change-text.ts";
import { printable, table } from "../cli/terminal.ts";
import { count } from "../history/entries.ts";
import type { Difference, Ending } from "./compare.ts";
import type { Finding, Report } from "./replay.ts";

const MOST_RUNS = 20;
const MOST_LINES = 16;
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
    `${verdict.toUpperCase()}  ${printable(formatKey(key))}  at ${startedAt}, by version ${version}`,
    ...differences.flatMap(linesOf),
    ...doubts.map(({ detail }) => `  ? ${printable(detail)}`),
  ];
  return lines.map((line) => `${line}\n`).join("");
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
  const lines = fields.flatMap(changeLines);
  const left = lines.length - MOST_LINES;
  return [
    `  ${HEADINGS[type]} ${verb} ${kind} ${printable(formatKey(key))}${REMARKS[type]}`,
    ...lines.slice(0, MOST_LINES).map((line) => `      ${line}`),
    ...(left > 0 ? [`      and ${count(left, "more line")}`] : []),
  ];
}

function endingText({ outcome, requeueAfter, error }: Ending): string {
  return `${outcome}${requeueAfter === undefined ? "" : `, again after ${requeueAfter} ms`}${error ? `: ${printable(error)}` : ""}`;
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
