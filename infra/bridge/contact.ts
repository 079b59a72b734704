/** Shorter than any restore of etcd, and longer than it takes to reopen a watch. */
const FRESH_MS = 1500;

/**
 * Whether a reflector would have noticed by now that its API server has gone. It would while it listens to an open
 * watch. Whatever else it waits for, NATS above all, the time counts against it.
 */
export class Contact {
  #heardAt = -Infinity;
  #isListening = false;

  get isFresh(): boolean {
    return this.#isListening || performance.now() - this.#heardAt < FRESH_MS;
  }

  /** A server that the cache agrees with was there at this time. */
  heard(at: number): void {
    this.#heardAt = at;
  }

  listen(): void {
    this.#isListening = true;
  }

  stopListening(): void {
    if (this.#isListening) this.#heardAt = performance.now();
    this.#isListening = false;
  }

  lose(): void {
    this.#isListening = false;
    this.#heardAt = -Infinity;
  }
}
