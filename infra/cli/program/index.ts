import { Command } from "commander";
import { packageVersion } from "../../project/own-package.ts";
import type { DeclaredFlags } from "../run-declared.ts";
import { addAuditCommands } from "./audit.ts";
import { addOperatingCommands } from "./operating.ts";
import { printing } from "./options.ts";
import { addRunningCommands } from "./running.ts";
import { addInClusterCommands, addShippingCommands } from "./shipping.ts";
import { addWritingCommands } from "./writing.ts";

const ENVIRONMENT = `
Environment:
  KUBECONFIG  the cluster (default: ~/.kube/config)
  NATS_URL    the platform's NATS; "dev" prints it, and "tunnel" sets it for a deployed one

New here? Run "watchbill init shop". For a command's flags, run "watchbill COMMAND --help".`;

/** Each command is imported when it is called, so that none pays for the others' libraries. */
export function createProgram(): Command {
  const program = new Command("watchbill")
    .description("Kubernetes controllers as serverless functions")
    .version(packageVersion)
    .commandsGroup("Help:")
    .helpCommand(true)
    .addHelpText("after", ENVIRONMENT);
  addWritingCommands(program.commandsGroup("Write:"));
  addShippingCommands(program.commandsGroup("Ship:"));
  addRunningCommands(program.commandsGroup("Run it yourself:"));
  addOperatingCommands(program.commandsGroup("Operate, through NATS_URL:"));
  addAuditCommands(program.commandsGroup("Read the audit log, through NATS_URL:"));
  addInClusterCommands(program);
  return program;
}

/** Adds the commands from serverless.yml files, unless one that is built in is wanted. The first of a name counts. */
export async function addDeclaredCommands(program: Command, args: string[]): Promise<void> {
  const exists = (name: string | undefined): boolean => program.commands.some((each) => each.name() === name);
  if (exists(args[0]) || args[0] === "--version" || args[0] === "-V") return;
  program.commandsGroup("From packs and serverless.yml:");
  for (const entry of await (await import("../declared.ts")).declaredCommands(args)) {
    if (exists(entry.name)) continue;
    const declared = printing(program, entry.name, entry.description).option(
      "-n, --namespace <name>",
      "look in this namespace",
    );
    if (entry.arguments) declared.arguments(entry.arguments);
    declared.action(async () =>
      (await import("../run-declared.ts")).runDeclared(entry, declared.args, declared.opts<DeclaredFlags>()),
    );
  }
}
