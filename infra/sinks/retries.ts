import type { DeliveryEntry } from "../project/sink-schema.ts";

export const DELIVERY_DEFAULTS = {
  retry: 12,
  backoffPolicy: "exponential",
  backoffDelay: 0.5,
  backoffMax: 300,
  retryAfterMax: 300,
} as const;

/** Errors are stored in cursors, and beside events that may nearly fill a message. */
export const LONGEST_ERROR = 500;

/** Why an attempt failed. */
export interface Failure {
  error: string;
  /** Trying again cannot help. */
  final?: boolean;
  /** The HTTP status and the start of the body, if there was an answer. */
  status?: number;
  body?: string;
  retryAfterMs?: number;
  /** A function behind HTTP could not take work just now, which is not held against the event. */
  postponed?: boolean;
  /** Its reply was lost, so it may be at work on the event until then. */
  busyUntil?: number;
}

/** Knative's rule for an answer other than 2xx. */
export function isRetriable(status: number): boolean {
  return status >= 500 || [404, 408, 409, 429].includes(status);
}

/** Milliseconds until the next attempt, after so many failures in a row. Undefined if there is to be none. */
export function delayAfter(failures: number, failure: Failure, delivery: DeliveryEntry = {}): number | undefined {
  const { retry, backoffPolicy, backoffDelay, backoffMax, retryAfterMax } = { ...DELIVERY_DEFAULTS, ...delivery };
  if (failure.final || failures > retry) return undefined;
  const factor = backoffPolicy === "linear" ? failures : 2 ** Math.min(failures - 1, 64);
  const backoff = Math.min(backoffDelay * factor, Math.max(backoffMax, backoffDelay));
  return Math.max(backoff * 1000, Math.min(failure.retryAfterMs ?? 0, retryAfterMax * 1000));
}
