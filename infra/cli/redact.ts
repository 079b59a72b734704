import { readFile } from "node:fs/promises";
import { hostname, userInfo } from "node:os";
import { createInterface } from "node:readline/promises";
import { text as readText } from "node:stream/consumers";
import { redact, type Redaction } from "../redaction/redact.ts";
import { count } from "../history/entries.ts";
import { withLog } from "./audit-session.ts";
import { jsonText, print, printable, progressLine, table } from "./terminal.ts";

export interface RedactFlags {
  fromFile?: string;
  reason?: string;
  dryRun?: boolean;
  output?: "json";
}

export async function redactValue(
  strayWords: string[],
  { fromFile, reason, dryRun, output }: RedactFlags,
): Promise<void> {
  if (strayWords.length > 0) {
    throw new Error(
      "redact takes no arguments, and no flags but those in --help. Give the value when asked, on standard input or " +
        "with --from-file: a command line stays in your shell's history, and other users can see it",
    );
  }
  await withLog(async (log, signal) => {
    const given = fromFile
      ? await readFile(fromFile, "utf8")
      : await (process.stdin.isTTY ? ask() : readText(process.stdin));
    // Editors and `echo` add these.
    const value = given.replace(/^\uFEFF/, "").replace(/(\r?\n)+$/, "");
    const progress = progressLine();
    const onProgress = (share: number): void =>
      progress.show(() => `Searched ${Math.floor(Math.min(share, 1) * 100)}%`);
    const options = { by: `${userName()}@${hostname()}`, reason, dryRun, onProgress };
    const result = await redact(log.streams.history.bus, value, options, signal).finally(() => progress.clear());
    await print(output ? jsonText(result) : render(result, log.streams.history.replicas > 1));
    // A mistyped value must not pass for one that is gone.
    if (!isFound(result) && !dryRun) process.exitCode = 1;
  });
}

/** Without an output, readline takes the terminal's echo away and has nowhere to put its own. */
async function ask(): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  lines.on("SIGINT", () => process.exit(130));
  process.stderr.write("Value to erase (not shown): ");
  return lines.question("").finally(() => {
    lines.close();
    process.stderr.write("\n");
  });
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user often has no name.
    return `uid-${process.getuid?.()}`;
  }
}

function isFound({ records, rebuilt }: Redaction): boolean {
  return records > 0 || rebuilt.length > 0;
}

function render(result: Redaction, isClustered: boolean): string {
  const { dryRun, records, subjects, live, unchecked, rebuilt, pending } = result;
  if (!isFound(result)) return "The value is in no record. Nothing was erased.\n";
  const streams = rebuilt.join(" and ");
  return [
    `${dryRun ? "The value is in" : "Erased the value from"} ${count(records, "record")} of the audit log.\n`,
    table(
      ["ABOUT", "RECORDS"],
      subjects.map((row) => [row.subject, row.records]),
    ),
    live.map(({ object, fields }) => `${printable(`Remove it first from ${object}: ${fields.join(", ")}`)}\n`).join(""),
    unchecked.map((object) => `${printable(object)} may still hold it: its kind is not watched now.\n`).join(""),
    dryRun
      ? `Erasing it would also rebuild ${streams}, so every kind is listed and every key runs once.\n`
      : `To clear it from disk, ${streams} ${pending ? "is being" : "was"} rebuilt; every key runs once.\n` +
        "Change the secret all the same: etcd, backups, exports, logs and the disk's free space may still hold it.\n" +
        (isClustered ? "So may the replication log on each NATS server's disk, until NATS compacts it.\n" : ""),
  ]
    .filter(Boolean)
    .join("\n");
}
