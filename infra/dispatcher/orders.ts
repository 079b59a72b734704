import type { Key } from "../../shared/index.ts";
import { pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { keyId } from "./work.ts";

export const ORDERS_KEY = "orders";
/** No run starts on a reading of the orders that is older than this. So by then a pause holds everywhere. */
export const ORDERS_VALID_MS = 1600;
const ASK_AGAIN_MS = 250;

export interface Pause {
  function: string;
  /** Without it, the whole function. */
  key?: Key;
  since: string;
}

/** What people have told a service to do. Only commands write it. */
export interface Orders {
  pauses: Pause[];
  /** For each function, the id of the last request to run all its keys. */
  reruns: [name: string, id: string][];
}

export async function readOrders(records: Stream): Promise<Orders & { sequence: number }> {
  const stored = await records.get<Orders>(ORDERS_KEY);
  return { pauses: [], reruns: [], ...stored?.value, sequence: stored?.sequence ?? 0 };
}

/** `change` is called again if someone else writes first. Gives the orders as they then stand. */
export async function changeOrders(records: Stream, change: (orders: Orders) => Partial<Orders>): Promise<Orders> {
  for (;;) {
    const { sequence, ...before } = await readOrders(records);
    const after = { ...before, ...change(before) };
    if (await records.swap(ORDERS_KEY, sequence, after)) return after;
  }
}

export function pauseId({ function: name, key }: Omit<Pause, "since">): string {
  return key ? keyId(name, key) : name;
}

/** Whether a pause holds for a key. */
export function covers(pause: Pause, name: string, key: Key | undefined): boolean {
  return pause.function === name && (!pause.key || pauseId(pause) === pauseId({ function: name, key }));
}

/** One replica's view of the orders. Like a lease it runs out, so a replica that is cut off misses no pause. */
export class StandingOrders {
  pauses: readonly Pause[] = [];
  #paused = new Set<string>();
  #reruns = new Map<string, string>();
  #sequence = 0;
  #validUntil = 0;
  #asking: Promise<unknown> | undefined;

  constructor(
    private readonly records: Stream,
    private readonly onChange: () => void,
  ) {}

  get valid(): boolean {
    return performance.now() < this.#validUntil;
  }

  /** Without a key: whether the whole function is. */
  isPaused(name: string, key?: Key): boolean {
    return this.#paused.size > 0 && (this.#paused.has(name) || (!!key && this.#paused.has(keyId(name, key))));
  }

  rerunOf(name: string): string | undefined {
    return this.#reruns.get(name);
  }

  async refresh(): Promise<void> {
    const askedAt = performance.now();
    const { pauses, reruns, sequence } = await readOrders(this.records);
    this.#validUntil = Math.max(this.#validUntil, askedAt + ORDERS_VALID_MS);
    // After an election, NATS can answer with an older version for a moment.
    if (sequence <= this.#sequence) return;
    this.#sequence = sequence;
    this.pauses = pauses;
    this.#paused = new Set(pauses.map(pauseId));
    this.#reruns = new Map(reruns);
    this.onChange();
  }

  /** Resolves when the view is valid or the signal aborts. It does not wait out a request that NATS has lost. */
  async confirm(signal: AbortSignal): Promise<void> {
    while (!this.valid && !signal.aborted) await (this.#asking ??= this.#ask());
  }

  async #ask(): Promise<void> {
    const patience = pause(ASK_AGAIN_MS);
    await Promise.race([this.refresh().catch(() => patience), patience]);
    this.#asking = undefined;
  }
}
