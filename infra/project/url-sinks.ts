import { resolve } from "node:path";
import { defineKind, metadataOf } from "../../shared/index.ts";
import { digest } from "../nats/subjects.ts";
import { DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS } from "./schema-parts.ts";
import type { Config } from "./schema.ts";
import type { LoadedSink } from "./service.ts";

export function urlSinksOf({ sinks }: Config, directory: string): LoadedSink[] {
  return Object.entries(sinks ?? {}).map(([name, entry]) => {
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
}
