import pLimit from "p-limit";
import { formatKey, keyOf, type Change } from "../../shared/index.ts";
import { useOf, type Declared } from "../host/declarations.ts";
import { inChunks } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { editTree, indexesOfFunction, rootOf, valuesOf, type Edits } from "./postings.ts";

/** Keeps one function's indexes, one batch of changes at a time. */
export class IndexWriter {
  /** Undefined while there is nothing to keep up. */
  build: string | undefined;
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly records: Stream,
    private readonly fn: Declared,
    private readonly confirmLease: () => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Drops all that is filed, and files further changes under a new build. */
  restart(build: string): Promise<void> {
    return this.#inTurn(async () => {
      await this.confirmLease();
      await this.records.purge(indexesOfFunction(this.fn.name));
      this.build = build;
    });
  }

  async file(watchId: string, changes: readonly Change[]): Promise<void> {
    const indexes = this.fn.indexes.filter(({ kind }) => useOf(this.fn, kind).watchId === watchId);
    if (indexes.length === 0) return;
    await this.#inTurn(async () => {
      const { build } = this;
      if (!build) return;
      const trees = new Map<string, Edits>();
      for (const index of indexes) {
        for (const { type, object, previous } of changes) {
          const key = keyOf(object);
          const edit = (value: string, present: boolean): void => {
            const root = rootOf(this.fn.name, build, index, value);
            trees.set(root, (trees.get(root) ?? (new Map() as Edits)).set(formatKey(key), { key, present }));
          };
          const before = previous ? valuesOf(index, previous) : [];
          const after = valuesOf(index, object, this.onError);
          for (const value of before) if (!after.includes(value)) edit(value, false);
          for (const value of after) if (!before.includes(value)) edit(value, type !== "deleted");
        }
      }
      await inChunks([...trees], ([root, edits]) => editTree(this.records, root, edits, this.confirmLease));
    });
  }
}
