// The API server's habits, for what stands in for it: dry runs, replays and simulations.
import { ApiError } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";

/** Worded so that `isMissingObject` knows it. */
export function notFound(what: string, name = ""): ApiError {
  return new ApiError(404, "NotFound", `${what} "${name}" not found`);
}

/** Whether a change moves an object's generation. A status counts only if it is no subresource. */
export function movesGeneration(before: object, after: object, hasStatus = true): boolean {
  const asked = (of: object): string => canonical({ ...of, metadata: null, ...(hasStatus && { status: null }) });
  return asked(before) !== asked(after);
}
