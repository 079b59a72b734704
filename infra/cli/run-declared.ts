import type { Log, Report } from "../../shared/index.ts";
import { ApiClient } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createController } from "../loops/waiting.ts";
import type { ProjectCommand } from "../project/commands.ts";
import { loadCommand } from "../project/load-command.ts";
import { CATALOGUE } from "../project/own-package.ts";
import { readProject } from "../project/project.ts";
import { createReadContext } from "../reading/reads.ts";
import { Mask } from "../secrets/mask.ts";
import { optionalProject } from "./declared.ts";
import { kindNamed } from "./kind-names.ts";
import { jsonText, printable, table } from "./terminal.ts";

export interface DeclaredFlags {
  config: string;
  namespace?: string;
  output?: "json";
}

/** Runs a command from serverless.yml against the cluster in KUBECONFIG, and prints its report. */
export async function runDeclared(entry: ProjectCommand, args: string[], flags: DeclaredFlags): Promise<void> {
  const own = await optionalProject(flags.config);
  const concerned = !entry.pack || own?.packs.some(({ name }) => name === entry.pack);
  const project = (concerned && own) || (await readProject(CATALOGUE));
  const { definition, settings } = await loadCommand(project, entry);
  const access = await loadClusterAccess(process.env.KUBECONFIG);
  const api = new ApiClient(access);
  const mask = new Mask();
  try {
    const reads = createReadContext({
      inquirer: new Inquirer(api),
      namespaces: project.namespaces,
      settings,
      log: terminalLog(mask),
      mask,
      signal: createController().signal,
    });
    const defaultNamespace = access.namespace || "default";
    const ctx = { ...reads, defaultNamespace, kindNamed: (name: string) => kindNamed(api, name) };
    print(await definition.run({ args, namespace: flags.namespace }, ctx), flags.output);
  } finally {
    await api.close();
  }
}

function print({ data, tables, ifEmpty, errors = [] }: Report, output: DeclaredFlags["output"]): void {
  const text =
    output === "json"
      ? jsonText(data)
      : tables
          .map(({ headings, rows }) => table(headings, rows))
          .filter(Boolean)
          .join("\n");
  process.stdout.write(text);
  for (const error of errors) console.error(`error: ${printable(error)}`);
  if (errors.length > 0) process.exitCode = 1;
  else if (!text && ifEmpty) console.error(printable(ifEmpty));
}

function terminalLog(mask: Mask): Log {
  const at = (prefix: string) => (message: string) => console.error(prefix + printable(mask.text(message)));
  return { debug: () => {}, info: at(""), warn: at("warning: "), error: at("error: ") };
}
