import type { Kind } from "../kinds/kind.ts";
import type { Key, KubeObject } from "../kinds/object.ts";
import type { LabelSelector } from "../selectors/labels.ts";
import type { Log } from "./context.ts";
import type { Index } from "./indexes.ts";

/** How the API server serves a kind. */
export interface Discovered {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Set for a kind that cannot be cached, such as Binding or PodMetrics. */
  unwatchable?: true;
}

/** Questions to the API server about kinds and rights. They need no declaration. */
export interface Inquiries {
  /**
   * Undefined if the kind is not served. With `anyVersion`, only the group of its apiVersion counts, and the answer
   * names a version that is served now.
   */
  discover(
    kind: Pick<Kind, "apiVersion" | "kind">,
    options?: { anyVersion?: boolean },
  ): Promise<Discovered | undefined>;

  /** Whether this process may use a verb on a kind: in all namespaces, or where the key says. */
  may(verb: string, kind: Kind, key?: Partial<Key>): Promise<boolean>;
}

/**
 * What admission functions and commands can read. Whatever the cache cannot answer for certain, because NATS or the
 * bridge is down or the kind has not synced, is read from the API server. A kind that is not served is a
 * KindNotServedError, and never a miss.
 */
export interface ReadContext<Settings = unknown> extends Inquiries {
  readonly settings: Settings;
  readonly log: Log;
  /** Aborts at the deadline. */
  readonly signal: AbortSignal;
  /** The service's `namespaces`, if it has any. */
  readonly namespaces: readonly string[] | undefined;

  /** Only a live read shows secret data. */
  get<T extends KubeObject>(kind: Kind<T>, key: Key, options?: { live?: boolean }): Promise<T | undefined>;

  /** Like `get`, but it never fetches more than metadata. */
  exists(kind: Kind, key: Key, options?: { live?: boolean }): Promise<boolean>;

  /** With `metadataOf(kind)`, even a live list fetches only metadata. */
  list<T extends KubeObject>(
    kind: Kind<T>,
    options?: { namespace?: string; selector?: LabelSelector; live?: boolean },
  ): Promise<T[]>;

  /**
   * The objects that an index files under a value now, changes that the cache has yet to see included. For an index
   * under `indexes`, the cost does not depend on the size of the kind; any other is a live list.
   */
  find(index: Index, value: string, options?: { namespace?: string }): Promise<Key[]>;
}
