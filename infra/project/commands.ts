import { dirname, resolve } from "node:path";
import { packOf, readCatalogue } from "./packs.ts";
import type { Project } from "./project.ts";
import type { CommandEntry, Config } from "./schema.ts";

/** A subcommand as serverless.yml describes it, with an absolute handler path. */
export interface ProjectCommand extends CommandEntry {
  name: string;
  /** The pack that brought it, if it is not the user's own. */
  pack?: string;
}

export function commandsOf({ commands }: Config, directory: string): ProjectCommand[] {
  return Object.entries(commands ?? {}).map(([name, entry]) => ({
    ...entry,
    name,
    handler: resolve(directory, entry.handler),
  }));
}

/** The commands of all packs, chosen or not, and then the project's own. */
export async function readCommands(cataloguePath: string, project: Project | undefined): Promise<ProjectCommand[]> {
  const root = dirname(cataloguePath);
  const packed = commandsOf(await readCatalogue(cataloguePath), root);
  return [...packed.map((entry) => ({ ...entry, pack: packOf(root, entry.handler) })), ...(project?.commands ?? [])];
}
