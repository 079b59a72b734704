import { InvalidArgumentError, Option, type Command } from "commander";
import type { ExportFlags } from "./export.ts";
import type { GetFlags } from "./get.ts";
import type { HistoryFlags } from "./history.ts";
import type { RedactFlags } from "./redact.ts";
import type { VerifyFlags } from "./verify.ts";
import type { WhyFlags } from "./why.ts";

const TIME = "RFC 3339, a date, or how long ago, such as 10m";

function wholeNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a positive number.");
}

/** Adds the commands that read and keep the audit log. They need only NATS_URL. */
export function addAuditCommands(command: (name: string, description: string) => Command): void {
  const output = (...formats: string[]): Option => new Option("-o, --output <format>", "print data").choices(formats);
  const ofObjects = (name: string, description: string, kind: string): Command =>
    command(name, description)
      .argument(kind, "a kind as kubectl names it, and an object's name")
      .argument("[name]", "the name, if it does not follow a slash")
      .option("-n, --namespace <name>", "look in this namespace (default: default)");
  const everywhere = new Option("-A, --all-namespaces", "look in all namespaces").conflicts("namespace");

  ofObjects("history", "show each change, with its differences and its writer", "[kind[/name]]")
    .addOption(everywhere)
    .option("--since <time>", `start here: ${TIME}`)
    .option("--until <time>", "end here")
    .option("--tail <number>", "show only the last so many changes", wholeNumber)
    .addOption(new Option("-f, --follow", "go on with changes as they come").conflicts("until"))
    .addOption(output("json"))
    .action(async (kind: string | undefined, name: string | undefined, flags: HistoryFlags) =>
      (await import("./history.ts")).history([kind, name], flags),
    );

  ofObjects("get", "print objects as they were at a time, ready for kubectl apply", "<kind[/name]>")
    .addOption(everywhere)
    .requiredOption("--at <time>", TIME)
    .option("--raw", "keep the status and all that the server sets")
    .addOption(output("yaml", "json", "name"))
    .action(async (kind: string, name: string | undefined, flags: GetFlags) =>
      (await import("./get.ts")).get([kind, name], flags),
    );

  ofObjects("why", "show the changes and runs that led to an object's state, and its failures", "<kind/name>")
    .option("--at <time>", `explain the version of this time: ${TIME}`)
    .addOption(output("json"))
    .action(async (kind: string, name: string | undefined, flags: WhyFlags) =>
      (await import("./why.ts")).why([kind, name], flags),
    );

  command("export", "write the audit log as CloudEvents, one on each line")
    .option("--since <time>", `start here: ${TIME}`)
    .option("--until <time>", "end here")
    .addOption(output("json"))
    .action(async (flags: ExportFlags) => (await import("./export.ts")).exportLog(flags));

  command("verify", "check that no record of the audit log was removed or altered")
    .option("--anchor <anchor>", "also check against the anchor that an earlier verify printed")
    .addOption(output("json"))
    .action(async (flags: VerifyFlags) => (await import("./verify.ts")).verifyLog(flags));

  const redact = command("redact", "erase a value from the audit log; it is asked for, or read from standard input")
    .option("--from-file <file>", "read the value from here")
    .option("--reason <text>", "say why, in the record that is left")
    .option("--dry-run", "only show where the value is")
    .addOption(output("json"))
    // The usual refusals would repeat what may be the value.
    .allowExcessArguments()
    .allowUnknownOption()
    .action(async (flags: RedactFlags) => (await import("./redact.ts")).redactValue(redact.args, flags));
}
