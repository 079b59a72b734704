import { parseApiVersion, type Kind } from "../../../shared/index.ts";
import type { Provider } from "../../project/provider-schema.ts";
import { ProjectError } from "../../project/service.ts";
import { BUILT_IN_KINDS } from "./built-in-kinds.ts";

type Named = Pick<Kind, "apiVersion" | "kind" | "plural">;

/** What RBAC needs to know about a kind, in any version. */
export interface KindFacts {
  group: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  hasStatus: boolean;
}

interface Crd {
  spec?: {
    group?: string;
    scope?: string;
    names?: { kind?: string; plural?: string };
    versions?: { subresources?: { status?: object } }[];
  };
}

export function groupOf({ apiVersion }: Pick<Kind, "apiVersion">): string {
  return parseApiVersion(apiVersion)?.group ?? "";
}

/** Plurals and scopes, known without a cluster. It never guesses: a wrong plural would be a right that is missing. */
export class KindTable {
  readonly #facts: KindFacts[];

  constructor(crds: readonly object[] = [], stated: Provider["kinds"] = []) {
    this.#facts = [
      ...BUILT_IN_KINDS.map(({ apiVersion, ...facts }) => ({ group: groupOf({ apiVersion }), ...facts })),
      ...crds.map(({ spec }: Crd) => ({
        group: spec?.group ?? "",
        kind: spec?.names?.kind ?? "",
        plural: spec?.names?.plural ?? "",
        namespaced: spec?.scope === "Namespaced",
        hasStatus: !!spec?.versions?.some(({ subresources }) => subresources?.status),
      })),
      // A right to a status that does not exist is harmless.
      ...stated.map((entry) => ({
        group: groupOf(entry),
        kind: entry.kind,
        plural: entry.plural,
        namespaced: entry.scope === "Namespaced",
        hasStatus: true,
      })),
    ];
  }

  of(named: Named): KindFacts {
    const found = this.#facts.find(({ group, kind }) => kind === named.kind && group === groupOf(named));
    if (found) return found;
    const { kind, plural } = named;
    if (plural) return { group: groupOf(named), kind, plural, namespaced: true, hasStatus: true };
    throw new ProjectError(
      `the plural and scope of ${named.kind} (${named.apiVersion}) are unknown. Add its CRD to the project, or this ` +
        `to provider.kinds: { apiVersion: ${named.apiVersion}, kind: ${named.kind}, plural: …, scope: Namespaced or Cluster }`,
    );
  }

  inGroup(group: string): KindFacts[] {
    return this.#facts.filter((facts) => facts.group === group);
  }

  /** For a resource as RBAC names it, such as `pods/eviction`. */
  ofResource(group: string, resource: string): KindFacts | undefined {
    return this.#facts.find((facts) => facts.group === group && facts.plural === resource.split("/")[0]);
  }
}
