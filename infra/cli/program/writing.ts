import { Option, type Command } from "commander";
import type { DevFlags } from "../dev.ts";
import type { InitFlags } from "../init.ts";
import type { TypesFlags } from "../types.ts";
import { command, examples, longRunning } from "./options.ts";

export function addWritingCommands(program: Command): void {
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
    .addHelpText("after", examples("init shop", "init . --name shop"))
    .action(async (folder: string, flags: InitFlags) => (await import("../init.ts")).init(folder, flags));

  longRunning(program, "dev", "run a local control plane, NATS and all functions, reloading on change")
    .option("--data-dir <folder>", "where the local cluster keeps its data (default: .watchbill in the project)")
    .action(async (flags: DevFlags) => (await import("../dev.ts")).dev(flags));

  command(program, "types", "generate typed kinds from the project's CRD files, other files or a cluster")
    .argument("[names...]", "only these CRDs, by name, kind or group; without -f, from the cluster in KUBECONFIG")
    .option("-f, --filename <files...>", "read these files or folders; - is standard input")
    .option("-R, --recursive", "with -f: also read the folders within folders")
    .addOption(new Option("--all", "take every CRD of the cluster in KUBECONFIG").conflicts("filename"))
    .addOption(new Option("--kubeconfig <file>", "in place of KUBECONFIG").conflicts("filename"))
    .option("--out <file>", "write this file, in place of standard output")
    .addHelpText(
      "after",
      examples("types --out functions/kinds.ts", "types -f vendor/crds", "types certificates cert-manager.io"),
    )
    .action(async (names: string[], flags: TypesFlags) => (await import("../types.ts")).types(names, flags));
}
