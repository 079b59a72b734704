const STARTS_A_TURN = 64;

/**
 * Spreads the starts of runs over turns of the event loop. A hundred functions can fill thousands of slots at once,
 * and the answers to their reads would then keep the replica from its heartbeat for longer than its lease.
 */
export class Pace {
  #asked = 0;
  readonly #waiting: (() => void)[] = [];

  /** What a run has to wait for, if anything. */
  next(): Promise<void> | undefined {
    if (this.#asked++ === 0) setImmediate(() => this.#turn());
    return this.#asked <= STARTS_A_TURN ? undefined : new Promise((resolve) => this.#waiting.push(resolve));
  }

  #turn(): void {
    this.#asked = this.#waiting.length;
    for (const start of this.#waiting.splice(0, STARTS_A_TURN)) start();
    if (this.#asked > 0) setImmediate(() => this.#turn());
  }
}
