import type { Kind } from "../kinds/kind.ts";
import { formatKey, type Key, type KubeObject } from "../kinds/object.ts";
import { compileSelector, type LabelSelector } from "../selectors/labels.ts";
import { NotFoundError } from "./errors.ts";
import type { Store } from "./store.ts";

/**
 * Reads an informer's memory. Objects are shared and frozen, and come in no particular order. Before the informer has
 * synced, every read throws KindUnavailableError.
 */
export interface Lister<T extends KubeObject = KubeObject> {
  /** Throws NotFoundError on a miss. A name without a namespace means the informer's namespace. */
  get(key: Key | string): T;
  list(options?: { namespace?: string; selector?: LabelSelector }): T[];
  /** The objects that an indexer files under a value. An unknown index is a DeclarationError. */
  byIndex(index: string, value: string): T[];
}

export function createLister<T extends KubeObject>(
  kind: Kind<T>,
  defaultNamespace: string | undefined,
  syncedStore: () => Store<T>,
): Lister<T> {
  return {
    get(given) {
      const key = typeof given === "string" ? { name: given } : given;
      const { objects } = syncedStore();
      // The first try finds a cluster-scoped object, whatever the informer's namespace.
      const object =
        objects.get(formatKey(key)) ??
        objects.get(formatKey({ namespace: key.namespace || defaultNamespace, name: key.name }));
      if (!object) throw new NotFoundError(kind, key);
      return object;
    },

    list({ namespace, selector = "" } = {}) {
      const matches = compileSelector(selector);
      const store = syncedStore();
      const candidates = namespace ? store.byIndex("namespace", namespace) : [...store.objects.values()];
      return candidates.filter(({ metadata }) => matches(metadata.labels));
    },

    byIndex: (index, value) => syncedStore().byIndex(index, value),
  };
}
