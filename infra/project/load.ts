import { stringify } from "yaml";
import { digest } from "../nats/subjects.ts";
import { assemble, completeEntry, declaredAtUrl } from "./assemble.ts";
import { bundleHandlers, type Bundle } from "./bundle.ts";
import { importBundle, type Exported } from "./import-bundle.ts";
import { throwIfAny, type Mistake } from "./mistakes.ts";
import type { Project, ProjectFunction } from "./project.ts";
import { findBadSchedules } from "./schedules.ts";
import type { LoadedFunction, Service } from "./service.ts";
import { findUntakenSettings } from "./settings.ts";

/**
 * Compiles and imports a project's functions, and checks their settings. Throws a ProjectError that lists the mistakes.
 * Node never unloads a module, so reload in a new process.
 */
export async function loadService(
  project: Project,
  compiled?: Bundle[],
  importer: typeof importBundle<Exported> = importBundle,
): Promise<Service> {
  const mistakes: Mistake[] = [];
  const loaded = new Map<string, LoadedFunction<Exported>>();
  async function add(fn: ProjectFunction, definition: Exported | undefined, code: unknown): Promise<void> {
    if (!definition) return;
    const version = versionOf(code, definition.settings ? fn.settings : {}, project.namespaces);
    const entry = await completeEntry(project, fn, { definition, version }, mistakes);
    if (entry) loaded.set(fn.name, entry);
  }

  for (const bundle of compiled ?? (await bundleHandlers(project))) {
    const imported = await importer(bundle);
    if ("mistake" in imported) mistakes.push(imported.mistake);
    else await add(bundle.fn, imported.definition, bundle.digest);
  }
  for (const fn of project.functions) if (fn.url) await add(fn, declaredAtUrl(project, fn, mistakes), fn.declaration);

  for (const { name } of project.packs) {
    const members = project.functions.filter(({ pack }) => pack === name).map((fn) => loaded.get(fn.name));
    // A function that failed might have taken any setting.
    if (members.includes(undefined)) continue;
    const accepted = members.map((member) => member?.settings);
    mistakes.push(...findUntakenSettings(project, name, accepted));
  }
  const service = assemble(project, [...loaded.values()], mistakes);
  mistakes.push(...(await findBadSchedules(project, service)));
  throwIfAny(mistakes);
  return service;
}

/** Settings count as written, since what a schema makes of them need not be data. Order and anchors do not count. */
function versionOf(code: unknown, settings: unknown, namespaces: readonly string[] | undefined): string {
  const canonical = stringify(
    { code, settings, namespaces: namespaces?.toSorted() },
    { sortMapEntries: true, aliasDuplicateObjects: false },
  );
  return digest(canonical);
}
