import type { Command } from "../../shared/index.ts";
import { bundleHandlers } from "./bundle.ts";
import type { ProjectCommand } from "./commands.ts";
import { importBundle } from "./import-bundle.ts";
import { projectError, throwIfAny } from "./mistakes.ts";
import type { Project, ProjectFunction } from "./project.ts";
import { checkSettings } from "./settings.ts";

/** Compiles and imports a command, and checks the settings that the project gives its pack. */
export async function loadCommand(
  project: Project,
  { name, pack, handler }: ProjectCommand,
): Promise<{ definition: Command; settings: unknown }> {
  const settings = project.packs.find((chosen) => chosen.name === pack)?.settings ?? {};
  const fn: ProjectFunction = {
    name,
    pack,
    handler,
    settings,
    url: undefined,
    timeoutMs: 0,
    scale: { concurrency: 1 },
  };
  const [bundle] = await bundleHandlers({ ...project, functions: [fn] });
  if (!bundle) throw new Error(`the command "${name}" has no handler`);
  const imported = await importBundle<Command>(bundle, {
    types: ["command"],
    example: '"export default command({ … })"',
  });
  if ("mistake" in imported) throw projectError([imported.mistake]);
  const { value, mistakes } = await checkSettings(project, fn, imported.definition);
  throwIfAny(mistakes);
  return { definition: imported.definition, settings: value };
}
