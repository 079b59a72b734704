import { crdSourceOf, formatKind, pluralOf, type Kind } from "../../../shared/index.ts";
import { manifestOf } from "../../crds/manifest.ts";
import { groupOf, KindTable } from "../../deploy/rights/kind-table.ts";
import type { Resource } from "../../kube/resources.ts";
import type { Schema } from "./schema.ts";

export type Named = Pick<Kind, "apiVersion" | "kind" | "plural">;

export interface Crd {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: {
      name: string;
      served?: boolean;
      subresources?: { status?: object };
      schema?: { openAPIV3Schema?: Schema };
    }[];
  };
}

export interface ServedKind extends Resource {
  builtIn: boolean;
  schema?: Schema;
}

export interface KindOptions {
  crds?: readonly Crd[];
  clusterScoped?: readonly Named[];
  unserved?: readonly Named[];
}

const BUILT_INS = new KindTable();

/** The CRD that a kind carries, if it was declared with one. */
function crdOf(kind: Named): Crd | undefined {
  const source = crdSourceOf(kind as Kind);
  return source && (manifestOf(source, "test").object as Crd);
}

/** The kinds that the in-memory API server serves: built-in ones, those of CRDs, and any other that it is shown. */
export class ServedKinds {
  readonly #kinds = new Map<string, ServedKind>();
  readonly #defined = new Set<string>();
  readonly #builtInVersions = new Set<string>();

  constructor(private readonly options: KindOptions) {
    for (const crd of options.crds ?? []) this.#define(crd);
  }

  /** Without a CRD, a custom kind is namespaced, has a status subresource and takes any field. */
  add(named: Named): void {
    const { apiVersion, kind, plural = pluralOf(kind) } = named;
    if (this.find(named)) return;
    const crd = crdOf(named);
    if (crd) this.#define(crd);
    // A version that its CRD does not serve stays unserved.
    if (this.find(named) || this.#defined.has(`${kind}.${groupOf(named)}`)) return;
    const namespaced = !this.options.clusterScoped?.some((other) => formatKind(other) === formatKind(named));
    this.#serve({ apiVersion, kind, plural, namespaced, hasStatus: true, builtIn: false });
  }

  find({ apiVersion, kind }: Named): ServedKind | undefined {
    this.#addBuiltIns(apiVersion);
    return this.#kinds.get(formatKind({ apiVersion, kind }));
  }

  in(apiVersion: string): ServedKind[] {
    this.#addBuiltIns(apiVersion);
    return [...this.#kinds.values()].filter((served) => served.apiVersion === apiVersion);
  }

  versionsOf(group: string): string[] {
    this.#addBuiltIns(`${group}/v1`);
    const inGroup = [...this.#kinds.values()].filter((served) => groupOf(served) === group);
    return [...new Set(inGroup.map(({ apiVersion }) => apiVersion))];
  }

  #addBuiltIns(apiVersion: string): void {
    if (this.#builtInVersions.has(apiVersion)) return;
    this.#builtInVersions.add(apiVersion);
    for (const { kind, plural, namespaced, hasStatus } of BUILT_INS.inGroup(groupOf({ apiVersion }))) {
      this.#serve({ apiVersion, kind, plural, namespaced, hasStatus, builtIn: true });
    }
  }

  #define({ spec: { group, scope, names, versions } }: Crd): void {
    this.#defined.add(`${names.kind}.${group}`);
    for (const { name, subresources, schema } of versions.filter(({ served }) => served !== false)) {
      this.#serve({
        apiVersion: `${group}/${name}`,
        kind: names.kind,
        plural: names.plural,
        namespaced: scope !== "Cluster",
        hasStatus: !!subresources?.status,
        builtIn: false,
        schema: schema?.openAPIV3Schema,
      });
    }
  }

  #serve(served: ServedKind): void {
    const id = formatKind(served);
    if (!this.#kinds.has(id) && !this.options.unserved?.some((other) => formatKind(other) === id))
      this.#kinds.set(id, served);
  }
}
