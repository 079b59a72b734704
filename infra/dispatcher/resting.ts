import { LONGEST_TIMEOUT_MS } from "../../shared/timers.ts";
import type { Stored } from "../nats/stream.ts";
import type { Cron } from "./cron.ts";
import type { KeyRecord } from "./ledger.ts";

/** A key that runs again sooner stays whole, and so remembers how new its reads must be. */
const SHORTEST_REST_MS = 5000;
/** Many keys can share a tick, and the heartbeat must get a turn among them. */
const MOST_WOKEN_AT_ONCE = 256;

/** When a key's next timer is due, if that is all that its record says and it is some way off. */
export function restsUntil(record: KeyRecord, cron: Pick<Cron, "text"> | undefined, now: number): number | undefined {
  const { due = Infinity, ticks, failures, struck, deferred, marks, fights, doubt, busy } = record;
  if (failures || struck || deferred || marks?.length || fights || doubt || busy) return undefined;
  const until = Math.min(due, ticks?.next ?? Infinity);
  return ticks?.schedule === cron?.text && until < Infinity && until - now >= SHORTEST_REST_MS ? until : undefined;
}

interface Rest extends Stored<KeyRecord> {
  id: string;
  until: number;
  /** In the heap. */
  place: number;
}

/** A shard's keys that only wait for a timer. Each is no more than its record, and all share one alarm. */
export class RestingKeys {
  readonly #byId = new Map<string, Rest>();
  /** A binary heap, with the earliest first. */
  readonly #heap: Rest[] = [];
  #alarm: NodeJS.Timeout | undefined;
  #started = false;

  /** `wake` gets each key whose time has come, once it has been taken out. */
  constructor(private readonly wake: (stored: Stored<KeyRecord>) => void) {}

  values(): Iterable<Stored<KeyRecord>> {
    return this.#heap;
  }

  add(id: string, { value, sequence }: Stored<KeyRecord>, until: number): void {
    this.take(id);
    const rest = { value, sequence, id, until, place: this.#heap.length };
    this.#byId.set(id, rest);
    this.#heap.push(rest);
    this.#settle(rest);
    if (rest.place === 0) this.#arm();
  }

  take(id: string): Stored<KeyRecord> | undefined {
    const rest = this.#byId.get(id);
    if (!rest) return undefined;
    this.#byId.delete(id);
    const last = this.#heap.at(-1)!;
    this.#swap(rest, last);
    this.#heap.pop();
    if (last !== rest) this.#settle(last);
    return rest;
  }

  start(): void {
    this.#started = true;
    this.#arm();
  }

  stop(): void {
    this.#started = false;
    clearTimeout(this.#alarm);
  }

  #arm(): void {
    clearTimeout(this.#alarm);
    const [first] = this.#heap;
    if (!first || !this.#started) return;
    this.#alarm = setTimeout(() => this.#ring(), Math.max(0, Math.min(first.until - Date.now(), LONGEST_TIMEOUT_MS)));
  }

  #ring(): void {
    for (let woken = 0; woken < MOST_WOKEN_AT_ONCE; woken++) {
      const [first] = this.#heap;
      if (!first || first.until > Date.now()) break;
      this.take(first.id);
      this.wake(first);
    }
    this.#arm();
  }

  /** Moves an entry up or down to where it belongs. */
  #settle(rest: Rest): void {
    const heap = this.#heap;
    for (;;) {
      const parent = rest.place > 0 ? heap[(rest.place - 1) >> 1] : undefined;
      const [left, right] = [heap[2 * rest.place + 1], heap[2 * rest.place + 2]];
      const child = left && right && right.until < left.until ? right : left;
      if (parent && parent.until > rest.until) this.#swap(rest, parent);
      else if (child && child.until < rest.until) this.#swap(rest, child);
      else return;
    }
  }

  #swap(one: Rest, other: Rest): void {
    [one.place, other.place] = [other.place, one.place];
    this.#heap[one.place] = one;
    this.#heap[other.place] = other;
  }
}
