import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { readCommands, type ProjectCommand } from "../project/commands.ts";
import { CATALOGUE } from "../project/own-package.ts";
import { readProject, type Project } from "../project/project.ts";
import { DEFAULT_CONFIG } from "./environment.ts";

/** Undefined if no project was named and this folder has none. */
export async function optionalProject(config: string): Promise<Project | undefined> {
  return config === DEFAULT_CONFIG && !existsSync(config) ? undefined : readProject(config);
}

/** The commands that the catalogue and the project declare. No handler is compiled. */
export async function declaredCommands(args: string[]): Promise<ProjectCommand[]> {
  const { config, help } = parseArgs({
    args,
    strict: false,
    options: { config: { type: "string" }, help: { type: "boolean", short: "h" } },
  }).values;
  const project = await optionalProject(typeof config === "string" ? config : DEFAULT_CONFIG).catch(
    (error: unknown) => {
      // A broken project is when help is needed most.
      if (!help && args.length > 0 && args[0] !== "help") throw error;
    },
  );
  return readCommands(CATALOGUE, project ?? undefined);
}
