/** Callers waiting for conditions. However a wait ends, it leaves nothing here or on its signal. */
export class Waits {
  readonly #checks = new Set<() => void>();
  #closedBy: Error | undefined;

  /** Resolves once the condition holds. Rejects with the signal's reason, or with the error given to `close`. */
  until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (condition()) resolve();
        else if (signal?.aborted) reject(signal.reason as Error);
        else if (this.#closedBy) reject(this.#closedBy);
        else return;
        this.#checks.delete(check);
        signal?.removeEventListener("abort", check);
      };
      this.#checks.add(check);
      signal?.addEventListener("abort", check);
      check();
    });
  }

  /** Call after anything that a condition depends on has changed. */
  recheck(): void {
    for (const check of this.#checks) check();
  }

  /** Fails every wait, now or later, whose condition does not hold. */
  close(error: Error): void {
    this.#closedBy = error;
    this.recheck();
  }
}
