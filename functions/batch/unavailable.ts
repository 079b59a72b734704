import { KindUnavailableError } from "watchbill";

/** For `catch`: a kind that cannot be read now, as in a member that does not answer, gives undefined. That proves no absence. */
export function ifUnavailable(error: unknown): undefined {
  if (error instanceof KindUnavailableError) return undefined;
  throw error;
}
