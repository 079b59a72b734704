/** Shorter than any restore of etcd, and longer than it takes to reopen a watch. */
export const FRESH_MS = 1500;

/**
 * Whether a reflector would have noticed by now that its API server has gone. It would while it listens to an open
 * watch. All other time counts against it, and adds up, since what it reads after a wait may have lain in a buffer.
 */
export class Contact {
  #deafMs = Infinity;
  /** Undefined while it listens. */
  #deafSince: number | undefined = 0;

  get isFresh(): boolean {
    return this.#allDeafMs < FRESH_MS;
  }

  /** Asking the API server now leaves time for its answer. */
  get isFading(): boolean {
    return this.#allDeafMs >= FRESH_MS / 2;
  }

  get #allDeafMs(): number {
    return this.#deafMs + (this.#deafSince === undefined ? 0 : performance.now() - this.#deafSince);
  }

  /** A server that the cache agrees with was there at this time. */
  heard(at: number): void {
    this.#deafMs = 0;
    this.#deafSince = at;
  }

  listen(): void {
    this.#deafMs = this.#allDeafMs;
    this.#deafSince = undefined;
  }

  stopListening(): void {
    this.#deafSince ??= performance.now();
  }

  lose(): void {
    this.#deafMs = Infinity;
  }
}
