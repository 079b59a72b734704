/** A question that the log cannot answer. The message is for the user. */
export class HistoryError extends Error {
  constructor(
    readonly reason: "no-log" | "bad-input" | "unknown-kind" | "not-found" | "before-retention",
    message: string,
  ) {
    super(message);
  }
}
