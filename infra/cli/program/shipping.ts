import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import { amount } from "../amount.ts";
import type { BuildFlags } from "../build.ts";
import type { DeployFlags, RemoveFlags, RenderFlags } from "../deploy.ts";
import { command, examples } from "./options.ts";

function imageName(text: string): string {
  if (/^[a-zA-Z0-9][\w.:/@-]*$/.test(text)) return text;
  throw new InvalidArgumentError("Expected an image such as registry.example.com/shop:1.4.");
}

export function addShippingCommands(program: Command): void {
  const rendering = (name: string, description: string): Command =>
    command(program, name, description)
      .addOption(
        new Option("--provider <name>", "in place of provider.name").choices(["knative", "openfaas", "kubernetes"]),
      )
      .option("--image <image>", "in place of provider.image", imageName);
  const changing = (base: Command): Command =>
    base
      .option("--dry-run", "show what would change, and change nothing")
      .addOption(
        new Option("--timeout <duration>", "how long to wait in all")
          .argParser(amount("a duration such as 90s or 10m", { s: 1000, m: 60_000, h: 3_600_000 }))
          .default(600_000, "10m"),
      )
      .option("--release-finalizers", "take the finalizers of functions that are gone off their objects");

  command(program, "build", "write a Dockerfile, and a bundle for each function")
    .option("--out <folder>", "where to write them (default: .watchbill/build in the project)")
    .action(async (flags: BuildFlags) => (await import("../build.ts")).build(flags));

  rendering("render", "print the manifests that deploy the project, with no secret in them")
    .addOption(
      new Option("--only <part>", "print only this").choices(["platform", "service", "stack", "alerts", "nats-users"]),
    )
    .addOption(new Option("-o, --output <format>", "the format").choices(["yaml", "json"]).default("yaml"))
    .addHelpText("after", examples("render | kubectl apply -f -", "render --provider knative --only service"))
    .action(async (flags: RenderFlags) => (await import("../deploy.ts")).render(flags));

  changing(rendering("deploy", "show what differs in the cluster in KUBECONFIG, apply it, and wait until it works"))
    .option("--no-wait", "do not wait for pods, and so delete nothing")
    .option("--drop-fields", "apply a CRD even if it has no place for fields that objects hold, which erases them")
    .option("--take-platform", "run the platform with this service's image and settings from now on")
    .addHelpText("after", examples("deploy --dry-run", "deploy --image registry.example.com/shop:2"))
    .action(async (flags: DeployFlags) => (await import("../deploy.ts")).deployProject(flags));

  changing(command(program, "remove", "take the service out of the cluster, and keep its objects and the audit log"))
    .option("--service <name>", "this service, in place of the project's")
    .option("--keep-queues", "leave its queues and timers in NATS")
    .option(
      "--delete-crds",
      "also delete the CRDs that deploy created and no other service uses, and so every object of those kinds",
    )
    .option("--platform", "also remove NATS, the bridge and the audit log, if no other service is left")
    .option("--delete-history", "with --platform: also delete NATS's volumes, and so the audit log")
    .action(async (flags: RemoveFlags) => (await import("../deploy.ts")).removeProject(flags));

  program
    .command("tunnel")
    .description("run a command, such as `-- status`, against the NATS that is deployed in KUBECONFIG's cluster")
    .argument("[command...]", "a watchbill command; without one, print the variables to set and stay open")
    .addOption(
      new Option(
        "--user <name>",
        "the NATS user (default: on-call for trigger, pause and resume, or else reader)",
      ).choices(["reader", "on-call", "redactor", "informers"]),
    )
    .addOption(
      new Option("--as-service <name>", "as this service's dispatcher, for a command that writes").conflicts("user"),
    )
    .addHelpText("after", examples("tunnel -- status", "tunnel -- why deployment/web -n shop"))
    .action(async (args: string[], flags: { user?: string }) => (await import("../tunnel.ts")).tunnel(args, flags));
}

/** The commands that deployed Jobs run. They load no function. */
export function addInClusterCommands(program: Command): void {
  program
    .command("provision", { hidden: true })
    .description("make and renew the Secrets that an order lists")
    .argument("<file>", "the order")
    .action(async (file: string) => (await import("../in-cluster.ts")).provisionFrom(file));

  program
    .command("sweep", { hidden: true })
    .description("clear what a service's roles kept in NATS")
    .argument("<service>")
    .addArgument(new Argument("<roles...>").choices(["dispatcher", "webhook"]))
    .action(async (service: string, roles: ("dispatcher" | "webhook")[]) =>
      (await import("../in-cluster.ts")).sweepService(service, roles),
    );
}
