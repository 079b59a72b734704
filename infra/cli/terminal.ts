import { once } from "node:events";
import { styleText } from "node:util";
import { createController } from "../loops/waiting.ts";

/** Besides control characters: those that reorder text, or break a line. */
const STEERING = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu;

/** Objects' names and error texts come from the cluster's users, and must not be able to steer a terminal. */
export function printable(text: string): string {
  return text.replace(STEERING, " ");
}

/** For JSON, or YAML that has such characters in double quotes: the same data, with nothing that steers a terminal. */
export function escaped(text: string): string {
  const escape = (one: string): string => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(STEERING, (run) => (run === "\n" ? run : run.replace(/[^\n\t]/g, escape)));
}

export function jsonText(value: unknown): string {
  return `${escaped(JSON.stringify(value, undefined, 2))}\n`;
}

export function styled(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

/** Writes to standard output, no faster than it is read. */
export async function print(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

/** For a command that only prints: it ends quietly when a reader such as `head` has seen enough. */
export function endWithOutput(): void {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") console.error(`error: cannot write the output: ${error.message}`);
    process.exit(error.code === "EPIPE" ? 0 : 1);
  });
}

/** Reports on long work to standard error: on one line of a terminal, or else on a new line now and then. */
export function progressLine(): { show(text: () => string): void; clear(): void } {
  const { isTTY } = process.stderr;
  const [everyMs, start, end] = isTTY ? [200, "\r\x1b[K", ""] : [2000, "", "\n"];
  let shownAt = performance.now();
  return {
    show(text) {
      if (performance.now() - shownAt < everyMs) return;
      shownAt = performance.now();
      process.stderr.write(start + text() + end);
    },
    clear: () => void process.stderr.write(start),
  };
}

/** Columns as kubectl prints them. Nothing at all if there are no rows. */
export function table(headings: string[], rows: (string | number)[][]): string {
  if (rows.length === 0) return "";
  const cells = [headings, ...rows].map((row) => row.map((cell) => printable(String(cell))));
  const widths = headings.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  return cells.map((row) => `${line(row).trimEnd()}\n`).join("");
}

export function shellQuote(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Aborts on SIGINT or SIGTERM. Further ones are ignored, since npm passes on a Ctrl-C that has already arrived. */
export function stopSignal(): AbortController {
  const stop = createController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort());
  return stop;
}
