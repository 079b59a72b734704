import { crdSourceOf, type CrdSource, type FunctionDefinition } from "../../shared/index.ts";
import { kindsOf } from "../host/declarations.ts";
import { functionsOf, type LoadedFunction, type Service } from "../project/service.ts";

export interface DeclaredCrd {
  source: CrdSource;
  fn: LoadedFunction<unknown>;
}

/**
 * The kinds from `defineCrd` that a service's functions declare in its own cluster. Each bundle has its own copy of a
 * definition, so one CRD may come several times.
 */
export function declaredCrds(service: Service): DeclaredCrd[] {
  const found = new Map<CrdSource, DeclaredCrd>();
  for (const fn of functionsOf(service)) {
    for (const source of crdSourcesOf(fn.definition as FunctionDefinition)) {
      if (!found.has(source)) found.set(source, { source, fn });
    }
  }
  return [...found.values()];
}

export function crdSourcesOf(definition: FunctionDefinition): CrdSource[] {
  return kindsOf(definition).flatMap((kind) => (kind.cluster ? [] : (crdSourceOf(kind) ?? [])));
}

/** Whether it takes a webhook to serve the kind. */
export function needsConversion({ versions }: CrdSource): boolean {
  return versions.length > 1;
}
