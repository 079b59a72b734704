import { createHash } from "node:crypto";
import { stringify } from "yaml";
import { bundleHandlers, type Bundle } from "./bundle.ts";
import { importBundle, type Exported } from "./import-bundle.ts";
import { expand } from "./expand.ts";
import { throwIfAny, type Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import type { LoadedFunction, Service } from "./service.ts";
import { checkSettings, findUntakenSettings } from "./settings.ts";

/**
 * Compiles and imports a project's functions, and checks their settings. Throws a ProjectError that lists the mistakes.
 * Node never unloads a module, so reload in a new process.
 */
export async function loadService(project: Project, compiled?: Bundle[]): Promise<Service> {
  const unsupported = 'this version runs only "handler" functions';
  const mistakes: Mistake[] = project.functions
    .filter(({ url }) => url !== undefined)
    .map(({ name }) => project.source.mistakeAt(["functions", name, "url"], unsupported, "key"));

  const loaded = new Map<string, LoadedFunction<Exported>>();
  for (const bundle of compiled ?? (await bundleHandlers(project))) {
    const imported = await importBundle(bundle);
    if ("mistake" in imported) {
      mistakes.push(imported.mistake);
      continue;
    }
    const { fn, digest } = bundle;
    const { definition } = imported;
    const settings = await checkSettings(project, fn, definition);
    mistakes.push(...settings.mistakes);
    if (settings.mistakes.length > 0) continue;
    loaded.set(fn.name, {
      name: fn.name,
      definition,
      version: versionOf(digest, definition.settings ? fn.settings : {}, project.namespaces),
      settings: settings.value,
      timeoutMs: fn.timeoutMs,
      concurrency: fn.scale.concurrency,
    });
  }

  for (const { name } of project.packs) {
    const members = project.functions.filter(({ pack }) => pack === name).map((fn) => loaded.get(fn.name));
    // A function that failed might have taken any setting.
    if (members.includes(undefined)) continue;
    const accepted = members.map((member) => member?.settings);
    mistakes.push(...findUntakenSettings(project, name, accepted));
  }
  const { functions, admission } = expand(project, [...loaded.values()], mistakes);
  throwIfAny(mistakes);
  return { name: project.name, namespaces: project.namespaces, functions, admission };
}

/** Settings count as written, since what a schema makes of them need not be data. Order and anchors do not count. */
function versionOf(code: string, settings: unknown, namespaces: readonly string[] | undefined): string {
  const canonical = stringify(
    { code, settings, namespaces: namespaces?.toSorted() },
    { sortMapEntries: true, aliasDuplicateObjects: false },
  );
  return createHash("sha256").update(canonical).digest("hex").slice(0, 16);
}
