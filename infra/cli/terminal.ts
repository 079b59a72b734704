import { createController } from "../loops/waiting.ts";

/** Objects' names and error texts come from the cluster's users, and must not be able to steer a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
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
