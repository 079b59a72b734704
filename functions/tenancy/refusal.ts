/** A failure that lasts until some object changes. It is reported once, and not retried. */
export class Refusal extends Error {
  override name = "Refusal";

  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Gives the refusal that a check throws. Other errors go on. */
export function orRefusal<T>(check: () => T): T | Refusal {
  try {
    return check();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
