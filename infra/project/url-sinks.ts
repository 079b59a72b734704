import { resolve } from "node:path";
import { defineKind, metadataOf } from "../../shared/index.ts";
import { digest } from "../nats/subjects.ts";
import type { Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import { DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS } from "./schema-parts.ts";
import type { LoadedSink, Service } from "./service.ts";

/** Adds the sinks that serverless.yml gives as URLs to those that are functions. It adds to `mistakes`. */
export function withUrlSinks(
  { sinks: entries, directory, source, functions: written }: Project,
  { functions, admission, sinks }: Pick<Service, "functions" | "admission" | "sinks">,
  mistakes: Mistake[],
): LoadedSink[] {
  const others = [...functions, ...admission];
  for (const { name, delivery } of written) {
    if (!delivery || !others.some((fn) => fn.name === name)) continue;
    mistakes.push(source.mistakeAt(["functions", name, "delivery"], "expected this only for a sink", "key"));
  }
  const urlSinks = Object.entries(entries).map(([name, entry]): LoadedSink => {
    if ([...others, ...sinks].some((fn) => fn.name === name)) {
      mistakes.push(source.mistakeAt(["sinks", name], "a function has this name; expected another name", "key"));
    }
    const { url, shape, format, keyFile, delivery, selector } = entry;
    const kinds = entry.kinds.map((kind) => (kind.metadataOnly ? metadataOf(defineKind(kind)) : defineKind(kind)));
    return {
      name,
      definition: { type: "sink", for: kinds, selector, reads: [] },
      version: digest(JSON.stringify(entry)),
      settings: {},
      timeoutMs: Math.ceil((entry.timeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000),
      concurrency: entry.concurrency ?? DEFAULT_CONCURRENCY,
      delivery,
      url,
      shape,
      format,
      keyFile: keyFile && resolve(directory, keyFile),
    };
  });
  return [...sinks, ...urlSinks];
}
