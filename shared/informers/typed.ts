import type { Kind, ObjectOf } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";
import type { InformerFactory, InformerRequest } from "./factory.ts";
import type { InformerFilter } from "./filter.ts";
import type { Informer } from "./informer.ts";
import type { Lister } from "./lister.ts";

/** Registers an informer with the factory when asked, and not before. */
export interface TypedInformer<T extends KubeObject> {
  informer(request?: InformerRequest<T>): Informer<T>;
  lister(request?: InformerRequest<T>): Lister<T>;
}

export type TypedInformers<Kinds> = { [Name in keyof Kinds]: TypedInformer<ObjectOf<Kinds[Name]>> };

/**
 * The informers and listers of some kinds, by name. The filter applies wherever a request does not say otherwise.
 *
 * @example
 * const { pods } = typedInformers(informers, { pods: Pod, secrets: Secret }, { namespace: "shop" });
 */
export function typedInformers<Kinds extends Record<string, Kind>>(
  factory: InformerFactory,
  kinds: Kinds,
  filter?: InformerFilter,
): TypedInformers<Kinds> {
  const of = (kind: Kind): TypedInformer<KubeObject> => ({
    informer: (request) => factory.informer(kind, { ...filter, ...request }),
    lister: (request) => factory.lister(kind, { ...filter, ...request }),
  });
  return Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, of(kind)])) as TypedInformers<Kinds>;
}
