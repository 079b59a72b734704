/** What a process can do. The dispatcher brings the enqueuer and the functions with it. */
export const ROLES = ["bridge", "audit", "dispatcher", "webhook"] as const;
export type Role = (typeof ROLES)[number];

/** API calls a second, for each function, that retries, timers, takeovers and sweeps may make. */
export const DEFAULT_API_BUDGET = 500;
