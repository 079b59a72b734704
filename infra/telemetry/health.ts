export interface Check {
  pass: () => void;
  /** True if this is news. */
  fail: (problem: string) => boolean;
  remove: () => void;
}

/** What each loop of this process says about itself. A check fails until it first passes. */
export class Health {
  readonly #checks = new Set<{ name: string; problem: string | undefined }>();

  register(name: string): Check {
    const check = { name, problem: "starting" as string | undefined };
    this.#checks.add(check);
    return {
      pass: () => void (check.problem = undefined),
      fail: (problem) => check.problem !== (check.problem = problem),
      remove: () => void this.#checks.delete(check),
    };
  }

  problems(): string[] {
    return [...this.#checks].flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : []));
  }

  checks(): { name: string; problem: string | undefined }[] {
    return [...this.#checks].map((check) => ({ ...check }));
  }
}
