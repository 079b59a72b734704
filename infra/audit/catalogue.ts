import { LIST_KEYS, LISTED, type ListEvent } from "../events/records.ts";
import type { Resource } from "../kube/resources.ts";
import type { Stream } from "../nats/stream.ts";
import { watchOf } from "../nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "../state/checkpoint.ts";

export const CATALOGUE_KEY = "catalogue";

/** What the log has records of. NATS could only tell by going through all of its subjects. */
export interface Catalogue {
  /** The epoch of HISTORY that this, and all else in BASELINE, belongs to. */
  epoch: string;
  /** By watch id. `since` is the time of the kind's first list. */
  watches: Record<string, Resource & { since?: string; secret?: readonly string[] }>;
  /** Each `<service>.<function>` that has run. */
  functions: string[];
}

interface Noted {
  key: string;
  json<T>(): T;
}

/** Keeps the catalogue ahead of the log. */
export class Cataloguer {
  #changed = false;
  /** When an empty log's catalogue was filled from STATE, which may be ahead of the first lists' records. */
  #seededAt = "";

  private constructor(
    private readonly baseline: Stream,
    private readonly catalogue: Catalogue,
  ) {}

  static async open(
    streams: Record<"history" | "baseline" | "state", Stream>,
    signal: AbortSignal,
  ): Promise<Cataloguer> {
    const { history, baseline, state } = streams;
    const stored = (await baseline.get<Catalogue>(CATALOGUE_KEY))?.value;
    if (stored?.epoch === history.epoch) return new Cataloguer(baseline, stored);

    // Whoever deleted HISTORY wanted its older part gone too.
    if (stored) await baseline.purge(">");
    const rebuilt = new Cataloguer(baseline, { epoch: history.epoch, watches: {}, functions: [] });
    for (const [key, { value }] of await state.entries<Checkpoint>(checkpointKey("*.*.*.*.*"), signal)) {
      if (value.resource) rebuilt.catalogue.watches[watchOf(key)] = { ...value.resource, secret: value.secret };
    }
    const end = (await history.info()).state.last_seq;
    if (end === 0) rebuilt.#seededAt = new Date().toISOString();
    for (const filter of [`${LIST_KEYS}>`, "run.>"]) {
      for await (const batch of history.range(filter, end, signal, { headersOnly: filter === "run.>" })) {
        for (const record of batch) rebuilt.#add({ key: history.keyOf(record), json: () => record.json() });
      }
    }
    await baseline.put(CATALOGUE_KEY, rebuilt.catalogue);
    return rebuilt;
  }

  /** Call it before the records are stored. */
  async note(records: Noted[]): Promise<void> {
    for (const record of records) this.#add(record);
    if (this.#changed) await this.baseline.put(CATALOGUE_KEY, this.catalogue);
    this.#changed = false;
  }

  #add(record: Noted): void {
    const { watches, functions } = this.catalogue;
    if (record.key.startsWith("run.")) {
      const name = record.key.split(".", 3).slice(1).join(".");
      if (!functions.includes(name)) this.#changed = functions.push(name) > 0;
    } else if (record.key.startsWith(LIST_KEYS)) {
      const event = record.json<ListEvent>();
      if (event.type !== LISTED) return;
      const id = record.key.slice(LIST_KEYS.length);
      const { origin, ...resource } = event.data;
      const isFirst = origin === "list" && (!watches[id] || event.time <= this.#seededAt);
      watches[id] = { ...resource, since: watches[id]?.since ?? (isFirst ? event.time : undefined) };
      this.#changed = true;
    }
  }
}
