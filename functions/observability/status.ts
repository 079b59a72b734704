import type { Progress, ReportedStatus } from "watchbill";

export interface StateStatus extends ReportedStatus {
  state?: string;
  message?: string;
}

/** In Opni's own kinds, conditions are plain strings. */
export interface ConditionsStatus extends ReportedStatus {
  state?: string;
  conditions?: string[];
}

/** For `withReport`. */
export function stateAndMessage({ state, message }: Progress): StateStatus {
  return { state, message };
}

/** For `withReport`. */
export function stateAndConditions({ state, reasons }: Progress): ConditionsStatus {
  return { state, conditions: reasons.length > 0 ? reasons : undefined };
}
