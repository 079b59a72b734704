import { formatKey, type Key } from "../../shared/index.ts";
import { fieldLines } from "../cli/change-text.ts";
import { printable, styled, table } from "../cli/terminal.ts";
import type { FunctionSummary, News } from "./tally.ts";

const MOST_LINES = 60;
const VERBS = { create: "create", update: "update", status: "update the status of", delete: "delete" };
const HEADINGS = ["FUNCTION", "KEYS", "DIFFERING", "CREATE", "UPDATE", "DELETE", "OTHER", "FAILING"];

/** One run's news, under its function and key. */
export function newsText(fn: string, key: Key, news: News[]): string {
  const heading = styled("bold", printable(`${fn} ${formatKey(key)}`));
  return `${[heading, ...news.flatMap(linesOf)].join("\n  ")}\n`;
}

function linesOf(news: News): string[] {
  switch (news.type) {
    case "settled":
      return [styled("green", "would write nothing now")];
    case "failure":
      return [styled("red", printable(`would fail: ${news.error}`))];
    case "request":
      return [printable(`would send ${news.method} to ${news.origin}`)];
    case "event":
      return [printable(`would record a ${news.eventType} Event, ${news.reason}: ${news.message}`)];
    case "write": {
      const { verb, object, changes, unchecked, refused } = news;
      const where = object.server ? ` at ${object.server}` : "";
      const type = verb !== "create" && changes.length > 0 ? "updated" : "created";
      const details = [
        ...(unchecked ? [styled("dim", printable(`(not checked by the API server: ${unchecked})`))] : []),
        ...(refused ? [styled("red", printable(`refused: ${refused}`))] : []),
        ...fieldLines({ changes, type }, MOST_LINES),
      ];
      const headline = printable(`would ${VERBS[verb]} ${object.kind} ${formatKey(object)}${where}`);
      return [headline, ...details.map((line) => `  ${line}`)];
    }
  }
}

/** `problems` are what kept functions from running. */
export function summaryText(functions: FunctionSummary[], problems: string[]): string {
  const rows = functions.map((fn) => [
    fn.function,
    fn.keys,
    fn.differing,
    fn.create,
    fn.update,
    fn.delete,
    fn.other,
    fn.failure,
  ]);
  const warnings = problems.map((problem) => `${styled("red", printable(`Incomplete: ${problem}`))}\n`);
  return `\nNothing was written. As of each key's last run:\n${table(HEADINGS, rows)}${warnings.join("")}`;
}
