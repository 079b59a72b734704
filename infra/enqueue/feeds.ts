import type { Stream } from "../nats/stream.ts";

export const FEEDS_KEY = "feeds";

/** The enqueuer's word that, since `build` was drawn, every change has reached a function's keys and indexes. */
export interface Feed {
  /** The version of the function whose mappers the enqueuer runs. */
  version: string;
  /** Sums up all that the promise rests on. */
  basis: string;
  /** The watches of optional kinds that were not served then. */
  lacking?: string[];
  /** When it changes, the holders of the shards rerun every key. */
  build: string;
}

export async function readFeeds(records: Stream): Promise<Map<string, Feed>> {
  return new Map((await records.get<[string, Feed][]>(FEEDS_KEY))?.value);
}
