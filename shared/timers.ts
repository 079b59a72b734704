/** Node runs a longer timer after one millisecond. */
export const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
