import { keyOf, KindUnavailableError, type Index, type Key, type KubeObject } from "../../shared/index.ts";
import { readFeeds } from "../enqueue/feeds.ts";
import type { Declared } from "../host/declarations.ts";
import type { Stream } from "../nats/stream.ts";
import { readTree, rootOf, treeHas, valuesOf } from "./postings.ts";

/** Reads a service's indexes, with plain gets. */
export class IndexReader {
  constructor(private readonly records: Stream) {}

  /** The keys under a value. It may name too many, and names too few only while events are on their way. */
  async find(fn: Declared, index: Index, value: string): Promise<Key[]> {
    const build = await this.#build(fn);
    const keys = await readTree(this.records, rootOf(fn.name, build, index, value));
    // An index that was cleared away meanwhile would look empty.
    if ((await this.#build(fn)) !== build) throw rebuilding(fn);
    return keys;
  }

  /** Whether an index has caught up with this version of an object. */
  async covers(fn: Declared, index: Index, object: KubeObject): Promise<boolean> {
    const build = await this.#build(fn);
    const roots = valuesOf(index, object).map((value) => rootOf(fn.name, build, index, value));
    return (await Promise.all(roots.map((root) => treeHas(this.records, root, keyOf(object))))).every(Boolean);
  }

  async #build(fn: Declared): Promise<string> {
    const feed = (await readFeeds(this.records)).get(fn.name);
    if (feed?.version !== fn.version) throw rebuilding(fn);
    return feed.build;
  }
}

function rebuilding(fn: Declared): KindUnavailableError {
  return new KindUnavailableError(`the indexes of ${fn.name} are being rebuilt`);
}
