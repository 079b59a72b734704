import { assemble, completeEntry, declaredAtUrl, type Outline } from "../project/assemble.ts";
import type { Exported } from "../project/import-bundle.ts";
import type { Mistake } from "../project/mistakes.ts";
import { useBuiltService } from "../project/open.ts";
import type { ProjectFunction } from "../project/project.ts";
import { ProjectError, type LoadedFunction } from "../project/service.ts";

/** A project as `watchbill build` writes it into an image. */
export interface BuiltService extends Pick<Outline, "name" | "namespaces" | "sinks"> {
  /** `members` are the names of the functions that an entry declares. */
  entries: { fn: ProjectFunction; version: string; members: string[] }[];
}

/** Makes this process use a built service. Only the bundles of the functions that it is asked for are loaded. */
export function adopt(built: BuiltService, bundles: Record<string, () => Promise<{ default: Exported }>>): void {
  useBuiltService(async (names) => {
    const chosen = built.entries.filter(({ members }) => !names || members.some((name) => names.includes(name)));
    const outline: Outline = {
      ...built,
      functions: chosen.map(({ fn }) => fn),
      source: { mistakeAt: (path, message) => ({ file: "serverless.yml", path, message }) },
    };
    // Not before now, since reading a map takes time, and only the functions' own lines matter.
    process.setSourceMapsEnabled(true);
    const mistakes: Mistake[] = [];
    const entries: LoadedFunction<Exported>[] = [];
    for (const { fn, version } of chosen) {
      const definition = fn.url ? declaredAtUrl(outline, fn, mistakes) : (await bundles[fn.name]?.())?.default;
      const entry = definition && (await completeEntry(outline, fn, { definition, version }, mistakes));
      if (entry) entries.push(entry);
    }
    const service = assemble(outline, entries, mistakes);
    if (mistakes.length > 0) throw new ProjectError(mistakes.map(({ message }) => message).join("\n"));
    return service;
  });
}
