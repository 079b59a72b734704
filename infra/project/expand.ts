import { messageOf, type AdmissionFunction, type FunctionDefinition } from "../../shared/index.ts";
import type { Exported } from "./import-bundle.ts";
import type { Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import type { LoadedFunction, LoadedSink, Service } from "./service.ts";

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Turns each `configured` entry into its functions, and sorts all by what runs them. It adds to `mistakes`. */
export function expand(
  project: Pick<Project, "functions" | "source">,
  entries: LoadedFunction<Exported>[],
  mistakes: Mistake[],
): Pick<Service, "functions" | "admission" | "sinks"> {
  const all = new Map<string, LoadedFunction<FunctionDefinition>>();
  for (const entry of entries) {
    const { definition: exported } = entry;
    try {
      const members = exported.type === "configured" ? exported.declare(entry.settings) : { "": exported };
      for (const [suffix, definition] of Object.entries(members)) {
        const name = suffix ? `${entry.name}-${suffix}` : entry.name;
        if (!DNS_LABEL.test(name)) throw new Error(`"${name}" is not a DNS label`);
        if (all.has(name)) throw new Error(`there is another function named "${name}"`);
        if (!["reconciler", "validator", "mutator", "sink"].includes(definition?.type)) {
          throw new Error(`"${name}" is not a reconciler, validator, mutator or sink`);
        }
        all.set(name, { ...entry, name, definition });
      }
    } catch (error) {
      const { pack } = project.functions.find(({ name }) => name === entry.name) ?? {};
      const path = pack ? ["packs", pack] : ["functions", entry.name];
      mistakes.push(project.source.mistakeAt(path, `function "${entry.name}": ${messageOf(error)}`, "key"));
    }
  }
  const loaded = [...all.values()];
  return {
    functions: loaded.filter((fn): fn is LoadedFunction => fn.definition.type === "reconciler"),
    admission: loaded.filter((fn): fn is LoadedFunction<AdmissionFunction> => "judge" in fn.definition),
    sinks: loaded.filter((fn): fn is LoadedSink => fn.definition.type === "sink"),
  };
}
