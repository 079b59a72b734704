import { AsyncLocalStorage } from "node:async_hooks";

/** A way in which a replay may not have seen what the real run would have. */
export interface Doubt {
  reason: "outside-call" | "live-read" | "redacted" | "unrecorded" | "interrupted" | "random" | "clock";
  detail: string;
}

const MOST_DOUBTS = 20;
const LONGEST_DETAIL = 200;

/** What one replay has noticed about itself. */
export class Doubts {
  readonly #all = new Map<string, Doubt>();

  get list(): Doubt[] {
    return [...this.#all.values()];
  }

  add(reason: Doubt["reason"], detail: string): void {
    if (this.#all.size >= MOST_DOUBTS && this.has(reason)) return;
    this.#all.set(`${reason} ${detail}`, { reason, detail: detail.slice(0, LONGEST_DETAIL) });
  }

  has(reason: Doubt["reason"]): boolean {
    return this.list.some((doubt) => doubt.reason === reason);
  }

  /** For what cannot be answered at all. The function may catch the error, so it is noted first. */
  refuse(reason: Doubt["reason"], detail: string): never {
    this.add(reason, detail);
    throw new Error(`not possible in a replay: ${detail}`);
  }
}

export interface Replaying {
  doubts: Doubts;
  now(): number;
  /** Told of each outside call, which is then refused. */
  onOutsideCall(): void;
}

/** The replay on whose behalf code is running. */
export const replaying = new AsyncLocalStorage<Replaying>();
