import { InvalidArgumentError, Option, type Command } from "commander";
import { DEFAULT_API_BUDGET, ROLES, type Role } from "../../roles.ts";
import { amount } from "../amount.ts";
import type { DryRunFlags } from "../dry-run.ts";
import type { InstallFlags } from "../install.ts";
import type { RunFlags } from "../run.ts";
import type { ServeFlags } from "../serve.ts";
import { command, examples, longRunning } from "./options.ts";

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

const keyFile = (description: string): Option => new Option("--key-file <file>", description).env("WATCHBILL_KEY_FILE");

export function addRunningCommands(program: Command): void {
  command(program, "install", "apply the CRDs of the project's packs and functions to the cluster in KUBECONFIG")
    .option("--drop-fields", "apply a CRD even if it has no place for fields that objects hold, which erases them")
    .action(async (flags: InstallFlags) => (await import("../install.ts")).install(flags));

  longRunning(program, "run", "run against KUBECONFIG and NATS_URL; start it again to add a replica")
    .option("--roles <roles>", "what this process does", roles, [...ROLES])
    .option("--address <address>", "where --port listens", "127.0.0.1")
    .option(
      "--webhook-url <url>",
      "serve admission functions at https://HOST:PORT, and register them with it",
      webhookUrl,
    )
    .option("--webhook-listen <host:port>", "listen here, if --webhook-url is a load balancer's", hostAndPort)
    .option(
      "--webhook-cert-dir <folder>",
      "use tls.crt, tls.key and ca.crt from here, in place of our own certificates",
    )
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
    .addOption(
      new Option("--dry-run", "show what the functions would write, and write nothing; NATS_URL is not used").conflicts(
        ["roles", "webhookUrl", "endpoints", "historyMaxAge", "historyMaxBytes"],
      ),
    )
    .addOption(new Option("-o, --output <format>", "with --dry-run: print lines of data instead").choices(["json"]))
    .addHelpText("after", examples("run --port 8080", "run --roles bridge,audit", "run --dry-run"))
    .action(async (flags: RunFlags & DryRunFlags) => {
      if (flags.dryRun) return (await import("../dry-run.ts")).dryRun(flags);
      if (flags.output) throw new Error("-o is for --dry-run; add that, or leave -o out");
      return (await import("../run.ts")).run(flags);
    });

  longRunning(
    program,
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
    .action(async (flags: ServeFlags) => (await import("../serve.ts")).serve(flags));
}
