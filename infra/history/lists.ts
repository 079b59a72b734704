import { LIST_KEYS, LISTED, SYNCED, type ListEvent } from "../events/records.ts";
import { latestOf, type HistoryLog } from "./log.ts";

/** When a kind was listed, which is when changes may have been missed. */
export class Lists {
  #events: Promise<ListEvent[]> | undefined;

  constructor(
    private readonly log: HistoryLog,
    private readonly watch: string,
  ) {}

  /** How many lists began after one time and by another. */
  async between(afterMs: number, untilMs: number): Promise<number> {
    const times = (await this.#all()).flatMap(({ type, time }) => (type === LISTED ? Date.parse(time) : []));
    return times.filter((timeMs) => timeMs > afterMs && timeMs <= untilMs).length;
  }

  /**
   * When the kind's cache was next begun from nothing. It could not tell what had been deleted meanwhile, so an
   * object that it did not list was gone by then.
   */
  async freshStartAfter(timeMs: number): Promise<number | undefined> {
    const starts = (await this.#all()).flatMap(({ type, data }) => (type === SYNCED ? Date.parse(data.since) : []));
    return starts.sort((a, b) => a - b).find((startMs) => startMs > timeMs);
  }

  #all(): Promise<ListEvent[]> {
    const key = LIST_KEYS + this.watch;
    return (this.#events ??= Promise.all([
      this.log.within(key, {}),
      latestOf<ListEvent>(this.log.streams.baseline, key),
    ]).then(([records, expired]) => [...records.map((record) => record.event<ListEvent>()), expired ?? []].flat()));
  }
}
