#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../loops/supervise.ts";
import { DEFAULT_API_BUDGET, ROLES, type Role } from "../roles.ts";
import { addAuditCommands } from "./audit-commands.ts";
import type { BuildFlags } from "./build.ts";
import type { DeadLetterFlags } from "./dead-letters.ts";
import { amount } from "./amount.ts";
import { addDeployCommands, addInClusterCommands } from "./deploy-commands.ts";
import type { DevFlags } from "./dev.ts";
import { DEFAULT_CONFIG } from "./environment.ts";
import type { InitFlags } from "./init.ts";
import type { ReplayFlags } from "./replay.ts";
import type { DeclaredFlags } from "./run-declared.ts";
import type { RunFlags } from "./run.ts";
import type { ServeFlags } from "./serve.ts";
import type { UiFlags } from "./ui.ts";

const { version } = createRequire(import.meta.url)("watchbill/package.json") as { version: string };

function roles(text: string): Role[] {
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name): name is Role => ROLES.includes(name as Role))) return names;
  throw new InvalidArgumentError(`Expected some of ${ROLES.join(", ")}, separated by commas.`);
}

function webhookUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "https:" && url.href === `${url.origin}/` && url.port !== "0") return url;
  throw new InvalidArgumentError("Expected https://HOST:PORT, with no path.");
}

