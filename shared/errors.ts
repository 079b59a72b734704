/** A failure that retrying cannot cure. It is reported, and the key waits for its next event. */
export class TerminalError extends Error {
  override name = "TerminalError";
  /** Milliseconds after which the key runs again all the same, for the part of its work that is on a timer. */
  declare requeueAfter?: number;
}

/** A kind or function is declared wrongly, or a function used something that it did not declare. */
export class DeclarationError extends TerminalError {
  override name = "DeclarationError";
}

/** The API server does not serve the kind, or its cache has not synced. This never means that an object is gone. */
export class KindUnavailableError extends Error {
  override name = "KindUnavailableError";
}

/** The API server says that it does not serve the kind, so there are no such objects. */
export class KindNotServedError extends KindUnavailableError {
  override name = "KindNotServedError";
}

/** `ctx.apply` found an object of that name that is not this function's to change. The object was left alone. */
export class NameTakenError extends Error {
  override name = "NameTakenError";
}

/** The API server refused a request. */
export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    /** The HTTP status, such as 409. */
    readonly code: number,
    /** The Kubernetes reason, such as `AlreadyExists`. */
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Whether the API server refused a request with one of these HTTP statuses. */
export function isApiError(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/**
 * Gives undefined if the work used a kind that the cluster does not serve. A cache that has not synced says nothing
 * about the cluster, so that is still an error.
 *
 * @example
 * const monitor = await ifServed(ctx.apply(ServiceMonitor, desired));
 */
export function ifServed<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof KindNotServedError) return undefined;
    throw error;
  });
}

/** The text of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
