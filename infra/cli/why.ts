import { formatKey } from "../../shared/index.ts";
import { explain, type CauseGraph, type CauseNode, type KeyStanding, type RunSummary } from "../history/causes.ts";
import { count } from "../history/entries.ts";
import { HistoryError } from "../history/errors.ts";
import { checkReach } from "../history/past.ts";
import { isoTime } from "../history/time.ts";
import { timeline } from "../history/timeline.ts";
import { hasEffect } from "../host/protocol.ts";
import {
  pastTime,
  scopeOf,
  targetOf,
  unknownObject,
  warn,
  withLog,
  type ScopeFlags,
  type Words,
} from "./audit-session.ts";
import { fieldLines, headline } from "./change-text.ts";
import { jsonText, print, printable, styled } from "./terminal.ts";

const MOST_LINES = 8;
const LONGEST_ERROR = 400;

export interface WhyFlags extends ScopeFlags {
  at?: string;
  output?: "json";
}

export async function why(words: Words, flags: WhyFlags): Promise<void> {
  const atMs = flags.at === undefined ? undefined : pastTime("--at", flags.at);
  await withLog(async (log) => {
    const target = targetOf(await scopeOf(log, words, flags));
    if (!target) throw new HistoryError("bad-input", "name one object, as KIND/NAME");
    if (atMs !== undefined) await checkReach(log, atMs, target.kind.watch);
    const graph = await explain(log, target.objectId, atMs);
    if (!graph && atMs !== undefined && (await timeline(log, target.objectId, { limit: 1 }))) {
      throw new HistoryError("not-found", `the audit log has no change to ${target.label} by ${isoTime(atMs)}`);
    }
    if (!graph) throw await unknownObject(log, target);
    if (graph.behind) warn(`Warning: ${graph.behind.message}.`);
    await print(flags.output ? jsonText(graph) : [chainText(graph), ...graph.keys.map(standingText)].join("\n"));
  });
}

/** Numbered steps, each after its causes. */
function chainText({ root, nodes, edges }: CauseGraph): string {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const causesOf = (id: string): CauseNode[] => edges.flatMap(({ from, to }) => (to === id && byId.get(from)) || []);
  const visited = new Set<string>();
  const steps: Exclude<CauseNode, { type: "origin" }>[] = [];
  (function add(node: CauseNode | undefined): void {
    if (!node || node.type === "origin" || visited.has(node.id)) return;
    visited.add(node.id);
    causesOf(node.id).forEach(add);
    steps.push(node);
  })(byId.get(root));

  const width = String(steps.length).length;
  const texts = steps.map((node, index) => {
    const causes = causesOf(node.id);
    const numbers = causes.map((cause) => steps.findIndex(({ id }) => id === cause.id) + 1).filter(Boolean);
    const origins = causes.flatMap((cause) => (cause.type === "origin" ? printable(cause.message) : []));
    const reasons = [...(numbers.length > 0 ? [`step ${numbers.join(", ")}`] : []), ...origins].join(" and ");
    const [time, title, details] =
      node.type === "change"
        ? [
            node.change.time,
            headline(node.change, true) + (reasons && ` in ${reasons}`),
            fieldLines(node.change, MOST_LINES),
          ]
        : [node.run.startedAt, runTitle(node.run, reasons), runDetails(node.run, node.attempts)];
    const first = `${String(index + 1).padStart(width)}. ${styled("dim", printable(time))}  ${title}`;
    return `${[first, ...details].join(`\n${" ".repeat(width + 4)}`)}\n`;
  });
  return texts.join("");
}

function runTitle({ service, function: fn, key }: RunSummary, reasons: string): string {
  const name = styled("bold", printable(`${service}/${fn}`));
  return `${name} ${styled("blue", "ran")} for ${printable(formatKey(key))}${reasons && `, enqueued by ${reasons}`}`;
}

function runDetails({ outcome, durationMs, writes, error, version, id }: RunSummary, attempts: number): string[] {
  const made = writes.filter(hasEffect).length;
  const retried = attempts > 1 ? `, after ${count(attempts - 1, "failed attempt")}` : "";
  const summary = `${outcome} in ${durationMs} ms with ${count(made, "write")}${retried}; code ${version}, run ${id}`;
  return [styled("dim", printable(summary)), ...(error ? [styled("red", errorText(error))] : [])];
}

function standingText({
  service,
  function: fn,
  lastRun,
  failures,
  errors,
  nextRun,
  setAside,
  paused,
}: KeyStanding): string {
  const name = styled("bold", printable(`${service}/${fn}`));
  const waitS = Math.ceil((Date.parse(nextRun ?? "") - Date.now()) / 1000);
  const next = `${nextRun} (${waitS <= 0 ? "now" : waitS < 120 ? `in ${waitS} s` : `in ${Math.round(waitS / 60)} min`})`;
  const pause = paused && `It is paused since ${printable(paused)}.`;
  if (failures === 0) {
    const ahead = pause ?? (nextRun && `It runs again at ${next}.`);
    return `${name} last ran for it at ${printable(`${lastRun.time}: ${lastRun.outcome}`)}.${ahead ? ` ${ahead}` : ""}\n`;
  }
  const state = styled("red", setAside ? "has set it aside" : "is failing on it");
  const retry = pause ?? (nextRun ? `Next retry: ${next}.` : "It is not retried until something changes.");
  // The same error over and over is told once.
  const lines = errors
    .filter(({ error }, index) => index === 0 || error !== errors[index - 1]?.error)
    .map(
      ({ time, outcome, error = "" }) =>
        `    ${styled("dim", printable(time))}  ${errorText(`${outcome}: ${error}`)}\n`,
    );
  return `${name} ${state}: ${count(failures, "failure")} in a row. ${retry}\n${lines.join("")}`;
}

function errorText(error: string): string {
  return printable(error.length > LONGEST_ERROR ? `${error.slice(0, LONGEST_ERROR)}…` : error);
}
