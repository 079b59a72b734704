import { defineKind, reconciler, type Reconciler } from "../../shared/index.ts";
import type { UrlDeclaration } from "./schema.ts";

/** What a `url` function reacts to and may touch. Whoever calls it supplies the code. */
export function urlDefinition(written: UrlDeclaration): Reconciler {
  const { owns = [], watches = [], reads = [], writes = [] } = written;
  const elsewhere = (): never => {
    throw new Error("this function runs at its url");
  };
  return reconciler({
    for: defineKind(written.for!),
    owns: owns.map((kind) => ({ kind: defineKind(kind), prune: true })),
    watches: watches.map((kind) => ({ kind: defineKind(kind), map: elsewhere })),
    reads: reads.map((kind) => defineKind(kind)),
    writes: writes.map((kind) => defineKind(kind)),
    // Its settings are its own to check.
    settings: { "~standard": { version: 1, vendor: "watchbill", validate: (value) => ({ value }) } },
    reconcile: elsewhere,
    finalize: written.finalize ? elsewhere : undefined,
  });
}
