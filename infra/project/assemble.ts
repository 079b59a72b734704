import { messageOf } from "../../shared/index.ts";
import { expand } from "./expand.ts";
import type { Exported } from "./import-bundle.ts";
import type { Mistake } from "./mistakes.ts";
import type { Project, ProjectFunction } from "./project.ts";
import { functionsOf, type LoadedFunction, type Service } from "./service.ts";
import { checkSettings } from "./settings.ts";
import { urlDefinition } from "./url-definition.ts";

/** What is left of a project once its code has been found, be that in its sources or in an image. */
export type Outline = Pick<Project, "name" | "namespaces" | "functions" | "sinks" | "source">;

/** Checks an entry's settings against its code. If they fail, it adds to `mistakes` and gives undefined. */
export async function completeEntry(
  outline: Outline,
  fn: ProjectFunction,
  code: { definition: Exported; version: string },
  mistakes: Mistake[],
): Promise<LoadedFunction<Exported> | undefined> {
  const settings = await checkSettings(outline, fn, code.definition);
  mistakes.push(...settings.mistakes);
  if (settings.mistakes.length > 0) return undefined;
  const { name, url, signed, enqueue, timeoutMs, delivery } = fn;
  const { concurrency, ...scale } = fn.scale;
  const calling = { timeoutMs, concurrency, scale, url, signed, enqueue, delivery };
  return { ...code, ...calling, name, entry: name, settings: settings.value };
}

/** Undefined, and a mistake, if serverless.yml declares a kind wrongly. */
export function declaredAtUrl({ source }: Outline, fn: ProjectFunction, mistakes: Mistake[]): Exported | undefined {
  try {
    return urlDefinition(fn.declaration ?? {});
  } catch (error) {
    return void mistakes.push(source.mistakeAt(["functions", fn.name], messageOf(error), "key"));
  }
}

export function assemble(outline: Outline, entries: LoadedFunction<Exported>[], mistakes: Mistake[]): Service {
  const service = { name: outline.name, namespaces: outline.namespaces, ...expand(outline, entries, mistakes) };
  const refuse = (path: string[], message: string): number =>
    mistakes.push(outline.source.mistakeAt(path, message, "key"));
  for (const { name: entry, delivery } of entries) {
    const isSink = service.sinks.some((sink) => sink.entry === entry);
    const isInUse = functionsOf(service).some((fn) => fn.entry === entry);
    if (delivery && isInUse && !isSink) refuse(["functions", entry, "delivery"], "expected this only for a sink");
  }
  for (const { name } of outline.sinks) {
    const isTaken = functionsOf(service).some((fn) => fn.name === name);
    if (isTaken) refuse(["sinks", name], "a function has this name; expected another name");
  }
  return { ...service, sinks: [...service.sinks, ...outline.sinks] };
}
