const FIRST_MS = 800;
const LONGEST_MS = 30_000;
const FORGIVEN_AFTER_MS = 120_000;

/** Delays between failed calls to the API server: doubling, with jitter so that watches do not return as one. */
export class Backoff {
  #delay = FIRST_MS;
  #lastFailure = -Infinity;

  next(): number {
    const now = performance.now();
    this.#delay = now - this.#lastFailure > FORGIVEN_AFTER_MS ? FIRST_MS : Math.min(this.#delay * 2, LONGEST_MS);
    this.#lastFailure = now;
    return this.#delay * (1 + Math.random());
  }
}
