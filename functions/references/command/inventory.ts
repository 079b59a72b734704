import {
  formatKey,
  formatKind,
  isApiError,
  keyOf,
  messageOf,
  metadataOf,
  type Key,
  type KubeObject,
  type ReadContext,
} from "watchbill";
import { askingOnce, discoverNamespaced, isPossible } from "../look-up.ts";
import type { Check } from "../rules/check.ts";
import type { Reference } from "../rules/extract.ts";
import { isInScope, isInSelectedNamespace } from "../rules/namespaces.ts";
import type { Served } from "../rules/survey.ts";
import type { KindName } from "../kinds.ts";
import { brief } from "../text.ts";

/** A reference, as the command prints it. */
export interface Link {
  from: KindName & Key;
  field: string;
  to: KindName & Key;
  optional: boolean;
  rule: string;
}

export function linkOf({ rule }: Check, referrer: KubeObject, { field, kind, key, optional }: Reference): Link {
  const from = { apiVersion: referrer.apiVersion, kind: referrer.kind, ...keyOf(referrer) };
  return { from, field, to: { apiVersion: kind.apiVersion, kind: kind.kind, ...key }, optional, rule };
}

/** Reads the cluster with one list for each kind. What the user may not list is an error, and never counts as empty. */
export class Inventory {
  readonly errors = new Set<string>();
  readonly #referrers = askingOnce<KubeObject[] | undefined>();
  readonly #names = askingOnce<Set<string> | undefined>();
  readonly #kinds = askingOnce<Served | undefined | false>();
  readonly #selected = askingOnce<boolean>();

  constructor(private readonly ctx: ReadContext) {}

  /** The objects that a rule's namespaceSelector lets through. With a namespace, only those in it. */
  async referrers(check: Check, namespace: string | undefined): Promise<KubeObject[]> {
    const { kind, namespaced, failure } = check.from;
    if (failure || (namespace && !namespaced)) return [];
    const id = `${formatKind(kind)} ${namespace}`;
    const selected: KubeObject[] = [];
    for (const object of (await this.#referrers(id, () => this.#list(kind, namespace))) ?? []) {
      const { metadata } = object;
      const place = `${check.id} ${metadata.namespace ?? metadata.name}`;
      const isSelected = (): Promise<boolean> =>
        isInSelectedNamespace(this.ctx, check, metadata).catch((error: unknown) =>
          this.#note(`cannot read Namespace ${metadata.namespace ?? metadata.name}`, error),
        );
      if (await this.#selected(place, isSelected)) selected.push(object);
    }
    return selected;
  }

  /** With `narrowly`, it lists only the target's namespace. */
  async isMissing({ kind, served: fixed, key }: Reference, narrowly: boolean): Promise<boolean> {
    const discover = (): Promise<Served | undefined | false> =>
      discoverNamespaced(this.ctx, kind).catch((error: unknown) =>
        this.#note(`cannot find out about ${brief(formatKind(kind))}`, error),
      );
    const served = fixed ?? (await this.#kinds(formatKind(kind), discover));
    if (served === false || served?.failure) return false;
    if (!served || !isPossible(served, key)) return true;
    if (!isInScope(this.ctx, key)) return false;
    const namespace = narrowly ? key.namespace : undefined;
    const names = await this.#names(`${formatKind(kind)} ${namespace}`, async () => {
      const objects = await this.#list(metadataOf(served.kind), namespace);
      return objects && new Set(objects.map(({ metadata }) => formatKey(metadata)));
    });
    return names?.has(formatKey(key)) === false;
  }

  /** A handler for a failed list, which lets the command go on with the other kinds. */
  noting(kind: KindName): (error: unknown) => undefined {
    return (error) => {
      if (!isApiError(error, 403, 405, 500, 503)) throw error;
      this.errors.add(`cannot list ${formatKind(kind)}: ${error.message}`);
    };
  }

  #note(what: string, error: unknown): false {
    this.errors.add(`${what}: ${messageOf(error)}`);
    return false;
  }

  #list(kind: Served["kind"], namespace: string | undefined): Promise<KubeObject[] | undefined> {
    return this.ctx.list(kind, { namespace }).catch(this.noting(kind));
  }
}