function hostAndPort(text: string): { host: string; port: number } {
  const [, host, number = ""] = /^\[?(.+?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (host && Number(number) > 0 && Number(number) < 65_536) return { host, port: Number(number) };
  throw new InvalidArgumentError("Expected HOST:PORT.");
}

const program = new Command("watchbill").description("Kubernetes controllers as serverless functions").version(version);

function command(name: string, description: string): Command {
  return program.command(name).description(description).option("--config <file>", "the project", DEFAULT_CONFIG);
}

const portNumber = amount("a port number", undefined, [0, 65535]);
const keyFile = (description: string): Option => new Option("--key-file <file>", description).env("WATCHBILL_KEY_FILE");

function longRunning(
  name: string,
  description: string,
  port = new Option("--port <number>", "serve /healthz, /readyz and /metrics (0: any free port)"),
): Command {
  const levels = ["debug", "info", "warn", "error"];
  return command(name, description)
    .addOption(port.argParser(portNumber))
    .addOption(new Option("--log-level <level>", "the least level to log").choices(levels).default("info"));
}

function printing(name: string, description: string): Command {
  const output = new Option("-o, --output <format>", "print data instead of tables").choices(["json"]);
  return command(name, description).addOption(output);
}

// Each command is imported when it is called, so that none pays for the others' libraries.
program
  .command("init")
  .description("make a project with a kind, a reconciler, a validator and tests")
  .argument("<folder>", 'where; "." is this folder')
  .option("--name <name>", "the service's name (default: the folder's)")
  .option(
    "--from <package>",
    "depend on this git URL or version of Watchbill (default: a copy of this one, in vendor/)",
  )
  .option("--no-install", "do not run npm install")
  .action(async (folder: string, flags: InitFlags) => (await import("./init.ts")).init(folder, flags));

longRunning("dev", "run a local control plane, NATS and all functions, reloading on change")
  .option("--data-dir <folder>", "where the local cluster keeps its data (default: .watchbill in the project)")
  .action(async (flags: DevFlags) => (await import("./dev.ts")).dev(flags));

command("install", "apply the CRDs of the project's packs and functions to the cluster in KUBECONFIG").action(
  async (flags: { config: string }) => (await import("./install.ts")).install(flags),
);

longRunning("run", "run against KUBECONFIG and NATS_URL; start it again to add a replica")
  .option("--roles <roles>", "what this process does", roles, [...ROLES])
  .option("--address <address>", "where --port listens", "127.0.0.1")
  .option(
    "--webhook-url <url>",
    "serve admission functions at https://HOST:PORT, and register them with it",
    webhookUrl,
  )
  .option("--webhook-listen <host:port>", "listen here, if --webhook-url is a load balancer's", hostAndPort)
  .option("--webhook-cert-dir <folder>", "use tls.crt, tls.key and ca.crt from here, in place of our own certificates")
  .option("--webhook-client-ca <file>", "require callers of the webhook to show a certificate from this authority")
  .option("--webhook-exempt <namespaces...>", "more namespaces that are exempt from admission")
  .option(
    "-n, --namespace <name>",
    "where the certificates are kept; exempt from admission (default: watchbill-system)",
  )
  .option("--endpoints <file>", 'call these functions over HTTP: JSON, { "NAME": { "url": …, "keyFile": … } }')
  .addOption(keyFile("the key for calls to functions that have none in --endpoints"))
  .option("--cache-listen <host:port>", "where those functions reach this process (default: loopback)", hostAndPort)
  .option(
    "--api-budget <calls>",
    "API calls a second for each function's retries, timers and reruns",
    amount("a positive number"),
    DEFAULT_API_BUDGET,
  )
  .option(
    "--history-max-age <duration>",
    "change how long the audit log keeps records (at first: 30d)",
    amount("a duration such as 12h or 90d", { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }),
  )
  .option(
    "--history-max-bytes <size>",
    "change how large the audit log may grow (at first: 2Gi)",
    amount("a size such as 512Mi or 10Gi", { Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 }),
  )
  .action(async (flags: RunFlags) => (await import("./run.ts")).run(flags));

longRunning(
  "serve",
  "host functions over HTTP, for Knative, OpenFaaS or a plain pod",
  new Option("--port <number>", "where to listen (0: any free port)").env("PORT").default(8080),
)
  .addOption(new Option("--address <address>", "where to listen").env("WATCHBILL_ADDRESS").default("127.0.0.1"))
  .addOption(
    new Option("--functions <names>", "host only these, separated by commas")
      .env("WATCHBILL_FUNCTIONS")
      .argParser((text) => text.split(",").map((name) => name.trim())),
  )
  .addOption(keyFile("the key that calls are signed with"))
  .action(async (flags: ServeFlags) => (await import("./serve.ts")).serve(flags));

command("build", "write a Dockerfile, and a bundle for each function")
  .option("--out <folder>", "where to write them (default: .watchbill/build in the project)")
  .action(async (flags: BuildFlags) => (await import("./build.ts")).build(flags));

printing("status", "show watches, lag, queues and failing keys, from NATS_URL").action(
  async (flags: { config: string; output?: "json" }) => (await import("./status.ts")).status(flags),
);

printing("dead-letters", "list the events that sinks gave up on, from NATS_URL")
  .argument("[sink]", "only this sink's")
  .addOption(new Option("--redeliver", "try each once more, oldest first").conflicts(["discard", "output"]))
  .addOption(new Option("--discard", "delete them for good").conflicts("output"))
  .action(async (sink: string | undefined, flags: DeadLetterFlags) =>
    (await import("./dead-letters.ts")).deadLetters(sink, flags),
  );

addAuditCommands(command);

printing("replay", "run today's code against recorded state, send nothing, and show what it would do differently")
  .argument("<function>", "a reconciler of the project")
  .requiredOption("--since <time>", "the first run to replay: RFC 3339, a date, or how long ago, such as 1h")
  .option("--until <time>", "the last run to replay")
  .option("-n, --namespace <name>", "only keys in this namespace")
  .action(async (name: string, flags: ReplayFlags) => (await import("./replay.ts")).replay(name, flags));

command("ui", "serve a read-only page of functions, history and causes, from NATS_URL")
  .option("--port <number>", "where to listen (default: any free port)", portNumber)
  .option("--address <address>", "where to listen", "127.0.0.1")
  .option("--allow-host <names...>", "further host names by which browsers may reach it")
  .action(async (flags: UiFlags) => (await import("./ui.ts")).ui(flags));

addDeployCommands(program);
addInClusterCommands(program);

/** Adds the commands from serverless.yml files, unless one that is built in is wanted. The first of a name counts. */
async function addDeclaredCommands(args: string[]): Promise<void> {
  const exists = (name: string | undefined): boolean => program.commands.some((each) => each.name() === name);
  if (exists(args[0]) || args[0] === "--version" || args[0] === "-V") return;
  for (const entry of await (await import("./declared.ts")).declaredCommands(args)) {
    if (exists(entry.name)) continue;
    const declared = printing(entry.name, entry.description).option("-n, --namespace <name>", "look in this namespace");
    if (entry.arguments) declared.arguments(entry.arguments);
    declared.action(async () =>
      (await import("./run-declared.ts")).runDeclared(entry, declared.args, declared.opts<DeclaredFlags>()),
    );
  }
}

try {
  await addDeclaredCommands(process.argv.slice(2));
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
// A function may have left timers or sockets open.
process.stdout.write("", () => process.exit());
