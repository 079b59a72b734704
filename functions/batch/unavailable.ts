import { KindUnavailableError } from "watchbill";

/** For `catch`: a kind that is not served, or a cluster that does not answer, gives undefined. */
export function ifUnavailable(error: unknown): undefined {
  if (error instanceof KindUnavailableError) return undefined;
  throw error;
}
