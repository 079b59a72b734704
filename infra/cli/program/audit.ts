import { Option, type Command } from "commander";
import { amount } from "../amount.ts";
import type { ExportFlags } from "../export.ts";
import type { GetFlags } from "../get.ts";
import type { HistoryFlags } from "../history.ts";
import type { RedactFlags } from "../redact.ts";
import type { ReplayFlags } from "../replay.ts";
import type { UiFlags } from "../ui.ts";
import type { VerifyFlags } from "../verify.ts";
import type { WhyFlags } from "../why.ts";
import { command, examples, portNumber, printing } from "./options.ts";

const TIME = "RFC 3339, a date, or how long ago, such as 10m";

/** Adds the commands that read and keep the audit log. They need only NATS_URL. */
export function addAuditCommands(program: Command): void {
  const output = (...formats: string[]): Option => new Option("-o, --output <format>", "print data").choices(formats);
  const ofObjects = (name: string, description: string, kind: string): Command =>
    command(program, name, description)
      .argument(kind, "a kind as kubectl names it, and an object's name")
      .argument("[name]", "the name, if it does not follow a slash")
      .option("-n, --namespace <name>", "look in this namespace (default: default)");
  const everywhere = new Option("-A, --all-namespaces", "look in all namespaces").conflicts("namespace");

  ofObjects("history", "show each change, with its differences and its writer", "[kind[/name]]")
    .addOption(everywhere)
    .option("--since <time>", `start here: ${TIME}`)
    .option("--until <time>", "end here")
    .option("--tail <number>", "show only the last so many changes", amount("a positive number"))
    .addOption(new Option("-f, --follow", "go on with changes as they come").conflicts("until"))
    .addOption(output("json"))
    .addHelpText("after", examples("history deployment/web -n shop", "history configmaps -A --since 10m -f"))
    .action(async (kind: string | undefined, name: string | undefined, flags: HistoryFlags) =>
      (await import("../history.ts")).history([kind, name], flags),
    );

  ofObjects("get", "print objects as they were at a time, ready for kubectl apply", "<kind[/name]>")
    .addOption(everywhere)
    .requiredOption("--at <time>", TIME)
    .option("--raw", "keep the status and all that the server sets")
    .addOption(output("yaml", "json", "name"))
    .addHelpText("after", examples("get configmap/menu -n shop --at 2h"))
    .action(async (kind: string, name: string | undefined, flags: GetFlags) =>
      (await import("../get.ts")).get([kind, name], flags),
    );

  ofObjects("why", "show the changes and runs that led to an object's state, and its failures", "<kind/name>")
    .option("--at <time>", `explain the version of this time: ${TIME}`)
    .addOption(output("json"))
    .addHelpText("after", examples("why deployment/web -n shop"))
    .action(async (kind: string, name: string | undefined, flags: WhyFlags) =>
      (await import("../why.ts")).why([kind, name], flags),
    );

  printing(
    program,
    "replay",
    "run today's code against recorded state, send nothing, and show what it would do differently",
  )
    .argument("<function>", "a reconciler of the project")
    .requiredOption("--since <time>", "the first run to replay: RFC 3339, a date, or how long ago, such as 1h")
    .option("--until <time>", "the last run to replay")
    .option("-n, --namespace <name>", "only keys in this namespace")
    .addHelpText("after", examples("replay website --since 1h"))
    .action(async (name: string, flags: ReplayFlags) => (await import("../replay.ts")).replay(name, flags));

  command(program, "ui", "serve a read-only page of functions, history and causes")
    .option("--port <number>", "where to listen (default: any free port)", portNumber)
    .option("--address <address>", "where to listen", "127.0.0.1")
    .option("--allow-host <names...>", "further host names by which browsers may reach it")
    .action(async (flags: UiFlags) => (await import("../ui.ts")).ui(flags));

  command(program, "export", "write the audit log as CloudEvents, one on each line")
    .option("--since <time>", `start here: ${TIME}`)
    .option("--until <time>", "end here")
    .addOption(output("json"))
    .action(async (flags: ExportFlags) => (await import("../export.ts")).exportLog(flags));

  command(program, "verify", "check that no record of the audit log was removed or altered")
    .option("--anchor <anchor>", "also check against the anchor that an earlier verify printed")
    .addOption(output("json"))
    .action(async (flags: VerifyFlags) => (await import("../verify.ts")).verifyLog(flags));

  const redact = command(
    program,
    "redact",
    "erase a value from the audit log; it is asked for, or read from standard input",
  )
    .option("--from-file <file>", "read the value from here")
    .option("--reason <text>", "say why, in the record that is left")
    .option("--dry-run", "only show where the value is")
    .addOption(output("json"))
    // The usual refusals would repeat what may be the value.
    .allowExcessArguments()
    .allowUnknownOption()
    .action(async (flags: RedactFlags) => (await import("../redact.ts")).redactValue(redact.args, flags));
}
