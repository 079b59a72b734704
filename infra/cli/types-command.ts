import { Option, type Command } from "commander";
import type { TypesFlags } from "./types.ts";

const EXAMPLES = `
Examples:
  watchbill types --out functions/kinds.ts          the project's CRD files
  watchbill types -f vendor/crds                    files or folders
  helm show crds CHART | watchbill types -f -       standard input
  watchbill types certificates cert-manager.io      from the cluster in KUBECONFIG`;

export function addTypesCommand(command: (name: string, description: string) => Command): void {
  command("types", "generate typed kinds from the project's CRD files, other files or a cluster")
    .argument("[names...]", "only these CRDs, by name, kind or group; without -f, from the cluster in KUBECONFIG")
    .option("-f, --filename <files...>", "read these files or folders; - is standard input")
    .option("-R, --recursive", "with -f: also read the folders within folders")
    .addOption(new Option("--all", "take every CRD of the cluster in KUBECONFIG").conflicts("filename"))
    .addOption(new Option("--kubeconfig <file>", "in place of KUBECONFIG").conflicts("filename"))
    .option("--out <file>", "write this file, in place of standard output")
    .addHelpText("after", EXAMPLES)
    .action(async (names: string[], flags: TypesFlags) => (await import("./types.ts")).types(names, flags));
}
