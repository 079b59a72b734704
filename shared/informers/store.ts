import { DeclarationError } from "../errors.ts";
import type { KubeObject } from "../kinds/object.ts";

/** Files an informer's objects under zero or more values. The result of `defineIndex` is one. */
export interface Indexer<T extends KubeObject = KubeObject> {
  readonly name: string;
  values(object: T): readonly string[];
}

interface Filing<T extends KubeObject> {
  indexer: Indexer<T>;
  objectsByValue: Map<string, Map<string, T>>;
  /** Remembered, so that removal does not depend on the indexer answering the same again. */
  valuesByKey: Map<string, readonly string[]>;
}

/** Objects by key, with indexes that are always in step. An object that an indexer fails on is still stored. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #filings = new Map<string, Filing<T>>();
  readonly #report: (what: string, cause: unknown) => void;

  constructor(report: (what: string, cause: unknown) => void) {
    this.#report = report;
    this.addIndexer({ name: "namespace", values: ({ metadata }) => (metadata.namespace ? [metadata.namespace] : []) });
  }

  get objects(): ReadonlyMap<string, T> {
    return this.#objects;
  }

  set(key: string, object: T): void {
    this.#objects.set(key, object);
    for (const filing of this.#filings.values()) {
      this.#unfile(filing, key);
      this.#file(filing, key, object);
    }
  }

  delete(key: string): void {
    this.#objects.delete(key);
    for (const filing of this.#filings.values()) this.#unfile(filing, key);
  }

  addIndexer(indexer: Indexer<T>): void {
    const existing = this.#filings.get(indexer.name);
    if (existing?.indexer === indexer) return;
    if (existing) throw new DeclarationError(`the informer already has another index named "${indexer.name}"`);
    const filing: Filing<T> = { indexer, objectsByValue: new Map(), valuesByKey: new Map() };
    this.#filings.set(indexer.name, filing);
    for (const [key, object] of this.#objects) this.#file(filing, key, object);
  }

  byIndex(name: string, value: string): T[] {
    const filing = this.#filings.get(name);
    if (!filing) {
      throw new DeclarationError(`the informer has no index "${name}", only: ${[...this.#filings.keys()].join(", ")}`);
    }
    return [...(filing.objectsByValue.get(value)?.values() ?? [])];
  }

  #file({ indexer, objectsByValue, valuesByKey }: Filing<T>, key: string, object: T): void {
    try {
      const values = indexer.values(object);
      if (!Array.isArray(values)) throw new TypeError("it must return a list");
      valuesByKey.set(key, values.slice());
    } catch (cause) {
      this.#report(`the indexer "${indexer.name}" failed on ${key}`, cause);
    }
    for (const value of valuesByKey.get(key) ?? []) {
      objectsByValue.set(value, (objectsByValue.get(value) ?? new Map<string, T>()).set(key, object));
    }
  }

  #unfile({ objectsByValue, valuesByKey }: Filing<T>, key: string): void {
    for (const value of valuesByKey.get(key) ?? []) {
      const objects = objectsByValue.get(value);
      objects?.delete(key);
      if (objects?.size === 0) objectsByValue.delete(value);
    }
    valuesByKey.delete(key);
  }
}
