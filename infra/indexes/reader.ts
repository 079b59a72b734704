import { setImmediate } from "node:timers/promises";
import { keyOf, KindUnavailableError, type Index, type Key, type KubeObject } from "../../shared/index.ts";
import { readFeeds } from "../enqueue/feeds.ts";
import type { Declared } from "../host/declarations.ts";
import type { Stream } from "../nats/stream.ts";
import { readTree, rootOf, treeHas, valuesOf } from "./postings.ts";

/** Reads a service's indexes, with plain gets. */
export class IndexReader {
  readonly #lastBuilds = new Map<string, string>();
  #nextFeeds: ReturnType<typeof readFeeds> | undefined;

  constructor(private readonly records: Stream) {}

  /** The keys under a value. It may name too many, and names too few only while events are on their way. */
  async find(fn: Declared, index: Index, value: string): Promise<Key[]> {
    let build = this.#lastBuilds.get(fn.name) ?? (await this.#build(fn));
    for (;;) {
      const keys = await readTree(this.records, rootOf(fn.name, build, index, value));
      // An index that was cleared away would look empty. A build that has been replaced never comes back.
      const current = await this.#build(fn);
      if (current === build) return keys;
      build = current;
    }
  }

  /** Whether an index has caught up with this version of an object. */
  async covers(fn: Declared, index: Index, object: KubeObject): Promise<boolean> {
    const build = await this.#build(fn);
    const roots = valuesOf(index, object).map((value) => rootOf(fn.name, build, index, value));
    return (await Promise.all(roots.map((root) => treeHas(this.records, root, keyOf(object))))).every(Boolean);
  }

  async #build(fn: Declared): Promise<string> {
    // Those who ask in one turn share a read, which starts after all of them have asked.
    this.#nextFeeds ??= setImmediate().then(() => ((this.#nextFeeds = undefined), readFeeds(this.records)));
    const feed = (await this.#nextFeeds).get(fn.name);
    if (feed?.version !== fn.version) throw new KindUnavailableError(`the indexes of ${fn.name} are being rebuilt`);
    this.#lastBuilds.set(fn.name, feed.build);
    return feed.build;
  }
}
